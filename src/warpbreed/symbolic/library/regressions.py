"""The textbook forms of several columns: linear, log-linear and power-law regressions."""

import math
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from warpbreed.expressions.formula import Column, Formula, evaluate, size
from warpbreed.expressions.tidying import tidy
from warpbreed.symbolic.data.dataset import Sample
from warpbreed.symbolic.library.subsets import best_subsets
from warpbreed.symbolic.library.terms import expressible
from warpbreed.symbolic.refine.refiner import Candidate

_MAX_TERMS, _MAX_FACTORS, _ROWS_PER_COLUMN = 63, 9, 3  # the refiner fits up to 64 constants
_EVERY_COUNT, _COUNT_RATIO = 12, 1.5  # of columns; longer forms are slow to refine, so fewer
_LINEAR_NATS, _PRODUCT_NATS, _COLUMN_NATS = 0.5, 1.0, 2.5
_SMALL_TARGET = 0.3  # of the target's median: below it, a row's logarithm counts less and less


def textbook_regressions(
    sample: Sample, operators: Collection[str], max_size: int
) -> list[Candidate]:
    """Each form with its best two columns, its best three, and so on."""
    with np.errstate(all="ignore"):
        forms = [*_sums(sample, max_size), *_products(sample)]
        found = [
            Candidate(sample.loss(evaluate(formula, sample.features)), formula, nats)
            for formula, nats in forms
            if size(formula) <= max_size and expressible(formula, operators)
        ]
    return [each for each in found if each.loss < math.inf]


def linear_formula(intercept: float, slopes: Mapping[int, float]) -> Formula:
    terms = [node for k, slope in slopes.items() for node in ("*", slope, Column(k))]
    return tidy((*"+" * len(slopes), *terms, intercept))


def linear_size(columns: int) -> int:
    return 4 * columns + 1


def _sums(sample: Sample, max_size: int) -> Iterator[tuple[Formula, float]]:
    count = sum(linear_size(k + 1) <= max_size for k in range(_MAX_TERMS))
    for intercept, slopes in _subset_fits(sample.features, sample.values, sample.scales, count):
        yield linear_formula(intercept, slopes), _LINEAR_NATS + _COLUMN_NATS * len(slopes)


def _products(sample: Sample) -> Iterator[tuple[Formula, float]]:
    """Products of exponentials, and of powers, fitted to the target's logarithm."""
    sign = math.copysign(1.0, np.median(sample.values))
    if np.mean(sample.values * sign > 0) < 0.9:
        return
    features, values, scales, _ = sample.select_rows(sample.values * sign > 0)
    sizes = np.abs(values)
    weights = sizes / np.hypot(sizes, _SMALL_TARGET * np.median(sizes))
    weights = weights if np.ptp(scales) == 0 else scales * sizes
    for intercept, rates in _subset_fits(features, np.log(sizes), weights, _MAX_FACTORS):
        terms = [node for k, rate in rates.items() for node in ("*", rate, Column(k))]
        formula = ("*", sign * float(np.exp(intercept)), "exp", *"+" * (len(rates) - 1), *terms)
        yield tidy(formula), _PRODUCT_NATS + _COLUMN_NATS * len(rates)
    logs = np.where(np.all(features > 0, axis=0), np.log(features), 0.0)
    for intercept, powers in _subset_fits(logs, np.log(sizes), weights, _MAX_FACTORS):
        factors = [node for k, power in powers.items() for node in ("pow", Column(k), power)]
        formula = (*"*" * len(powers), sign * float(np.exp(intercept)), *factors)
        yield formula, _PRODUCT_NATS + _COLUMN_NATS * len(powers)


def _subset_fits(
    features: NDArray[Any], target: NDArray[np.float64], scales: NDArray[np.float64], count: int
) -> Iterator[tuple[float, dict[int, float]]]:
    """The intercept and each column's slope, for two columns and up to `count`."""
    units = np.abs(features).max(axis=0).clip(1e-300).astype(np.float64)
    weights, unit = scales / scales.max(), float(np.abs(target).max()) or 1.0
    columns, wanted = features / units * weights[:, None], target / unit * weights
    subsets = best_subsets(columns, weights, wanted, min(count, len(target) // _ROWS_PER_COLUMN))
    counts = [len(subsets)]
    while counts[-1] > 2:
        counts.append(min(counts[-1] - 1, max(int(counts[-1] / _COUNT_RATIO), _EVERY_COUNT)))
    for used in (subsets[k - 1] for k in reversed(counts) if k > 1):
        design = np.column_stack([weights, columns[:, used]])
        intercept, *slopes = np.linalg.lstsq(design, wanted, rcond=None)[0] * unit
        yield float(intercept), {k: float(s / units[k]) for k, s in zip(used, slopes, strict=True)}
