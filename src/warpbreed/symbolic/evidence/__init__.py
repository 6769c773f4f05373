"""The statistical model by which formulas are compared. All its costs are in nats.

A formula's cost is minus the logarithm of its posterior probability. `prior` prices its form, and
`likelihood` its errors and its constants. That draws on `noise`, which estimates how large the
errors are and which rows are wild, and on `neighbours`, which tells whether they are random.
`table_noise` estimates the noise of a whole table, for the search.
"""
