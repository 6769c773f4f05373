"""Ready-made searches built on `minimize`, each with its own inputs and result class.

`tsp` and `qap` search permutations. `circuits`, `filters` and `growth` evolve Cartesian programs,
and `motifs` evolves regular expressions from a grammar. Start with `qap.py`, the shortest: a task
checks its input, builds a space and a fitness function, calls `minimize` and wraps the result.
`common.py` holds what the tasks share.
"""
