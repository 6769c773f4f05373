"""The evolutionary search for formulas.

Start with `target_search`, which takes one target from its columns to its front. Its generations
are in `evolution`, which runs the subpopulations of `demes`, adds the formulas of `seeding`, and
keeps the best trees in a `hall_of_fame`. `feature_screening` first reduces a wide table, and
`sizing` chooses the sizes of populations and batches.
"""
