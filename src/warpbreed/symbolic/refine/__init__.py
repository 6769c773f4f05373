"""What follows the search: turning its best trees into a front, and picking one formula.

Start with `selection`, which applies the model of `symbolic.evidence` to one target. `refiner`
simplifies a tree, refits it in float64, tries the simpler constants that `snapping` proposes, and
asks `pole_detection` about it. `pick` ranks the results, `front` measures them, and `uncertainty`
gives standard errors and the error to expect on new rows.
"""
