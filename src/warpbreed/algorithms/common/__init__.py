"""Operators that several algorithms share.

Start with `selection`: tournament, roulette, rank and truncation. `breeding` applies a space's
crossover and mutation, and `custom_variation` the user's own. `nondominated_sort` ranks points with
several objectives, and `one_to_one_survival` is the replacement of DE and PSO.
"""
