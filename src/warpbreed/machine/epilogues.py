"""Epilogues: what an interpreter does with a program's output, written once for all back ends."""

from collections.abc import Callable
from typing import Any, NamedTuple


class Epilogue(NamedTuple):
    """What an interpreter sums over the rows, such as the squared error.

    `terms(output, target, *columns, *parameters)` gives the values to sum. Each is multiplied by
    its row's weight. With no terms, the outputs themselves are stored. Several outputs come as a
    tuple. For words the weight is a mask, and the one sum counts the bits of all terms.
    """

    sums: int
    terms: Callable[..., tuple[Any, ...]]
    # Subtract the output on the first row from all outputs. Otherwise a large mean would cancel
    # the variance out of float32 sums.
    pivoted: bool = False
    logarithmic: bool = False  # take log|output| first
    columns: range = range(0)  # the feature columns that `terms` gets
    parameters: int = 0  # how many numbers each program has in place of a pivot
    calls_functions: bool = False  # then `terms` gets the primitives first
    tangents: int = 0  # with any, the output is a Dual. Only in float32


PREDICTIONS = Epilogue(0, lambda output, target: ())
MOMENTS = Epilogue(
    3, lambda output, target: (output, output * output, output * target), pivoted=True
)


def total_loss(
    of_output: Callable[..., Any], inputs: int, outputs: int, has_words: bool
) -> Epilogue:
    """Sums `of_output(primitives, output, target)`. Other targets follow the inputs."""

    def terms(m: Any, found: Any, *targets: Any) -> tuple[Any, ...]:
        pairs = zip(found if outputs > 1 else [found], targets, strict=True)
        first, *rest = (of_output(m, *pair) for pair in pairs)
        return (first, *rest) if has_words else (sum(rest, first),)

    return Epilogue(1, terms, columns=range(inputs, inputs + outputs - 1), calls_functions=True)


def normal_equations(tangents: int) -> Epilogue:
    """The products of each pair among: 1, the centred output, its tangents and the residual.

    They are the lower triangle of a matrix, row by row. A program's parameters are the mean of its
    output, and the slope and intercept that turn the centred output into a prediction.
    """

    def terms(output: Any, target: Any, mean: Any, slope: Any, intercept: Any) -> tuple[Any, ...]:
        centred = output.value - mean
        parts = 1.0, centred, *output.tangents, target - intercept - slope * centred
        return tuple(a * b for row, a in enumerate(parts) for b in parts[: row + 1])

    return Epilogue((tangents + 3) * (tangents + 4) // 2, terms, parameters=3, tangents=tangents)


def log_projections(columns: range) -> Epilogue:
    """The products of v with itself, the target and all columns but the first.

    v is log|output| times the first column.
    """

    def terms(output: Any, target: Any, scale: Any, *basis: Any) -> tuple[Any, ...]:
        scaled = output * scale
        return tuple(scaled * other for other in (scaled, target, *basis))

    return Epilogue(len(columns) + 1, terms, pivoted=True, logarithmic=True, columns=columns)
