"""Formulas on the host: parsing, tracing, simplifying, printing and conversion to SymPy.

A formula is a tuple of operator names, columns and constants in prefix order. Start with `formula`,
which defines it and evaluates it with NumPy. `parsing` makes one from text, and `tracing` from a
Python function. `simplify` rewrites one by way of `normal_form` and `factoring`. On top of those,
`conventional_form` gives it constants that mean something, and `special_cases` proposes formulas
with fewer. Exports start from `primitive_form`. The built-in operators are defined in
`machine.operators`.
"""
