"""The search for a formula as a sum of terms, whose coefficients are solved and not evolved.

Start with `search`, which keeps the best sums of each size and expands them in turn. `dictionary`
enumerates small terms, `matching` scores all of them against a residual, and `moves` turns the best
into new sums. `combinations`, `jumps` and `transforms` reach what no single move does.
`projection` fits each proposal on the device.
"""
