"""Symbolic regression and classification: the search for formulas that fit a table.

Start with `fit`, which takes `FitOptions` and `TrainingData` to a `FitResult`. On the way, `data`
prepares the table, `constraints` says which formulas are allowed, `library` fits textbook forms,
`search` evolves trees, `scoring` scores them on a device, and `sums` searches for sums of terms.
`refine` turns the best into a front and picks one by their `evidence`, and `multiclass` then picks
for three or more classes together. `model` holds the result, and `model_file` saves it.
"""
