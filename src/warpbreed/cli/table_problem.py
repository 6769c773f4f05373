"""From the chosen columns of a table to what a search is given."""

from collections.abc import Sequence

from warpbreed.errors import InputError
from warpbreed.formats.choosing import Choice
from warpbreed.formats.conventions import conventions_of
from warpbreed.formats.features import Inputs
from warpbreed.formats.table import Table
from warpbreed.symbolic.model import Problem
from warpbreed.symbolic.preparing import class_problem


def table_problem(
    chosen: Choice, table: Table, missing: Sequence[str], has_sigma: bool, is_balanced: bool
) -> Problem:
    """The extra columns hold error bars, or else weights."""
    conventions, extras = conventions_of(table, chosen.columns), chosen.extra_values
    inputs = Inputs(chosen.columns, chosen.features, table.has_header, missing, conventions)
    weights = extras[:, 0] if extras.size and not has_sigma else None
    if chosen.labels is not None:
        if has_sigma:
            raise InputError("Classes have no error bars. Use --weight in place of --sigma.")
        codes, balance = chosen.target_values[:, 0].astype(int), "balanced" if is_balanced else None
        return class_problem(
            inputs, chosen.values, chosen.targets[0], chosen.labels, codes, weights, balance
        )
    if is_balanced:
        raise InputError("--balanced is for classes. Give --classify too, or leave it out.")
    if has_sigma and extras.shape[1] != len(chosen.targets):
        raise InputError(f"Give --sigma once for each of the {len(chosen.targets)} targets.")
    sigma = extras if has_sigma else None
    return Problem(inputs, chosen.values, chosen.targets, chosen.target_values, weights, sigma)
