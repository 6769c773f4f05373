"""Grammar-based genetic programming, whose genomes are derivation trees.

Start with `grammar`, the public class. `bnf` reads its text, `space` makes tables of the rules, and
`derivations` grows, crosses and mutates trees with those. `parsing` finds the tree of a given
sentence.
"""
