"""Reads EASEA's `.ez` and `.prm` files, with errors that name the line.

Start with `ez_file.py`. It splits a file with `sections`, and hands the sections that are not plain
C++ to `classes`, `opcodes` and `parameters`.
"""
