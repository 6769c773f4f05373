"""From a file or a data frame to a `Table` of numbers and text.

Start at `read`, which detects the format and calls `delimited`, `workbook` or `columnar`;
`dataframes` takes what is already in memory. For text and workbooks, `body` drives the rest:
`header`, `footer` and `side_notes` find where the data is, `cells` parses it by the patterns in
`notation`, `column_inference` decides what needs a whole column, and `summary_rows` drops totals.
`times` parses dates and durations, and `write` turns a table back into CSV.
"""
