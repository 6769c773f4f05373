"""Runs a search of any kind: limits, history, progress, checkpoints, signals and islands.

The engine knows no genome. `minimize`, the formula search and EASEA programs each describe their
search to it in a `SearchSpec`. Start with `driver`, which opens a device or islands, and then read
`loop`, which advances the search until it must stop.
"""
