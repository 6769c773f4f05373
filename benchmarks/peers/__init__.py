"""Other libraries on the suites' problems, set up to do the same work as warpbreed.

A peer is named as pip names it, and need not be installed: the runner skips it and says why. So a
peer is imported only inside the function that runs it. Start at `regressors.py`. A peer that takes
only a few lines stays in its suite.
"""
