"""One module for each suite. The runner finds them here, so there is no list to extend.

`weierstrass.py` is a short one to start from, and `benchmarks/suite.py` has the rules.
"""
