"""Probability vectors. Their methods are compiled, and work on the arrays of one run.

`vector` has a column for each gene, and `pair` has the two contestants' codes, the elite's first.
"""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from warpbreed.devices.random import (
    CROSSOVER,
    SAMPLING,
    Stream,
    bernoulli,
    draw,
    randbelow,
    uniform64,
)
from warpbreed.spaces.box import Box, decode_gene
from warpbreed.spaces.domain import Domain
from warpbreed.spaces.variables import CATEGORY, LOG

GROUP = 4  # genes that one draw serves
_WIDE = 0.8  # beyond this deviation, a uniform proposal is accepted more often than a normal one
_MAX_PROPOSALS = 40
_CONVERGED_VARIANCE, _MIN_VARIANCE = 1e-20, 1e-24


class ProbabilityVector(ABC):
    """The model that a compact algorithm samples and updates. A sampled gene is a `code`."""

    initial: NDArray[Any]
    code_type: np.dtype[Any]

    def __init__(self, domain: Domain, population: int) -> None:
        self.domain, self.population, self.box = domain, population, Box(domain)
        self.columns = -(-domain.genes // GROUP) * GROUP
        self._origins, self._widths = self.box.low.astype(float), self.box.high - self.box.low

    def value(self, code: Any, gene: int) -> Any:
        domain = self.domain
        point = self._origins[gene] + self._fraction(code, gene) * self._widths[gene]
        return decode_gene(point, domain.kinds[gene], domain.low[gene], domain.high[gene])

    def codes(self, rows: NDArray[Any]) -> NDArray[Any]:
        """Return the codes nearest to these rows of the domain. This method is not compiled."""
        offsets = self.box.encode(rows) - self._origins
        return self._codes((offsets / np.where(self._widths, self._widths, 1)).clip(0, 1))

    @abstractmethod
    def _fraction(self, code: Any, gene: int) -> float:
        """Return where a code lies in the gene's range, from 0 to 1."""

    @abstractmethod
    def _codes(self, fractions: NDArray[Any]) -> NDArray[Any]: ...

    @abstractmethod
    def sample(self, vector: Any, pair: Any, side: int, group: int, stream: Stream) -> None: ...

    @abstractmethod
    def learn(self, vector: Any, gene: int, winner: Any, loser: Any) -> bool:
        """Return whether the gene is still undecided."""


def bits_per_gene(domain: Domain, bits: int) -> NDArray[np.int64]:
    """The bits of each gene."""
    whole = np.ceil(np.log2(domain.high - domain.low + 1))
    widths = np.where(domain.kinds <= LOG, bits, whole) * (domain.high > domain.low)
    return widths.astype(np.int64)


class BernoulliVector(ProbabilityVector):
    """A probability for each bit (Harik, Lobo and Goldberg, 1999), kept exact in units of 1/2n."""

    def __init__(self, domain: Domain, population: int, bits: int, is_gray: bool) -> None:
        super().__init__(domain, population)
        widths = bits_per_gene(domain, bits)
        self._planes, self._is_gray = max(1, int(widths.max())), is_gray
        self._is_plain = bool(np.all((domain.kinds == CATEGORY) & (domain.high == 1)))
        self._halves = 0.5 * (domain.kinds > LOG)
        self._steps = np.maximum(2.0**widths - (domain.kinds <= LOG), 1)
        self.initial = np.zeros((self._planes, self.columns), np.int32)
        self.initial[:, : domain.genes] = population * (np.arange(self._planes)[:, None] < widths)
        self.code_type = np.min_scalar_type(-(1 << self._planes))

    def value(self, code: Any, gene: int) -> Any:
        return code if self._is_plain else ProbabilityVector.value(self, code, gene)

    def _fraction(self, code: Any, gene: int) -> float:
        number = int(code)
        if self._is_gray:
            for shift in (1, 2, 4, 8, 16, 32):
                number ^= number >> shift
        return (number + self._halves[gene]) / self._steps[gene]

    def _codes(self, fractions: NDArray[Any]) -> NDArray[Any]:
        numbers = np.rint(fractions * self._steps - self._halves).astype(np.int64)
        return numbers ^ numbers >> 1 if self._is_gray else numbers

    def sample(self, vector: Any, pair: Any, side: int, group: int, stream: Stream) -> None:
        for plane in range(self._planes):
            words = draw(stream._replace(individual=2 * plane + side), SAMPLING, group)
            for gene, word in enumerate(words, GROUP * group):
                bit = int(randbelow(word, 2 * self.population) < vector[plane, gene])
                pair[side, gene] = (int(pair[side, gene]) if plane else 0) | bit << plane

    def learn(self, vector: Any, gene: int, winner: Any, loser: Any) -> bool:
        is_undecided = False
        for plane in range(self._planes):
            direction = (int(winner) >> plane & 1) - (int(loser) >> plane & 1)
            # Unlike the paper, clip: an elite can pull a probability past 0 or 1.
            count = min(max(int(vector[plane, gene]) + 2 * direction, 0), 2 * self.population)
            vector[plane, gene] = count
            is_undecided |= (count > 0) & (count < 2 * self.population)
        return is_undecided


class GaussianVector(ProbabilityVector):
    """A mean and a variance for each gene, of a normal that is truncated at ±1.

    Mininno, Cupertino and Naso (2008) start at a variance of 100, which takes thousands of steps to
    shrink. Here it is 1.
    """

    code_type = np.dtype(np.float64)

    def __init__(self, domain: Domain, population: int) -> None:
        super().__init__(domain, population)
        self.initial = np.zeros((2, self.columns))
        self.initial[1, : domain.genes] = domain.high > domain.low

    def _fraction(self, code: Any, gene: int) -> float:
        return (code + 1) / 2

    def _codes(self, fractions: NDArray[Any]) -> NDArray[Any]:
        return 2 * fractions - 1

    def sample(self, vector: Any, pair: Any, side: int, group: int, stream: Stream) -> None:
        for gene in range(GROUP * group, GROUP * group + GROUP):
            pair[side, gene] = _truncated_normal(vector, gene, stream, side)

    def learn(self, vector: Any, gene: int, winner: Any, loser: Any) -> bool:
        old, variance = vector[0, gene], vector[1, gene]
        shift = (winner - loser) / self.population
        # The paper's update of the variance, taken about the old mean, so that nothing cancels.
        variance += ((winner - old) ** 2 - (loser - old) ** 2) / self.population - shift**2
        vector[0, gene] = min(max(old + shift, -1.0), 1.0)
        vector[1, gene] = min(max(variance, vector[1, gene] / 2, _MIN_VARIANCE), 100.0)
        return vector[1, gene] > _CONVERGED_VARIANCE


class DifferentialVector(GaussianVector):
    """Compact DE's vector (Mininno et al., 2011): rand/1/bin, with three samples and the elite."""

    def __init__(self, domain: Domain, population: int, weight: float, crossover: float) -> None:
        super().__init__(domain, population)
        self._weight, self._crossover = weight, crossover

    def sample(self, vector: Any, pair: Any, side: int, group: int, stream: Stream) -> None:
        forced = randbelow(draw(stream._replace(individual=1), CROSSOVER, 0)[0], self.domain.genes)
        for gene, word in enumerate(draw(stream, CROSSOVER, group), GROUP * group):
            code = pair[0, gene]
            if gene == forced or stream.generation == 0 or bernoulli(word, self._crossover):
                code = 0.0
                for which in range(3):
                    factor = 1.0 if which == 0 else self._weight * (3 - 2 * which)
                    code += factor * _truncated_normal(vector, gene, stream, which)
                # The paper wraps around, which throws away a gene that is best at its bound.
                code = min(max(code, -1.0), 1.0)
            pair[side, gene] = code


def _truncated_normal(vector: Any, gene: int, stream: Stream, which: int) -> float:
    mean, deviation = vector[0, gene], math.sqrt(vector[1, gene])
    for attempt in range(_MAX_PROPOSALS):
        a, b, c, d = draw(stream._replace(individual=4 * attempt + which), SAMPLING, gene)
        radius, turn = math.sqrt(-2.0 * math.log(uniform64(a, b))), uniform64(c, d)
        if deviation > _WIDE:
            if abs(2 * turn - 1 - mean) < deviation * radius:
                return 2 * turn - 1
        else:
            code = mean + deviation * radius * math.cos(2 * math.pi * turn)
            if abs(code) <= 1:
                return code
    return mean
