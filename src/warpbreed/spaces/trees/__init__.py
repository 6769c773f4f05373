"""Expression trees, as rows of 32-bit nodes in prefix order.

Start with `nodes`, which has the encoding, and then `space`. `initialization` grows random trees,
`variation` has subtree crossover and the mutations, and `lowering` turns a tree into a tape for the
interpreter. `template` puts evolved subtrees into a fixed formula.
"""
