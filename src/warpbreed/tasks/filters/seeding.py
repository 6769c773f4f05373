"""Least-squares fits that choose a filter's neighbourhood and seed its search."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from warpbreed.machine.cases import Cases
from warpbreed.machine.operators import OPERATORS
from warpbreed.programs.program import Program
from warpbreed.programs.spaces import Cartesian
from warpbreed.spaces.dag import Argument, Column, DagBuilder
from warpbreed.tasks.filters.pairs import ImagePair
from warpbreed.tasks.filters.pixels import NEIGHBOURHOODS, sample_pixels

_PIXELS = 16_384
_WIDENING_RATIO = 0.7  # 5x5 must leave less than this fraction of the error of 3x3
_MIN_ERROR = 0.3 / 255  # rounding alone leaves this much
_MIN_WEIGHT = 2e-3
_REFINEMENTS = 20


def _unclipped(cases: Cases) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Drop cases with a black or white target, which may have been clipped, if enough remain."""
    is_exact = (cases.target > 0) & (cases.target < 1)
    rows = is_exact if is_exact.mean() > 0.1 else slice(None)
    return cases.features[rows].astype(np.float64), cases.target[rows].astype(np.float64)


def _least_squares(features: NDArray[Any], target: NDArray[Any]) -> NDArray[np.float64]:
    """The weights of the features, and then the intercept."""
    return np.linalg.lstsq(np.column_stack([features, np.ones(len(target))]), target, None)[0]


def choose_neighbourhood(pairs: Sequence[ImagePair], train: Sequence[ImagePair]) -> int:
    """Return 3 or 5, by the held-out error of linear fits to pixels, ranks and contrasts."""
    small, large = NEIGHBOURHOODS
    if min(min(pair.source.shape[1:]) for pair in pairs) < 4 * large:
        return small
    wide, target = _unclipped(sample_pixels(train, large, _PIXELS))
    errors = []
    for pixels in (wide.reshape(-1, large, large)[:, 1:-1, 1:-1].reshape(len(wide), -1), wide):
        contrasts = np.abs(pixels - pixels[:, ::-1]), np.abs(pixels - wide[:, large**2 // 2, None])
        features = np.hstack([pixels, np.sort(pixels), *contrasts])
        weights = _least_squares(features[::2], target[::2])
        errors.append(np.abs(features[1::2] @ weights[:-1] + weights[-1] - target[1::2]).mean())
    return large if errors[1] < _WIDENING_RATIO * errors[0] > _MIN_ERROR else small


def seed_programs(cases: Cases, space: Cartesian) -> Iterator[Program]:
    """Yield the best convolution, and the best `hypot` of two, if the space can hold them."""
    features, target = _unclipped(Cases(*(a[:: -(-len(a) // _PIXELS)] for a in cases[:2])))
    builder, operators = DagBuilder(), {each.name: each for each in space._genomes.operators}

    def as_program(output: Argument) -> Iterator[Program]:
        if (genome := space._genomes.genome_of(builder.finish([output]))) is not None:
            yield Program(space, genome)

    yield from as_program(_convolution(builder, _least_squares(features, target)))
    if "hypot" in operators and len(target) > features.shape[1] ** 2:
        parts = [_convolution(builder, np.append(w, 0)) for w in _gradients(features, target)]
        yield from as_program(builder.apply(operators["hypot"], parts))


def _gradients(features: NDArray[Any], target: NDArray[Any]) -> NDArray[np.float64]:
    """Two kernels for target = hypot(first, second), as edge detectors have it.

    The target's square is then a quadratic form of rank 2. Gauss-Newton steps refine its axes.
    """
    (rows, columns), count = np.triu_indices(features.shape[1]), features.shape[1]
    products, form = features[:, rows] * features[:, columns], np.zeros((count, count))
    normal = products.T @ products, products.T @ target**2
    form[rows, columns] = np.linalg.lstsq(*normal, None)[0]
    eigenvalues, axes = np.linalg.eigh((form + form.T) / 2)
    kernels = (axes[:, -2:] * np.sqrt(eigenvalues[-2:].clip(0))).T
    for _ in range(_REFINEMENTS):
        parts = features @ kernels.T
        directions = parts / (np.hypot(*parts.T)[:, None] + 1e-9)
        jacobian = (directions[:, :, None] * features[:, None]).reshape(len(target), -1)
        normal = jacobian.T @ jacobian, jacobian.T @ target
        kernels = np.linalg.lstsq(*normal, None)[0].reshape(2, -1)
    return kernels


def _convolution(builder: DagBuilder, weights: NDArray[Any]) -> Argument:
    terms: list[Argument] = [
        builder.apply(OPERATORS["*"], [weight, Column(index)])
        if index < len(weights) - 1
        else weight
        for index, weight in enumerate(weights.tolist())
        if abs(weight) > _MIN_WEIGHT
    ]
    return functools.reduce(lambda a, b: builder.apply(OPERATORS["+"], [a, b]), terms or [0.0])
