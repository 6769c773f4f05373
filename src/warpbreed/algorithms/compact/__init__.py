"""The compact GA and compact DE, which keep a vector of probabilities in place of a population.

Start with `competition`, which is one step. `probability_vectors` has the three models that it
samples and updates, `runs` launches many steps at a time, and `settings` has the public classes.
"""
