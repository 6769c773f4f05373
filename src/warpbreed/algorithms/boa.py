"""The Bayesian optimization algorithm (Pelikan, Goldberg and Cantú-Paz, 1999).

The network is scored by BIC. As in Očenášek and Schwarz (2000), each generation puts the bits in a
random order, and a bit's parents come before it. So all bits choose their parents at once.
"""

import math
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from warpbreed.algorithms.base import Members, Method, Resident, Scores, Strategy, Task
from warpbreed.algorithms.common.array_rng import Lots
from warpbreed.algorithms.local_search.base import improver
from warpbreed.devices.base import Array
from warpbreed.devices.random import SAMPLING, Stream, chance, draw
from warpbreed.devices.time_slicing import sliced
from warpbreed.errors import InputError, whole_number
from warpbreed.spaces.variables import LOG
from warpbreed.storage.state import State

_MOST_BITS, _MOST_PARENTS = 5000, 10
_USUAL_PER_BIT, _LARGEST_USUAL, _USUAL_PER_BIT_IF_DEAR = 120, 1 << 15, 8
_PRIOR = 0.5  # is added to each count, so that no value dies out
_WORD = 64


@dataclass(frozen=True, repr=False)
class BOA(Method):
    """The Bayesian optimization algorithm, for bits that only help in groups.

    It learns which bits depend on which from the better half of the population, and replaces the
    worse half with samples.

    Parameters
    ----------
    population : int, optional
        By default 120 for each bit, up to 32,768, or fewer to suit the budget.
    max_parents : int
        The most bits that one may depend on. It can learn groups of one more than this.
    local_search : function, optional
        Improves each candidate, as for wb.GA.
    """

    _in_box: ClassVar[bool] = False

    population: int | None = None
    _: KW_ONLY
    max_parents: int = 6
    local_search: Any = None

    def _start(self, task: Task) -> Strategy:
        domain, bits = task.domain, task.domain.genes
        if not np.all((domain.kinds > LOG) & (domain.low == 0) & (domain.high == 1)) or (
            domain.permutations
        ):
            raise InputError(f"BOA needs wb.Bits as the space, not {domain!s:.80}. Use wb.GA().")
        if bits > _MOST_BITS:
            raise InputError(f"BOA takes up to {_MOST_BITS:,} bits. For more, use wb.CompactGA().")
        parents = whole_number("max_parents", self.max_parents, 0, _MOST_PARENTS)
        usual = bits * (_USUAL_PER_BIT if task.crowd else _USUAL_PER_BIT_IF_DEAR)
        each = bits * (3 * domain.dtype.itemsize + (1 + 2**parents) // 16 + 1)
        population = task.with_crowd(_USUAL_PER_BIT).population(
            self.population, min(usual, _LARGEST_USUAL), 4, each
        )
        task.require_room(population, each, 8 * bits * (bits + 2**parents))
        return Bayesian(task, population, parents, self.local_search)


class Network(NamedTuple):
    """A case is a set of values of a bit's parents. Each selected member is a bit of a word."""

    order: Array  # of the bits; the other arrays have a row for each place in it
    ones: Array  # (place, word): the members that have a 1
    cases: Array  # (place, case, word): the members that each case holds
    parents: Array  # (place, parent): their bits
    counts: Array  # of parents
    gains: Array  # (place, earlier place): what that would add to the score as one more parent
    chances: Array  # (place, case): of a 1
    selected: int


class Bayesian(Resident):
    def __init__(self, task: Task, population: int, parents: int, local_search: Any) -> None:
        device, bits, selected = task.device, task.domain.genes, -(-population // 2)
        self._task, self.population, self.generation = task, population, 0
        words, self._lots = -(-selected // _WORD), Lots(device, task.seed)
        self._members = Members(
            device.zeros((population, bits), task.domain.dtype),
            device.empty(population, np.float64),
        )
        self._samples = device.zeros((population, bits), task.domain.dtype)
        self._children = self._samples[: population - selected]
        self._ranking = device.zeros(population, np.int64)
        self.network = network = Network(
            device.upload(np.arange(bits, dtype=np.int64)),
            device.empty((bits, words), np.int64),
            device.empty((bits, 2**parents, words), np.int64),
            device.zeros((bits, parents), np.int64),
            device.zeros(bits, np.int64),
            device.empty((bits, bits), np.float64),
            device.upload(np.full((bits, 2**parents), 0.5)),
            selected,
        )
        self._pack = device.bind(_pack, self._members.genomes, self._ranking, network, work=100)
        self._score = device.bind(_score_parent, network, work=4 * words)
        self._adopt = device.bind(_adopt, network, work=bits + 8 * words)
        self._estimate = device.bind(_estimate, network, work=2 * words)
        self._sample = device.bind(_sample, self._samples, network, task.seed, work=8 * bits)
        self._in_slices = [sliced(device, task.clock, 1) for _ in range(parents)]
        self._improve = improver(task, local_search, population)

    @property
    def next_evaluations(self) -> int:
        return len(self._children) if self.generation else self.population

    def ask(self) -> Array:
        rows = self._children if self.generation else self._samples
        if self.generation:
            self._learn()
        self._sample(range(len(rows)), self.generation)
        if not self.generation:
            self._task.place_starts(rows)
        self._improve(rows, rows, self.generation)
        return rows

    def _learn(self) -> None:
        network, bits, xp = self.network, len(self.network.order), self._task.device.xp
        self._ranking[:] = xp.argsort(self._members.losses, kind="stable")
        network.order[:] = xp.argsort(self._lots.uniform(bits), kind="stable")
        self._pack(range(network.ones.size))
        for count, in_slices in enumerate(self._in_slices):
            in_slices(self._score, bits * bits, count)
            if not self._task.clock.has_run_out:
                self._adopt(range(bits), count)
        self._estimate(range(network.chances.size))

    def tell(self, scores: Scores) -> None:
        worst = self._ranking[self.network.selected :] if self.generation else slice(None)
        self._members.genomes[worst] = self._samples[: len(scores.losses)]
        self._members.losses[worst] = scores.losses
        self.generation += 1

    def members(self) -> Members:
        return self._members

    residents = members

    def keep(self, state: State) -> None:
        device = self._task.device
        self.generation = state.count("generation", self.generation, 1)
        state.array("genomes", device, self._members.genomes, self._task.domain.holds)
        state.array("losses", device, self._members.losses)
        self._lots.keep(state)


def _ones_in(word: Any) -> Any:
    """LLVM turns this into one instruction."""
    bits = np.uint64(word)
    bits -= bits >> np.uint64(1) & np.uint64(0x5555555555555555)
    pairs = np.uint64(0x3333333333333333)
    bits = (bits & pairs) + (bits >> np.uint64(2) & pairs)
    bits = (bits + (bits >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return np.int64(bits * np.uint64(0x0101010101010101) >> np.uint64(56))


def _pack(item: int, genomes: Any, ranking: Any, network: Network) -> None:
    word, place = divmod(item, len(network.order))
    ones = members = 0
    for bit in range(min(_WORD, network.selected - _WORD * word)):
        ones |= int(genomes[ranking[_WORD * word + bit], network.order[place]] != 0) << bit
        members |= 1 << bit
    network.ones[place, word], network.cases[place, 0, word] = ones, members
    if word == 0:
        network.counts[place] = 0


def _likelihood(members: int, ones: int) -> float:
    if ones == 0 or ones == members:
        return 0.0
    return ones * math.log(ones / members) + (members - ones) * math.log(1 - ones / members)


def _score_parent(item: int, network: Network, count: int) -> None:
    place, earlier = divmod(item, len(network.order))
    if earlier >= place or network.counts[place] != count:
        return
    own, other, gain = network.ones[place], network.ones[earlier], 0.0
    for case in range(1 << count):
        held, members, ones, split, both = network.cases[place, case], 0, 0, 0, 0
        for word in range(len(own)):
            members += _ones_in(held[word])
            ones += _ones_in(held[word] & own[word])
            split += _ones_in(held[word] & other[word])
            both += _ones_in(held[word] & own[word] & other[word])
        gain += _likelihood(split, both) + _likelihood(members - split, ones - both)
        gain -= _likelihood(members, ones)
    network.gains[place, earlier] = gain - (1 << count) * math.log(network.selected) / 2


def _adopt(place: int, network: Network, count: int) -> None:
    best, most = -1, 0.0
    for earlier in range(place if network.counts[place] == count else 0):
        if network.gains[place, earlier] > most:
            best, most = earlier, network.gains[place, earlier]
    if best < 0:
        return
    network.parents[place, count], network.counts[place] = network.order[best], count + 1
    cases, ones = network.cases[place], network.ones[best]
    for case in range(1 << count):
        for word in range(len(ones)):
            cases[case + (1 << count), word] = cases[case, word] & ones[word]
            cases[case, word] &= ~ones[word]


def _estimate(item: int, network: Network) -> None:
    place, case = divmod(item, network.chances.shape[1])
    if case < 1 << network.counts[place]:
        held, members, ones = network.cases[place, case], 0, 0
        for word in range(len(held)):
            members += _ones_in(held[word])
            ones += _ones_in(held[word] & network.ones[place, word])
        network.chances[place, case] = (ones + _PRIOR) / (members + 2 * _PRIOR)


def _sample(row: int, genomes: Any, network: Network, seed: int, generation: int) -> None:
    genome, stream, words = genomes[row], Stream(seed, 0, generation, row), (0, 0, 0, 0)
    for place in range(len(genome)):
        case = 0
        for parent in range(network.counts[place]):
            case |= int(genome[network.parents[place, parent]] != 0) << parent
        words = words if place % 4 else draw(stream, SAMPLING, place // 4)
        genome[network.order[place]] = chance(words[place % 4], network.chances[place, case])
