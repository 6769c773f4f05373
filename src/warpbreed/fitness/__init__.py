"""How a population is scored.

Start at `base`, whose `Fitness` protocol is all that a search sees, and then `dispatch`, which
chooses an implementation for the user's function: `compiled`, `batched` or `python`. `binding`
first joins that function with its args and constraints, and `cross_check` compares compiled results
with Python's. `tapes` scores programs with the built-in interpreter. `losses`, `linear_scaling` and
`forward_selection` are the regression maths that formulas and programs share. `workers` is the
process pool, and `signature` ties a saved run to its function.
"""
