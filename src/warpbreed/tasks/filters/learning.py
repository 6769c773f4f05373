"""A filter's score is its error plus a price for each operation. `stop_at` is about the error.

`learn_filter`
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from warpbreed.algorithms.base import AlgorithmSpec
from warpbreed.algorithms.one_plus_lambda import Lineages
from warpbreed.devices.base import Device
from warpbreed.engine.loop import INTERRUPTED
from warpbreed.engine.progress import Progress
from warpbreed.engine.stopping import Limits
from warpbreed.errors import InputError, check_fraction, check_int, warn
from warpbreed.fitness.base import Fitness
from warpbreed.fitness.tapes import CaseFitness, CaseSubset
from warpbreed.machine.cases import Cases
from warpbreed.machine.reference import NUMPY
from warpbreed.optimize.callback import Snapshot
from warpbreed.optimize.minimize import minimize
from warpbreed.optimize.result import Result
from warpbreed.programs.program import Program, evaluate_dag
from warpbreed.programs.scoring import ProgramScorer
from warpbreed.programs.spaces import Cartesian
from warpbreed.spaces.domain import Domain
from warpbreed.tasks.common import reword_mismatch
from warpbreed.tasks.filters.filter import GREY_LEVELS, Filter
from warpbreed.tasks.filters.pairs import ImagePair, load_pairs
from warpbreed.tasks.filters.pixels import (
    NEIGHBOURHOODS,
    interior_counts,
    neighbour_names,
    sample_pixels,
)
from warpbreed.tasks.filters.seeding import choose_neighbourhood, seed_programs

PRICE = 1e-4  # in grey levels
_ROUNDING = 1e-4  # the error that float32 leaves of an exact convolution


def error_of(best: Result | Snapshot) -> float:
    return max(0.0, float(best.fun - PRICE * best.x.operations))


def minimize_priced(function: Any, space: Any, **options: Any) -> Result:
    """Raising stop_at by the price of all nodes would let short filters pass that are wrong."""
    stop_at, callback = options.get("stop_at"), options.get("callback")
    if stop_at is None or not (callback is None or callable(callback)):
        return minimize(function, space, **options)

    def is_reached(best: Result | Snapshot) -> bool:
        return bool(error_of(best) <= stop_at + _ROUNDING)

    def watch(snapshot: Snapshot) -> object:
        answer = None if callback is None else callback(snapshot)
        return is_reached(snapshot) or answer

    options["callback"] = watch
    result = minimize(function, space, **options)
    if is_reached(result) and result.violation == 0 and result.stopped_by != INTERRUPTED:
        counts = result.message.partition(":")[2].removesuffix(" It did not reach stop_at.")
        result.success, result.stopped_by = True, "stop_at"
        result.message = f"Reached stop_at:{counts}"
    return result


def recheck_stop_at(result: Result, error: float, stop_at: float | None) -> None:
    """The search saw a sample, and `error` is that on all pixels."""
    if result.success and stop_at is not None and error > stop_at + _ROUNDING:
        result.success = False
        result.message += f" But on all pixels the error is {error:.4g}, which is above stop_at."


OPERATORS = (
    *("+", "-", "*", "abs", "min", "max", "if"),
    "mean(a, b) = 0.5*(a + b)",
    "hypot(a, b) = sqrt(a**2 + b**2)",
)
MOST_PIXELS = 1 << 22  # that a search sees
_CHECKED_PIXELS = 1 << 20  # on which a filter is tried if it is exact on the sample
_SEARCH = Lineages(children=8, rivalry=100)
_CONSTANTS = -4, 4
_HELD_BACK, _SHOWN = 0.25, 6
_CLOSE_GUESS = 1.0  # grey levels


def _absolute_error(m: Any, output: Any, target: Any) -> Any:
    return m.abs(m.min(m.max(output, m.constant(0.0)), m.constant(1.0)) - target)


class _Pixels(ProgramScorer):
    """The mean absolute error, in grey levels."""

    def __init__(self, samples: Sequence[Cases]) -> None:
        super().__init__(samples[0].features.shape[1], 1, PRICE, False)
        self._subsets = [CaseSubset(cases, GREY_LEVELS / len(cases.target)) for cases in samples]

    def _signature_data(self) -> tuple[Any, ...]:
        return tuple(tier.cases[:2] for tier in self._subsets)

    def _error(self, program: Program) -> float:
        for cases, scale in self._subsets:
            (found,) = evaluate_dag(program._dag, list(cases.features.T))
            if error := float(_absolute_error(NUMPY, found, cases.target).sum()):
                return error * scale
        return 0.0

    def _make_fitness(self, device: Device, domain: Domain) -> Fitness:
        assert domain.programs is not None
        space = domain.programs._genomes
        return CaseFitness(device, space, self._subsets, _absolute_error, self._sizing)


def learn_filter(
    inputs: Any,
    targets: Any,
    *,
    neighbourhood: int | None = None,
    validation: float | None = None,
    pixels: int = 16_384,
    operators: Sequence[Any] = OPERATORS,
    nodes: int = 200,
    algorithm: AlgorithmSpec | None = None,
    **options: Any,
) -> Filter:
    """Evolve a filter that turns each input into its target. It treats each colour alike.

    Parameters
    ----------
    inputs, targets
        Two images, two lists of them, or two folders whose images are paired by name. An image is
        a path, or an array of uint8, uint16, or floats from 0 to 1.
    neighbourhood : 3 or 5, optional
        By default 5 only if the outer pixels tell much more.
    validation : float, optional
        The share of the pairs at the end that is held back. By default a quarter, rounded down.
    pixels : int
        How many the search draws from all images, up to 4,194,304. Fewer make it quicker.
    operators, nodes
        As for wb.Cartesian.
    algorithm, **options
        As for `minimize`. The score is the mean absolute error in levels of 255, plus 0.0001 for
        each operation. `stop_at` is about the error alone.
    """
    if neighbourhood not in (None, *NEIGHBOURHOODS):
        raise InputError(f"neighbourhood must be 3 or 5, but it is {neighbourhood!r}.")
    pixels = check_int("pixels", pixels, 1, MOST_PIXELS)
    seen, held_back = _split(pairs := load_pairs(inputs, targets), validation)
    side = int(neighbourhood or choose_neighbourhood(pairs, seen))
    interior_counts(pairs, side)
    samples = [sample_pixels(seen, side, pixels)]
    if sum(interior_counts(seen, side)) > pixels < _CHECKED_PIXELS:
        samples.append(sample_pixels(seen, side, _CHECKED_PIXELS))
    space = Cartesian(neighbour_names(side), operators, nodes=nodes, constants=_CONSTANTS)
    function = _Pixels(samples)
    if "x0" not in options:
        # A guess that is merely better than chance would crowd out filters of other kinds.
        close = (g for g in seed_programs(samples[0], space) if function(g) < _CLOSE_GUESS)
        options["x0"] = next(close, None)
    with reword_mismatch("the neighbourhood, the share that is held back or the number of pixels"):
        result = minimize_priced(function, space, algorithm=algorithm or _SEARCH, **options)
    found = Filter(result.x, side)
    found.result, shown = result, [(pair, True) for pair in held_back[: _SHOWN // 2]]
    found._shown = [*((pair, False) for pair in seen[: _SHOWN - len(shown)]), *shown]
    count = sum(interior_counts(pairs, side))
    is_hurried = result.stopped_by == INTERRUPTED and count > MOST_PIXELS
    if is_hurried or not _measure(found, seen, held_back, count, options.get("verbose", False)):
        found.error, found.validation_error, found._is_sampled = error_of(result), None, True
        warn("Interrupted: the filter's error is that on the search's sample of the pixels.")
    recheck_stop_at(result, found.error, options.get("stop_at"))
    return found


def _measure(
    found: Filter, seen: list[ImagePair], held_back: list[ImagePair], pixels: int, verbose: bool
) -> bool:
    """Return False if Ctrl-C cut that short."""
    try:
        Progress(Limits(), verbose).log(f"Measuring on all {pixels:,} pixels. Ctrl-C skips that.")
        found.error = found._error_on(seen)
        found.validation_error = found._error_on(held_back) if held_back else None
    except KeyboardInterrupt:
        return False
    return True


def _split(pairs: list[ImagePair], validation: object) -> tuple[list[ImagePair], list[ImagePair]]:
    count = int(_HELD_BACK * len(pairs))
    if validation is not None:
        count = int(np.ceil(check_fraction("validation", validation) * len(pairs) - 1e-9))
    if count >= len(pairs):
        raise InputError("validation would hold back every pair. Lower it, or give more pairs.")
    return pairs[: len(pairs) - count], pairs[len(pairs) - count :]
