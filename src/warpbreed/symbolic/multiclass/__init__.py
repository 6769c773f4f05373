"""The formulas of three or more classes, fitted and picked together under the softmax.

Start with `fronts`, which takes the fronts that were found one against the rest and returns joint
ones. `selection` picks between the results of `stepwise` and of `linear`, which build their
formulas with `logits`. `softmax` fits the coefficients and gives the evidence, and `constants`
finishes the pick.
"""
