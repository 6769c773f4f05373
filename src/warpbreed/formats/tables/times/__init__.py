"""Reads dates, clock times and durations as seconds, and measures them from an origin.

Start at `axis`, which is what a model remembers. `dates` and `durations` parse text, and `stamps`
reads times that are written as numbers. Dates count their seconds from 1970, as Unix does.
"""
