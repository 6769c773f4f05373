"""The textbook curves of one variable, each with its prior cost and a grid of starting values.

A constant's letter says what kind it is, and so which values are tried for it. `A` is always a
factor of the whole term, and is solved for.
"""

import functools
import itertools
import math
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpbreed.expressions.formula import Formula, columns_of, evaluate_columns, substitute_columns
from warpbreed.expressions.parsing import parse_formula
from warpbreed.symbolic.public_options import DEFAULT_OPERATORS

# The nats are minus the logarithm of how often science meets each. Their chances add up to about 1.
_TERMS = {
    # Powers and logarithms
    "A*x": 1.5,
    "A*x**2": 2.5,
    "A*x**3": 5.0,
    "A*sqrt(x)": 3.5,
    "A/x": 3.5,
    "A/x**2": 5.0,
    "A*x**p": 2.5,
    "A*log(x)": 3.5,
    "A*x*log(x)": 6.5,
    "A*log(1 + x/k)": 5.5,
    "A*(x + c)**p": 5.5,
    "A*(1 - x/u)**p": 5.5,
    "A/(x + c)": 4.0,
    "A/(u - x)": 6.0,
    "A*x/(u - x)": 6.0,
    "A*sqrt(1 + (x/k)**2)": 6.0,
    "A/sqrt(1 + (x/k)**2)": 5.5,
    "A*x/sqrt(1 + (x/k)**2)": 6.0,
    "A*(1 + (x/k)**2)**p": 6.5,
    "A*(1 - (x/u)**2)**p": 6.5,
    # Growth and decay
    "A*exp(r*x)": 2.0,
    "A*(1 - exp(-d*x))": 3.0,
    "A*(exp(d*x) - 1)": 5.0,
    "A*exp(e/x)": 4.0,  # Arrhenius
    "A*exp(e/(x + c))": 5.0,  # Antoine, Vogel-Fulcher-Tammann
    "A*x**p*exp(e/x)": 6.5,
    "A*exp(-(x/k)**2)": 5.0,
    "A*exp(-(x/k)**h)": 4.5,  # Kohlrausch
    "A*exp(r*x)/(x + c)": 7.0,
    # Saturation and S-curves
    "A*x/(k + x)": 2.5,  # Michaelis-Menten, Langmuir
    "A*x*exp(r*x)": 4.5,  # Ricker
    "A/(1 + (x/k)**h)": 3.5,  # Hill
    "A/(1 + (k/x)**h)": 3.5,
    "A*x/(1 + (x/k)**h)": 6.5,
    "A/(1 + exp(-r*(x - m)))": 3.0,  # logistic
    "A*exp(-exp(-r*(x - m)))": 4.5,  # Gompertz
    "A/(1 + exp(-r*(x - m)))**h": 6.5,  # Richards
    "A*(1 - exp(-(x/k)**h))": 4.5,  # Weibull, Avrami
    "A*(1 - exp(-d*x))**h": 5.5,  # Chapman-Richards, von Bertalanffy
    "A*(1 - exp(-d*x))/(1 + exp(-d*x))": 6.0,  # the hyperbolic tangent
    "A*(1 - exp(-d*x))/x": 6.5,
    "A*log(1 + exp(r*(x - m)))": 7.0,
    # Waves
    "A*sin(o*x)": 3.5,
    "A*cos(o*x)": 3.5,
    "A*sin(o*x + z)": 3.5,
    "A*exp(-g*x)*cos(o*x + z)": 4.5,
    # Kinks
    "A*min(x, m)": 4.5,
    "A*max(x - m, 0)": 4.5,
    "A*abs(x - m)": 6.0,
}
_PEAKS = {
    "A*exp(-((x - m)/w)**2)": 3.0,  # Gauss
    "A/(1 + ((x - m)/w)**2)": 3.5,  # Lorentz
    "A*(x + c)/(1 + ((x - m)/w)**2)": 6.0,  # Fano; with an intercept, a ratio of two quadratics
    "A*exp(-(log(x/k)/h)**2)": 5.0,  # log-normal
    "A*exp(r*(x - m))/(1 + exp(r*(x - m)))**2": 6.5,
    "A*x**p*exp(-d*x)": 5.0,  # gamma
    "A*x**p*exp(-(x/k)**2)": 6.0,  # Maxwell, Rayleigh
    "A*(exp(-d*x) - exp(-f*x))": 4.5,  # Bateman
    "A*x/(k + x + x**2/q)": 5.0,  # Haldane
    "A*x**p/(exp(x/k) - 1)": 7.0,  # Planck
    "A*x**p/(exp(k/x) - 1)": 7.0,
    "A/sqrt((1 - (x/k)**2)**2 + (x/q)**2)": 6.0,  # a driven oscillator
    "A*(1 - exp(-r*(x - m)))**2": 6.5,  # Morse
}
_LETTERS = ["x", "A", *"cdefghkmopqruwz"]
_POLYNOMIAL = {"A*x": 1, "A*x**2": 2, "A*x**3": 3}
_WITH_BASELINE = {"A*log(x)", "A/x", "A*exp(r*x)", "A/(1 + (x/k)**h)", "A/(1 + (k/x)**h)"}
_KINKS = ("min", "max", "abs")
_MARGIN = 0.5  # of a grid of logarithms
_MAX_PERIODS, _MAX_PLACES = 100, 24


class Grid(NamedTuple):
    """The values to try for one kind of constant."""

    values: NDArray[np.float64]  # in units of `unit`
    unit: float | None  # None for a positive constant, which is fitted as its logarithm
    is_open: bool = True  # whether values beyond these are as plausible

    def covers(self, value: float) -> bool:
        """Whether a value is of a size that the rows could show."""
        if self.unit is None:
            return bool(self.values[0] - _MARGIN < value < self.values[-1] + _MARGIN)
        return bool(self.is_open or self.values.min() <= value <= self.values.max())

    def constant(self, value: Any) -> Any:
        return np.exp(value) if self.unit is None else value * self.unit


class Term(NamedTuple):
    """A textbook curve. In its formula, the columns stand for the letters."""

    text: str
    formula: Formula
    nats: float
    letters: tuple[str, ...]  # of the constants other than A
    is_peak: bool  # or a well

    @property
    def degree(self) -> int:
        """That of a term of a polynomial, or else 0."""
        return _POLYNOMIAL.get(self.text, 0)

    @property
    def has_baseline(self) -> bool:
        """Whether it is as usual with an intercept as without one."""
        is_local = self.is_peak or self.is_kink or bool({"m", "o"} & set(self.letters))
        return is_local or self.degree > 0 or self.text in _WITH_BASELINE

    @property
    def is_kink(self) -> bool:
        return any(node in _KINKS for node in self.formula)

    def evaluate(self, x: NDArray[np.float64], constants: list[Any]) -> NDArray[np.float64]:
        given = {"x": x, "A": 1.0} | dict(zip(self.letters, constants, strict=True))
        return evaluate_columns(self.formula, lambda number: given[_LETTERS[number]])

    def written(self, x: Formula, amplitude: float, constants: list[float]) -> Formula:
        given = {"A": amplitude} | dict(zip(self.letters, constants, strict=True))
        if "z" in given:  # the smallest phase, with a positive amplitude
            given["z"] = math.remainder(given["z"] + math.pi * (amplitude < 0), 2 * math.pi)
            given["A"] = abs(amplitude)
        parts = [x, *((float(given.get(letter, 0.0)),) for letter in _LETTERS[1:])]
        return substitute_columns(self.formula, parts)


@functools.cache
def _parsed(text: str, nats: float) -> Term:
    formula = parse_formula("A term", text, _LETTERS)
    letters = tuple(_LETTERS[k] for k in columns_of(formula)[2:])
    return Term(text, formula, nats, letters, text in _PEAKS)


def terms_for(operators: Collection[str], table: Mapping[str, float] | None = None) -> list[Term]:
    """The textbook curves, or those of another table like theirs, that the operators allow."""
    terms = itertools.starmap(_parsed, (table or _TERMS | _PEAKS).items())
    return [term for term in terms if expressible(term.formula, operators)]


def expressible(formula: Formula, operators: Collection[str]) -> bool:
    """Whether a textbook form may be printed with these operators."""
    known = {*operators, "+", "-", "*", "neg"}
    known |= {"square"} if "pow" in known else set()
    known |= {"pow"} if known >= {"square", "exp", "log"} else set()
    known |= set(_KINKS) if known >= set(DEFAULT_OPERATORS) else set()  # as sqrt(u**2) is |u|
    return known >= {node for node in formula if isinstance(node, str)}


def grids_for(x: NDArray[np.float64]) -> dict[str, Grid]:
    """For each letter, values that suit a column with at least three different values."""
    places = np.unique(x)
    low, high, span = places[0], places[-1], places[-1] - places[0]
    sizes = np.abs(places[places != 0])
    step = max(float(np.median(np.diff(places))), span / (2 * _MAX_PERIODS))
    nearest = max(float(np.diff(places)[[0, -1]].min()), span * 1e-6)

    def positive(first: float, last: float, count: int) -> Grid:
        return Grid(np.linspace(math.log(first), math.log(last), count), None)

    def signed(first: float, last: float, count: int, unit: float) -> Grid:
        return Grid(np.outer([-1, 1], np.geomspace(first, last, count)).ravel(), unit)

    scale = positive(sizes.min() / 2, 4 * sizes.max(), 12)
    rate = positive(0.2 / span, 2 / nearest, 12)
    gaps = np.geomspace(min(nearest / span, 0.02), 20, 10)
    centres = np.quantile(places, np.linspace(0, 1, min(len(places), _MAX_PLACES) + 2)[1:-1])
    return {
        "c": Grid(gaps - low / span, span),  # a shift that keeps x positive
        "u": Grid(gaps + high / span, span),  # a limit above the data
        "k": scale,
        "q": Grid(scale.values + 0.3, None),
        "d": rate,
        "f": Grid(rate.values + 0.3, None),
        "r": signed(0.3, 2 * span / nearest, 10, 1 / span),
        "g": Grid(np.array([1.0, 4.0, 12.0]), 1 / span),  # the damping of a wave
        "e": signed(0.03, 100, 8, sizes.max()),
        "m": Grid(centres / span, span),
        "w": positive(step, span, 7),
        "p": Grid(np.array([-13, -7, -4, -1.7, -0.7, -0.3, 0.3, 0.7, 1.4, 2.5, 4, 7]), 1.0, False),
        "h": positive(0.4, 8, 5),
        "o": Grid(np.arange(3, math.pi * span / step, 1.5), 1 / span),  # up to Nyquist's limit
        "z": Grid(np.arange(4) * math.pi / 4, 1.0),
    }
