"""Local searches that improve each new candidate before it is scored.

Start with `base`, which has the interface. `three_opt` is for tours, and `swaps` for quadratic
assignments. `distances` holds a tour's matrix or points, and their nearest neighbours.
"""
