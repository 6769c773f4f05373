"""Splits texts into the fields of a pattern, all at once."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from warpbreed.formats.tables.notation import as_floats, as_mask, matching

HALF_OF_DAY = r"(?P<half>(?i:[ap]\.? ?m\.?))?"


class Fields:
    """What the named groups of a regular expression match in each text."""

    def __init__(self, texts: pa.Array, pattern: str) -> None:
        self._groups = pc.extract_regex(pc.replace_substring_regex(texts, r"\pZ+", " "), pattern)
        self.matched = as_mask(self._groups.is_valid())

    def text(self, name: str) -> pa.Array:
        return pc.struct_field(self._groups, name).fill_null("")

    def has(self, name: str, pattern: str = ".") -> NDArray[np.bool_]:
        return matching(self.text(name), pattern)

    def number(self, name: str) -> NDArray[np.float64]:
        """A group of digits, with a decimal point or comma. It is 0 where it is absent."""
        digits = pc.replace_substring(self.text(name), ",", ".")
        return np.nan_to_num(as_floats(pc.if_else(self.has(name), digits, None)))

    def hours(self) -> NDArray[np.float64]:
        """The group `hour`, counted from midnight if there is an AM or a PM."""
        hours = self.number("hour")
        from_midnight = np.where(hours <= 12, hours % 12 + 12 * self.has("half", "[pP]"), np.nan)
        return np.where(self.has("half"), from_midnight, hours)
