"""A library of textbook forms, which are fitted to a table before its search.

They seed the search, and compete with what it finds. Start with `weighting`. `terms` lists the
curves of one variable with their prior costs, `pursuit` finds the sums of them that fit best, and
`regressions` has the forms of several columns, which `subsets` chooses. `ridge` is the regression
on all columns that the pick is held against.
"""
