"""The genetic algorithm and NSGA-II.

Start with `ga`, which turns the user's settings into a `GeneticLoop` of `generation`. A
`Replacement` tells that loop who mates and who survives: `generational`, `easea_replacement`,
`cellular`, `age_layers`, or the rank and crowding of `nsga2`.
"""
