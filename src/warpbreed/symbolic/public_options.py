"""The public objects that steer a search. They only hold options: `fit` checks them.

Defaults of a formula search, apart so that `--help` can show them without importing NumPy.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any


class _Options:
    def _given(self) -> dict[str, Any]:
        values = ((each, getattr(self, each.name)) for each in fields(self))  # type: ignore[arg-type]
        return {
            each.name: value
            for each, value in values
            if not (value is None or (isinstance(value, str) and value == each.default))
        }

    def __repr__(self) -> str:
        given = ", ".join(f"{name}={value!r}" for name, value in self._given().items())
        return f"{type(self).__name__}({given})"


@dataclass(frozen=True, repr=False, kw_only=True)
class Shape(_Options):
    """What formulas may look like, and where the search starts.

    Parameters
    ----------
    costs : dict
        How much an operator complicates a formula, as in `{"sin": 5}`. A column and arithmetic cost
        1, and other operators 2. The search and the pick weigh this against accuracy.
    nesting : dict
        How deep one operator may nest within another: `{"sin": {"sin": 0, "cos": 1}}`.
    argument_sizes : dict
        The largest size of each argument of an operator: a number, "constant", or None for any.
        `{"pow": (None, "constant")}` allows only constant exponents.
    guesses : list of str
        Formulas to start from, such as `["2*x + sin(t)"]`. Their constants are fitted.
    template : str
        A formula with unknown functions of some columns, such as `"f(x) * exp(-g(t))"`. Only those
        functions are searched for. One with no arguments, such as `k()`, is a constant.
    """

    costs: Mapping[str, int] | None = None
    nesting: Mapping[str, Mapping[str, int]] | None = None
    argument_sizes: Mapping[str, Any] | None = None
    guesses: Sequence[str] | None = None
    template: str | None = None


@dataclass(frozen=True, repr=False)
class Units(_Options):
    """The physical units of a table, so that formulas are dimensionally right.

    Parameters
    ----------
    columns : dict or list
        Each column's unit as Pint reads it, such as "m/s**2", or "" for none.
    target : str or list
        The target's, or one for each target. A classifier needs none.
    constants : str
        "dimensionless", or "any" to let a constant have whatever unit its place needs.
    """

    columns: Mapping[str, Any] | Sequence[Any]
    target: Any = None
    constants: str = "dimensionless"


DEFAULT_OPERATORS = ("+", "-", "*", "/", "square", "sqrt", "exp", "log", "sin", "cos")
DEFAULT_MAX_SIZE, DEFAULT_CLASS_SIZE = 40, 30
TREES, LINEAR, CARTESIAN = REPRESENTATIONS = "trees", "linear", "cartesian"
