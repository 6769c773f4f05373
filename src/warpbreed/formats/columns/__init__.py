"""From a `Table` to the targets and features of a model.

For fitting, start at `selection`: it classifies the columns (`column_types`), finds the target
(`targets`), turns times into numbers (`time_columns`) and encodes the rest (`features`). For
predicting, start at `matching`: it finds a model's columns in a new table, and `conventions` and
`time_reading` put them on the scale of training.
"""
