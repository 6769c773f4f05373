"""Finds all code and data that a user's function can reach, without calling it.

`graph` is the place to start. A saved run's signature is a digest of that graph, and the random
generators in it get a new stream for each evaluation.
"""
