"""COIN and the ant colony, which learn a table of weights and sample permutations from it.

Start with `sampler`, which both use. `coin` and `ant_colony` differ in how they update the table,
and `pareto_archive` gives COIN several objectives.
"""
