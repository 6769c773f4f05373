"""Linear and Cartesian programs: rows of operations, each of which may use earlier ones.

Start with `genes`, which has the encoding, and then `space`. `variation` has crossover and
mutation, and `lowering` turns the active nodes into a tape for the interpreter. `dag` and `to_tree`
convert a genome to the other forms of a program.
"""
