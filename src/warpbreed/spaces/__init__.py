"""Search spaces: what a candidate is, and how one is created, crossed and mutated.

Start with `variables`, which has `wb.Reals` and its like, and `domain`, which lays a user's space
out as one row of numbers, the genome. `base` is what a genetic algorithm needs from a space, and
`vector_variation` provides it for numbers, bits and permutations. `box` shows any vector space as
real numbers, for DE or CMA-ES. `trees`, `graphs` and `grammars` are the genomes of genetic
programming, and `dag` is the form that trees and graphs share.
"""
