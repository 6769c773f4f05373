"""A table with missing values, and the subsets of it, without any, that are searched.

A formula is fitted to every row that has its columns, which is available-case analysis. A subset
keeps the table's numbering of columns: one that it leaves out is 0 throughout.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpbreed.errors import InputError
from warpbreed.expressions.formula import Formula, columns_of, evaluate
from warpbreed.formats.columns.selection import MIN_VALUES, gap_counts_text
from warpbreed.symbolic.data.relevance import relevant_columns
from warpbreed.symbolic.model import TrainingData
from warpbreed.text import counted, numbered, quoted, quoted_list

_MIN_GAIN = 1.05  # in rows, for which another subset is searched

RowMask = NDArray[np.bool_]  # over the training rows, and then the validation rows


class Subset(NamedTuple):
    """Rows of a table, with the columns that are complete in them."""

    training: TrainingData
    validation: TrainingData | None
    rows: RowMask
    is_imputed: bool = False  # its gaps hold medians, so it may only propose formulas


class TableWithGaps:
    """The rows of a fit, and where their features are missing or infinite.

    `required` are the columns that every formula uses, as those of a template.
    """

    def __init__(
        self, training: TrainingData, validation: TrainingData | None, required: Sequence[int] = ()
    ) -> None:
        self.training, self._validation, self.required = training, validation, list(required)
        self._parts = [training] if validation is None else [training, validation]
        is_missing = np.concatenate([~np.isfinite(part.features) for part in self._parts])
        self._rows, self._split = len(is_missing), len(training.values)
        incomplete = np.flatnonzero(is_missing.any(axis=0)).tolist()
        self._gaps = {column: is_missing[:, column].copy() for column in incomplete}
        counts = np.full(is_missing.shape[1], self._split)
        counts[list(self._gaps)] = [self.size(~gaps) for gaps in self._gaps.values()]
        self._most_rows = int(counts.max())
        self.min_rows = max(1, min(MIN_VALUES, self._most_rows // 2))
        self._sparse = {n for n in self._gaps if counts[n] < self.min_rows} - set(required)
        if not self._most_rows or not self.size(self.rows_with(())):
            names = [training.names[n] for n in self._gaps if n in required or not required]
            raise InputError(
                f"No row to fit has a value in {'each' if required else 'any'} of "
                f"{quoted_list(names)}. Fill some in, or use other columns."
            )

    def size(self, rows: RowMask) -> int:
        """How many of these rows are training rows."""
        return int(np.count_nonzero(rows[: self._split]))

    def rows_with(self, columns: Iterable[int]) -> RowMask:
        """The rows that have a value in each of these columns."""
        rows = np.ones(self._rows, bool)
        for column in self._gaps.keys() & {*columns, *self.required}:
            rows &= ~self._gaps[column]
        return rows

    def lacking(self, rows: RowMask) -> set[int]:
        """The columns that a formula for these rows cannot use."""
        return self._sparse | {n for n, gaps in self._gaps.items() if (gaps & rows).any()}

    def subset(self, rows: RowMask) -> Subset:
        if not self._gaps:
            return Subset(self.training, self._validation, rows)
        lacking, parts = sorted(self.lacking(rows)), []
        for part, mask in zip(self._parts, np.split(rows, [self._split]), strict=False):
            parts.append(part.select_rows(mask))
            parts[-1].features[:, lacking] = 0
        return Subset(parts[0], parts[1] if rows[self._split :].any() else None, rows)

    def subsets(self, max_columns: int) -> list[Subset]:
        """What to search: at most three subsets, from the fewest rows to the most.

        The first has every column, if enough rows do. A table of over `max_columns` gets only one.
        """
        incomplete = [] if self.required else [n for n in self._gaps if n not in self._sparse]
        complete = self.rows_with(incomplete)
        if not incomplete or _MIN_GAIN * self.size(complete) >= self._most_rows:
            return [self.subset(complete)]
        if (width := self.training.features.shape[1]) > max_columns:
            return [self._imputed()]
        # With one pattern of gaps, a formula has either the complete rows or all rows.
        has_one_pattern = len({self._gaps[column].tobytes() for column in incomplete}) == 1
        likely = self.rows_with(() if has_one_pattern else self._likely_columns())
        chosen = [complete] if self.size(complete) >= self.min_rows else []
        is_gain = not chosen or self.size(likely) > _MIN_GAIN * self.size(complete)
        if is_gain and len(self.lacking(likely)) < width:
            chosen.append(likely)
        subsets = list(map(self.subset, chosen))
        return subsets if has_one_pattern else [*subsets, self._imputed()]

    def _likely_columns(self) -> list[int]:
        """The columns that seem to matter, but for those that would leave too few rows."""
        kept: list[int] = []
        for column in relevant_columns(self.training.features, self.training.values):
            if self.size(self.rows_with([*kept, column])) >= self.min_rows:
                kept.append(column)
        return kept

    def _imputed(self) -> Subset:
        features = self.training.features.copy()
        features[:, sorted(self._sparse)] = 0
        for column in self._gaps.keys() - self._sparse:
            is_missing = self._gaps[column][: self._split]
            known = np.sort(features[~is_missing, column])
            features[is_missing, column] = known[len(known) // 2]  # an indicator stays 0 or 1
        return Subset(self.training._replace(features=features), None, self.rows_with(()), True)

    def holds_beyond(self, rows: RowMask, formula: Formula, output: int) -> bool:
        """Whether a formula that is exact on these rows is so on all that have its columns."""
        values = self.training.values[:, output]
        with np.errstate(all="ignore"):
            errors = np.abs(evaluate(formula, self.training.features) - values)
        own = rows[: self._split]
        others = self.rows_with(columns_of(formula))[: self._split] & ~own
        if not others.any():
            return True
        rounding = 10 * np.quantile(errors[own], 0.9) + 1e-12 * np.abs(values).max()
        return bool(np.all(errors[others] <= rounding))

    def sparse_notes(self) -> list[str]:
        """A note on the columns with too few values to be used, if there are any."""
        names, fewest = list(self._gap_counts(self._sparse)), counted(self.min_rows, "value")
        return [f"Left out {quoted_list(names)}, with fewer than {fewest}."] if names else []

    def rows_notes(self, output: int, formula: Formula, rows: RowMask) -> list[str]:
        """A note on the rows that a target's formula was not fitted to, if there are any."""
        if rows.all():
            return []
        used = {*columns_of(formula), *self.required}
        if (self.rows_with(used) != rows).any():  # no formula could be fitted to more rows
            used = self._gaps.keys() - self.lacking(rows)
        numbers = np.sort(np.concatenate([part.numbered_rows for part in self._parts])[~rows])
        return [
            f"The formula for {quoted(self.training.targets[output])} leaves out {len(numbers):,} "
            f"of {counted(len(rows), 'row')}, which lack a value that it needs: "
            f"{gap_counts_text(self._gap_counts(used).items())} "
            f"({numbered(self.training.row_noun, numbers.tolist())})."
        ]

    def _gap_counts(self, columns: set[int]) -> dict[str, int]:
        """The number of gaps by name. Features go by their column's, unless they are lags."""
        counts = {}
        for number in sorted(columns & self._gaps.keys()):
            feature = self.training.inputs.features[number]
            name = feature.name if feature.lag else feature.column
            counts[name] = int(np.count_nonzero(self._gaps[number]))
        return counts
