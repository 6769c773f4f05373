"""Developmental GP: one rule, run in every cell of a grid, grows a cell into a pattern.

Start with `grow.py`, which holds `wb.grow` and its result. `development.py` simulates the grid on
the device.
"""
