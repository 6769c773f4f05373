"""What follows the search: turning its best trees into a front, and picking one formula.

Start with `refiner`, which simplifies a tree, refits it in float64 with `constant_optimization`,
and penalizes it if `pole_detection` finds it unstable between the rows. `pick` builds the front and
selects a formula by minimum description length. `uncertainty` gives standard errors.
"""
