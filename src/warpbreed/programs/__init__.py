"""Genetic programming on users' own problems.

Start with `spaces.py` (`wb.Trees`, `wb.Linear`, `wb.Cartesian`), whose candidates are the
`wb.Program` of `program.py`. `cases` and `truth_tables` are the built-in fitness functions, and
`scoring` is their base class. `conversion` moves programs between spaces, `saving` and `loading`
store them, and `equivalence` checks a circuit on every case. Genomes and their variation are in
`warpbreed.spaces`.
"""
