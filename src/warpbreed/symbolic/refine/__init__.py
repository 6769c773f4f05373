"""What follows the search: turning its best trees into a front, and picking one formula.

Start with `refiner`, which simplifies a tree, optimizes its `constants` in float64, and penalizes
it if `pole_detection` finds it unstable between the rows. `pick` builds the front and selects a
formula by minimum description length. `uncertainty` gives standard errors.
"""
