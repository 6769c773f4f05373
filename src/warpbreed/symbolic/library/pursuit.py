"""Finds the sums of textbook terms that fit one column best.

Terms are added one at a time, from a dictionary of all of them on their grids, as in matching
pursuit. Their constants are then fitted by variable projection (Golub and Pereyra, 1973).
"""

import itertools
import math
from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpbreed.expressions.formula import Column, Formula, size
from warpbreed.expressions.tidying import tidy
from warpbreed.symbolic.data.dataset import Sample
from warpbreed.symbolic.data.linearization import Linearization, levenberg_marquardt
from warpbreed.symbolic.evidence.noise import EXACT_LOSS, normalized
from warpbreed.symbolic.evidence.spikes import has_spike
from warpbreed.symbolic.library.terms import Term, grids_for, terms_for
from warpbreed.symbolic.refine.refiner import Candidate

_MAX_TERMS, _KEPT, _KEPT_SHORTER = 4, 12, 4
_BEAM, _EXTENSIONS = 4, 6  # the sums that are extended, and by how many terms each
_FIRST_STEPS, _LAST_STEPS, _FINISHED = 5, 60, 12
# Prior costs: of having an intercept or none, of a further term, and of another of the same kind.
_INTERCEPT_NATS, _TERM_NATS, _REPEAT_NATS = 1.0, 1.5, 1.5
_COMMON_NATS, _USUAL_NATS = 3.5, 2.0  # the most that such a term costs
_UNSEEN_NATS, _FLANK = 3.0, 0.1  # the rows must show it fall by this share on both sides
_FOOT = 0.1  # of a peak's height
_ODD_INTERCEPT_NATS = 2.0  # beside a law that usually has none, such as a power
_ORIGIN_NATS = 1.0  # of a polynomial through the origin
_STEP = 1e-7  # for derivatives
_MAX_LEFT, _MAX_LEFT_BY_SUMS = 0.5, 0.15  # of the target, by one column among several
_MAX_COLUMNS, _MIN_RANK_CORRELATION, _TRIAL_DEGREE = 3, 0.95, 4  # for columns in the same order


class _Sum(NamedTuple):
    terms: tuple[Term, ...]
    has_intercept: bool
    values: NDArray[np.float64]  # of all terms' constants, in their grids' units
    loss: float = math.inf
    unseen: int = 0  # terms whose peak or bend lies beyond the rows

    @property
    def form_nats(self) -> float:
        kinds, count = set(self.terms), len(self.terms)
        nats = _INTERCEPT_NATS + _TERM_NATS * (count - 1) + _UNSEEN_NATS * self.unseen
        if self.is_polynomial:  # each further power costs no more than any further term does
            return nats + min(t.nats for t in kinds) + _ORIGIN_NATS * (not self.has_intercept)
        if self.has_intercept and not any(term.has_baseline for term in kinds):
            nats += _ODD_INTERCEPT_NATS
        return nats + sum(term.nats for term in kinds) + _REPEAT_NATS * (count - len(kinds))

    @property
    def is_polynomial(self) -> bool:
        return sorted(term.degree for term in self.terms) == [*range(1, len(self.terms) + 1)]

    @property
    def constants(self) -> int:
        return len(self.values) + len(self.terms) + self.has_intercept

    @property
    def key(self) -> Any:
        return self.has_intercept, *sorted(hash(term) for term in self.terms)

    def parts(self) -> Iterator[tuple[Term, NDArray[np.float64]]]:
        ends = itertools.accumulate(len(term.letters) for term in self.terms)
        return (
            (t, self.values[end - len(t.letters) : end])
            for t, end in zip(self.terms, ends, strict=True)
        )


def textbook_curves(sample: Sample, operators: Collection[str], max_size: int) -> list[Candidate]:
    """The likeliest sums by least squares, in the user's units. None if no column stands out."""
    with np.errstate(all="ignore"):
        sample = normalized(sample, sample.scales / sample.scales.max())
        columns, unexplained = _telling_columns(sample)
        # Sums are worth their time only where the other columns have little left to explain.
        terms = _MAX_TERMS if unexplained < _MAX_LEFT_BY_SUMS else 1
        pursuits = (_Pursuit(sample, k, operators, max_size, terms) for k in columns)
        found = (each for pursuit in pursuits for each in pursuit.candidates())
        return list(found) if unexplained < _MAX_LEFT else []


def _telling_columns(sample: Sample) -> tuple[list[int], float]:
    """The column in whose order the target is smoothest, and the share that it leaves to others.

    Several may order the rows alike: one with two origins, or a swept variable and the date or the
    number of each run. Of those, the ones whose polynomials fit best are taken.
    """
    ranks = np.argsort(np.argsort(sample.values)).astype(np.float64)
    order = np.argsort(sample.features, axis=0, kind="stable")
    roughness = np.square(np.diff(ranks[order], axis=0)).sum(axis=0)
    is_best = roughness == roughness.min()
    left = 0.0 if is_best.all() else roughness.min() / (2 * len(ranks) * ranks.var())
    places = np.argsort(order, axis=0) - (len(ranks) - 1) / 2
    best = places[:, roughness.argmin()]
    alike = np.flatnonzero(is_best | (np.abs(best @ places) > _MIN_RANK_CORRELATION * best @ best))
    usable = [k for k in alike.tolist() if len(np.unique(sample.features[:, k])) >= 3]
    return sorted(usable, key=lambda k: _polynomial_misfit(sample, k))[:_MAX_COLUMNS], left


def _polynomial_misfit(sample: Sample, column: int) -> float:
    x = sample.features[:, column].astype(np.float64)
    x /= np.abs(x).max()
    design = np.vander((x - x.mean()) / np.ptp(x), _TRIAL_DEGREE + 1) * sample.scales[:, None]
    target = sample.values * sample.scales
    return float(np.linalg.norm(design @ np.linalg.lstsq(design, target, rcond=None)[0] - target))


class _Pursuit:
    def __init__(
        self, sample: Sample, column: int, operators: Collection[str], max_size: int, max_terms: int
    ) -> None:
        self._column, self._max_size, self._max_terms = column, max_size, max_terms
        self._x, self._scales = sample.features[:, column].astype(np.float64), sample.scales
        self._target, self._grids = sample.values * sample.scales, grids_for(self._x)
        self._places = np.unique(self._x)
        self._dictionary = {term: self._atoms(term) for term in terms_for(operators)}
        self._found: dict[Any, _Sum] = {}

    def candidates(self) -> list[Candidate]:
        empty = [_Sum((), has_intercept, np.empty(0)) for has_intercept in (False, True)]
        self._fit(each for start in empty for each in self._extensions(start))
        for count in range(1, self._max_terms):
            ranked = self._ranked()
            level = [each for each in ranked if len(each.terms) == count]
            # One term may gain nothing where two do, but two terms in vain end the search.
            if not level or ranked[0].loss <= EXACT_LOSS or len(ranked[0].terms) < count - 1:
                break
            self._fit(self._longer_sums(level, is_ahead=level[0] is ranked[0]))
            longer = [each for each in self._ranked()[:_BEAM] if len(each.terms) > count]
            self._fit(other for each in longer[:2] for other in self._exchanges(each))
            longer = [each for each in self._ranked()[:_BEAM] if len(each.terms) > count]
            self._fit(each._replace(has_intercept=False) for each in longer if each.has_intercept)
        # A shorter sum may win once a wild row is set aside.
        ranked = self._ranked()
        shorter = (
            (
                [s for s in ranked if len(s.terms) == n][:_KEPT_SHORTER]
                for n in range(1, len(ranked[0].terms))
            )
            if ranked
            else ()
        )
        kept = list({each.key: each for each in itertools.chain(ranked[:_KEPT], *shorter)}.values())
        return [Candidate(each.loss, self._formula(each), each.form_nats) for each in kept]

    def _longer_sums(self, level: list[_Sum], is_ahead: bool) -> Iterator[_Sum]:
        """Extend the likeliest sums of a level, and those of one common term by that term again.

        Alone, a common term may fit far worse than a flexible one, and still be part of the law.
        """
        common = [
            each
            for each in level
            if each.terms[0].nats <= _COMMON_NATS and len(set(each.terms)) == 1
        ]
        for each in common:
            if each.terms[0].letters:
                yield from self._extensions(each, each.terms[:1])
        for each in level:
            if each.is_polynomial:
                powers = [t for t in self._dictionary if t.degree == len(each.terms) + 1]
                yield from self._extensions(each, powers) if powers else ()
        usual = [
            each for each in common if len(each.terms) == 1 and each.terms[0].nats <= _USUAL_NATS
        ]
        beam = (each._replace(has_intercept=True) for each in (*level[:_BEAM], *usual))
        for each in {each.key: each for each in reversed(list(beam))}.values() if is_ahead else ():
            yield from self._extensions(each)[:_EXTENSIONS]

    def _ranked(self) -> list[_Sum]:
        return sorted(self._found.values(), key=self._nats)

    def _nats(self, total: _Sum) -> float:
        """A rough evidence, in which each constant costs as much as the rows can tell of it."""
        rows, loss = len(self._x), max(total.loss, EXACT_LOSS)
        fit = (rows - total.constants) * math.log(loss) + total.constants * math.log(rows)
        return total.form_nats + fit / 2

    def _atoms(self, term: Term) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The points of a term's grid at which it is defined, and its rows there with norm 1."""
        axes = [self._grids[letter].values for letter in term.letters]
        points = np.array(list(itertools.product(*axes))).reshape(
            math.prod(map(len, axes)), len(axes)
        )
        atoms = self._evaluate(term, points)
        largest = np.abs(atoms).max(axis=1)
        usable = (largest > 1e-100) & (largest < 1e100)
        atoms = atoms[usable] / largest[usable, None]
        return points[usable], atoms / np.linalg.norm(atoms, axis=1, keepdims=True)

    def _evaluate(self, term: Term, points: NDArray[np.float64]) -> NDArray[np.float64]:
        letters = enumerate(term.letters)
        constants = [self._grids[letter].constant(points[:, k, None]) for k, letter in letters]
        return np.atleast_2d(term.evaluate(self._x, constants) * self._scales)

    def _basis(self, total: _Sum) -> list[NDArray[np.float64]]:
        rows = [self._evaluate(term, values[None])[0] for term, values in total.parts()]
        return rows + [self._scales] * total.has_intercept

    def _extensions(self, total: _Sum, terms: Iterable[Term] = ()) -> list[_Sum]:
        """The sum with each further term at its best grid point, the likeliest first."""
        rows = [row / np.abs(row).max() for row in self._basis(total)]
        basis = np.linalg.qr(np.reshape(rows, (-1, len(self._x))).T)[0]
        residuals, found = self._target - basis @ (basis.T @ self._target), []
        for term in terms or self._dictionary:
            points, atoms = self._dictionary[term]
            if len(points) and (term.letters or term not in total.terms):
                products = atoms @ np.column_stack([residuals, basis])
                independent = 1 + 1e-10 - np.square(products[:, 1:]).sum(axis=1)
                gains = np.square(products[:, 0]) / independent
                loss = (residuals @ residuals - gains.max()) / len(self._x)
                values = np.append(total.values, points[gains.argmax()])
                found.append(_Sum((*total.terms, term), total.has_intercept, values, loss))
        return sorted((each for each in found if self._has_room(each)), key=self._nats)

    def _exchanges(self, total: _Sum) -> Iterator[_Sum]:
        """The sum with another term in place of one, which may have been chosen too soon."""
        parts = list(total.parts())
        usual = [term for term in self._dictionary if term.nats <= _USUAL_NATS]
        for k in range(len(parts)):
            terms, values = zip(*parts[:k], *parts[k + 1 :], strict=True)
            rest = _Sum(terms, True, np.concatenate(values))
            yield from self._extensions(rest)[: _EXTENSIONS // 2 * (k < len(parts) - 1)]
            yield from self._extensions(rest, dict.fromkeys([*usual, *terms]))

    def _has_room(self, total: _Sum) -> bool:
        nodes = sum(size(term.formula) + 1 for term in total.terms) + 2 * total.has_intercept - 1
        return nodes <= self._max_size and total.constants <= max(len(self._places) - 2, 2)

    def _fit(self, sums: Iterable[_Sum]) -> None:
        """Fit all a little and the likeliest to the end, and record the best of each form."""
        fitted = sorted((self._descend(each, _FIRST_STEPS) for each in sums), key=self._nats)
        fitted[:_FINISHED] = (self._descend(each, _LAST_STEPS) for each in fitted[:_FINISHED])
        for each in fitted:
            if each.loss < (self._found[each.key].loss if each.key in self._found else math.inf):
                self._found[each.key] = each

    def _descend(self, total: _Sum, steps: int) -> _Sum:
        values, linear = levenberg_marquardt(
            lambda values: self._project(total._replace(values=values))[0],
            total.values,
            steps,
            tolerance=0.02,
            damping=1e-3,
        )
        total = total._replace(values=values, loss=linear.loss)
        is_traced = all(self._is_traced(*part) for part in total.parts())
        if not is_traced or has_spike(self._x, linear.predictions / self._scales):
            return total._replace(loss=math.inf)
        unseen = sum(not self._is_seen(*part) for part in total.parts())
        return total._replace(unseen=unseen)

    def _is_traced(self, term: Term, values: NDArray[np.float64]) -> bool:
        """Whether rows lie on both sides of a kink, and more than one within a peak."""
        if term.is_kink:
            kink = self._grids[term.letters[0]].constant(values[0])
            return bool(self._places[1] < kink < self._places[-2])
        if not term.is_peak:
            return True
        sizes = np.abs(self._evaluate(term, values[None])[0] / self._scales)
        return len(np.unique(self._x[sizes > _FOOT * sizes.max()])) > 1

    def _is_seen(self, term: Term, values: NDArray[np.float64]) -> bool:
        if not all(self._grids[k].covers(v) for k, v in zip(term.letters, values, strict=True)):
            return False
        if not term.is_peak:
            return True
        curve = self._evaluate(term, values[None])[0] / self._scales
        ends, flank = curve[[self._x.argmin(), self._x.argmax()]], _FLANK * np.ptp(curve)
        return bool(curve.max() > ends.max() + flank or curve.min() < ends.min() - flank)

    def _project(self, total: _Sum) -> tuple[Linearization, NDArray[np.float64]]:
        """Solve for the amplitudes. Return them with Kaufman's Jacobian of what remains."""
        basis, changes, owners = [], [self._target[None]], []
        for number, (term, values) in enumerate(total.parts()):
            rows = self._evaluate(term, values + _STEP * np.eye(len(values) + 1, len(values), -1))
            basis.append(rows[0])
            changes.append((rows[1:] - rows[0]) / _STEP)
            owners += [number] * len(values)
        design = np.array(basis + [self._scales] * total.has_intercept)
        wanted, largest = np.concatenate(changes), np.abs(design).max(axis=1, keepdims=True)
        if not (np.isfinite(wanted).all() and largest.min() > 1e-150 and largest.max() < 1e150):
            empty = np.empty(0)
            return Linearization(math.inf, math.inf, empty, empty, empty, self._x), empty
        design /= largest
        solved = np.linalg.lstsq(design.T, wanted.T, rcond=1e-11)[0]
        left, amplitudes = wanted - solved.T @ design, solved[:, 0] / largest[:, 0]
        residuals, jacobian = left[0], left[1:] * amplitudes[owners, None]
        norms = np.sqrt(np.square(jacobian).sum(axis=1)).clip(1e-150)
        jacobian /= norms[:, None]
        loss = float(residuals @ residuals) / len(residuals)
        equations = jacobian @ jacobian.T, jacobian @ residuals, norms
        return Linearization(loss, loss, *equations, self._target - residuals), amplitudes

    def _formula(self, total: _Sum) -> Formula:
        amplitudes, written = self._project(total)[1].tolist(), []
        for (term, values), amplitude in zip(total.parts(), amplitudes, strict=False):
            pairs = zip(term.letters, values, strict=True)
            constants = [float(self._grids[letter].constant(value)) for letter, value in pairs]
            written.append(term.written((Column(self._column),), amplitude, constants))
        written += [(amplitudes[-1],)] * total.has_intercept
        return tidy(("+",) * (len(written) - 1) + tuple(itertools.chain.from_iterable(written)))
