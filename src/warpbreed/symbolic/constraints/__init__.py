"""Which formulas a search may return.

Start with `search_space`, which checks the user's options against the table and gathers them in a
`SearchSpace`. `structure` holds the limits on nesting and arguments, `units` the dimensional
analysis, and `template` formulas with unknown functions. The kernel that enforces the limits and
the units is in `scoring.constraint_check`.
"""
