"""Presents a fitted model: as a table, plots, a web page, LaTeX, and NumPy or C code.

Start with `page`, which builds the HTML report from most of the other modules, or with `export`,
which lists the export formats. `pick_notes` has the sentences beside a pick, and `panels` and
`curve` the plots. `typesetting` lays a formula out for `latex` and `mathml`, and
`source_code` turns it into statements for `numpy_code` and `c_code`.
"""
