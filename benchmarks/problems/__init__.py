"""What the suites solve: fitness functions, known laws, images, DNA probes and random programs.

Nothing here measures time, and tests use some of it too. `functions.py` is the simplest.
"""
