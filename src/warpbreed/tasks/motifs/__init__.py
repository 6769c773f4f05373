"""Regular expressions that tell DNA or RNA sequences apart, evolved from a grammar.

Start with `search.py`, which holds `wb.motif`. `grammar` defines the motifs, and `seeding` finds
starting points. To score a population, `bit_packing` stores the sequences with one bit per
position, `lowering` turns each motif into a tape of bitwise instructions, and `scoring` correlates
the matches with the labels.
"""
