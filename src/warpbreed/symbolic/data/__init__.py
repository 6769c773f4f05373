"""The table that a formula search is fitted to.

`preprocessing` comes first: it makes the lags, applies the weights and splits off the validation
rows. `dataset` then holds one target's rows with their loss, and draws the samples that the search
and the refinement use.
"""
