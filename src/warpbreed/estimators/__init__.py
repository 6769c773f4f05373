"""The scikit-learn estimators, `SymbolicRegressor` and `SymbolicClassifier`.

Start at `base`, which runs the formula search and stores its result. `data` turns X and y into
training data, and `display` prints, plots and exports a fitted model. The parameters are declared
in `symbolic.options`.
"""
