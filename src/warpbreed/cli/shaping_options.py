"""The flags that steer a formula search."""

import re
from collections.abc import Iterator
from typing import Annotated, Any

from typer import Option

from warpbreed.errors import InputError
from warpbreed.symbolic.public_options import Shape, Units


def _repeated(metavar: str, help: str) -> Any:
    return Option(metavar=metavar, help=f"{help} May be repeated.")


Targets = Annotated[
    list[str] | None, _repeated("NAME", "The column to predict; by default the last.")
]
Classify = Annotated[bool, Option("--classify", help="The target's numbers are classes.")]
Balanced = Annotated[bool, Option("--balanced", help="Give every class the same total weight.")]
Loss = Annotated[
    str,
    Option(
        metavar="NAME",
        help="squared, relative, absolute, huber(DELTA), quantile(SHARE), log, or an expression of "
        "prediction and target.",
    ),
]
Weight = Annotated[str | None, Option(metavar="COLUMN", help="What each row counts for.")]
Sigma = Annotated[list[str] | None, _repeated("COLUMN", "The error bars of a target.")]
Define = Annotated[list[str] | None, _repeated("TEXT", "One more operator: 'cube(x) = x**3'.")]
Cost = Annotated[list[str] | None, _repeated("OP=N", "What an operator costs: sin=5.")]
Nesting = Annotated[
    list[str] | None, _repeated("OP:OP=N", "How deep the second may nest in the first: sin:sin=0.")
]
ArgumentSize = Annotated[
    list[str] | None, _repeated("OP=LIST", "The largest arguments: sin=3, or pow=any,constant.")
]
Guess = Annotated[list[str] | None, _repeated("FORMULA", "A formula to start from.")]
Template = Annotated[
    str | None, Option(metavar="FORMULA", help="With unknown functions: 'f(x) * exp(-g(t))'.")
]
Unit = Annotated[list[str] | None, _repeated("NAME=UNIT", "A column's or the target's: v=m/s.")]
ConstantUnits = Annotated[bool, Option("--constant-units", help="Let constants have units.")]
Lags = Annotated[
    str | None,
    Option(metavar="N", help="Predict a time series from its last N rows, or from a list of lags."),
]
Representation = Annotated[
    str, Option(metavar="NAME", help="The programs to breed: trees, linear or cartesian.")
]
Validation = Annotated[
    float | None,
    Option(metavar="SHARE", help="Hold back the last rows to check the pick. With --lags: 0.2."),
]


def shape_of(
    costs: list[str] | None,
    nesting: list[str] | None,
    argument_sizes: list[str] | None,
    guesses: list[str] | None,
    template: str | None,
) -> Shape | None:
    nests: dict[str, dict[str, Any]] = {}
    for pair, most in _pairs("--nesting", nesting, "sin:cos=0"):
        outer, _, inner = pair.partition(":")
        nests.setdefault(outer.strip(), {})[inner.strip() or outer.strip()] = _number(most)
    sizes = {
        name: [None if word == "any" else _number(word) for word in text.replace(",", " ").split()]
        for name, text in _pairs("--argument-size", argument_sizes, "pow=any,constant")
    }
    shape = Shape(
        costs={name: _number(cost) for name, cost in _pairs("--cost", costs, "sin=5")} or None,
        nesting=nests or None,
        argument_sizes={name: s[0] if len(s) == 1 else s for name, s in sizes.items()} or None,
        guesses=guesses or None,
        template=template,
    )
    return shape if shape._given() else None


def units_of(units: list[str] | None, constant_units: bool) -> Units | None:
    if constant_units and not units:
        raise InputError("--constant-units needs the columns' units. Give each with --unit.")
    columns = dict(_pairs("--unit", units, "speed=m/s"))
    return Units(columns, None, "any" if constant_units else "dimensionless") if units else None


def lags_of(text: str | None) -> Any:
    if text is None or "," not in text:
        return text and _number(text)
    return list(map(_number, text.replace(",", " ").split()))


def _pairs(flag: str, given: list[str] | None, example: str) -> Iterator[tuple[str, str]]:
    for entry in given or ():
        name, has_sign, value = entry.rpartition("=")
        if not has_sign:
            raise InputError(f"{flag} must look like {example}, but it is {entry!r}.")
        yield name.strip(), value.strip()


def _number(text: str) -> Any:
    """Other text is left for the library to refuse."""
    return int(text) if re.fullmatch(r"\s*-?[0-9]{1,9}\s*", text) else text
