"""Readers and writers of users' files.

`tables` turns a CSV, workbook, Parquet file or data frame into a `Table`; start at `tables.read`.
`columns` then picks targets and features from it; start at `columns.selection`. Beside them are the
formats of the tasks: `images`, `fasta`, `tsplib`, `qaplib` and `cities`. All text input goes
through `source`, which opens and decompresses it, and `decoding`.
"""
