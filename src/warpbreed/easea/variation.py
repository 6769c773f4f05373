"""Makes children: with the program's own operators, with tree GP, or with CMA-ES."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpbreed.algorithms.base import Members
from warpbreed.algorithms.common.breeding import FRESH
from warpbreed.algorithms.gaussian.cmaes import CMAES
from warpbreed.algorithms.genetic.easea_replacement import EaseaReplacement
from warpbreed.devices.random import BREEDING, Stream, bernoulli, draw, randbelow
from warpbreed.easea.parsing.ez_file import EzFile
from warpbreed.easea.parsing.opcodes import CONSTANT
from warpbreed.easea.process import Command, ProgramProcess
from warpbreed.easea.settings import EaseaSettings, TreeDepths
from warpbreed.engine.stopping import Limits
from warpbreed.errors import warn
from warpbreed.fitness.base import EvaluatedBatch
from warpbreed.optimize.state import OptimizationSpec, OptimizationState
from warpbreed.spaces.constants import Constants
from warpbreed.spaces.domain import Domain
from warpbreed.spaces.trees.initialization import TreeParams, grow
from warpbreed.spaces.trees.nodes import arity_of, length_of
from warpbreed.spaces.trees.variation import cross, mutate
from warpbreed.spaces.variables import Reals
from warpbreed.storage.state import State

MOTHER, FATHER, MUTATES = range(3)
_MAX_NODES = 511
_INITIAL_MEAN, _INITIAL_SIGMA, _BOUND = 0.5, 0.3, 1e9  # CMA-ES has no bounds in EASEA


class Breeder:
    """Selects parents, and has the program's own operators make the children."""

    def __init__(self, process: ProgramProcess, replacement: EaseaReplacement) -> None:
        self._process, self._replacement = process, replacement

    def breed(self, losses: NDArray[np.float64], count: int) -> None:
        """Make `count` children, given the parents' `losses`. With no parents, initialise them."""
        self._process.call(Command.BREED, count, False, self._births(losses, count))

    def tell(self, losses: NDArray[np.float64]) -> None:
        """Receive the children's losses."""

    def serialize(self, state: State) -> None:
        """Nothing to save: the search serializes the replacement, with its generator."""

    def _births(self, losses: NDArray[np.float64], count: int) -> NDArray[np.int32]:
        births, control = np.full((count, 4), FRESH, np.int32), self._process.control
        births[:, MUTATES] = False
        if len(losses):
            pairs, rng = np.empty((count, 2), np.int32), self._replacement.rng
            self._replacement.mate(control.generation, Members(None, losses), pairs)
            births[:, MOTHER] = pairs[:, 0]
            births[:, FATHER] = np.where(rng.uniform(count) < control.crossover, pairs[:, 1], FRESH)
            births[:, MUTATES] = rng.uniform(count) < control.mutation
        return births


class BuiltinCalls(NamedTuple):
    """Flags for the built-in GP functions that the program's crossover and mutator call."""

    crosses: bool
    mutates: bool
    regrows: bool


class TreeBreeder(Breeder):
    """Breeds GP trees here. EASEA's built-in functions then install them in the children."""

    def __init__(
        self,
        process: ProgramProcess,
        replacement: EaseaReplacement,
        program: EzFile,
        depths: TreeDepths,
    ) -> None:
        super().__init__(process, replacement)
        self._depths, self._nodes = depths, min(2**depths.limit - 1, _MAX_NODES)
        arities = np.array([each.arity for each in program.opcodes if each.arity], np.int32)
        leaves = [each.name for each in program.opcodes if not each.arity]
        constants = Constants((CONSTANT in leaves) / len(leaves), 1e-6, 1 - 1e-6)
        functions, max_depth = np.arange(len(arities), dtype=np.int32), depths.max_initial - 1
        columns = len(leaves) - (CONSTANT in leaves)
        self._rules = TreeParams(arities, functions, columns, max_depth, -1, -1, constants)

        def calls(section: str, name: str) -> bool:
            return any(program.section(each).mentions(name) for each in (section, "functions"))

        crosses, mutates = calls("crossover", "simpleCrossOver"), calls("mutator", "simple_mutator")
        regrows = program.section("mutator").mentions("ramped_hh")
        self._builtins = BuiltinCalls(crosses, mutates, regrows)

    def breed(self, losses: NDArray[np.float64], count: int) -> None:
        process, rng, births = self._process, self._replacement.rng, self._births(losses, count)
        rows = process.call(Command.ROWS, self._nodes).data
        parents = rows.view(np.int32).reshape(-1, self._nodes)
        children, crossed = (np.zeros((count, self._nodes), np.int32) for _ in range(2))
        rng.device.launch(
            _breed_tree, range(count), parents, births, crossed, children, self._rules,
            self._depths, self._builtins, rng.seed, process.control.generation,
        )  # fmt: skip
        process.call(Command.BREED, count, False, births, children)


def _breed_tree(
    item: int, parents: Any, births: Any, crossed: Any, children: Any, rules: TreeParams,
    depths: TreeDepths, builtins: BuiltinCalls, seed: int, generation: int,
) -> None:  # fmt: skip
    stream, child, birth = Stream(seed, 0, generation, item), children[item], births[item]
    if birth[MOTHER] == FRESH or (birth[MUTATES] and builtins.regrows):
        words = draw(stream, BREEDING, 0)
        span = depths.max_initial - depths.min_initial + 1
        levels = depths.min_initial + randbelow(words[0], span)
        grow(child, 0, len(child), levels - 1, bernoulli(words[1], 0.5), rules, stream)
        return
    # As in Koza (1992), a child that would be too deep is replaced by its parent.
    tree = parents[birth[MOTHER]]
    if birth[FATHER] != FRESH and builtins.crosses:
        cross(tree, parents[birth[FATHER]], crossed[item], rules, stream)
        if _fits_depth(crossed[item], depths.limit):
            tree = crossed[item]
    if birth[MUTATES] and builtins.mutates:
        mutate(tree, child, rules, stream)
        if _fits_depth(child, depths.limit):
            return
    for pos in range(length_of(tree[0])):
        child[pos] = tree[pos]


def _fits_depth(tree: Any, max_depth: int) -> bool:
    level, pending = 1, 0  # two bits per level: the unread arguments of its operator
    for pos in range(length_of(tree[0])):
        if level > max_depth:
            return False
        if arity_of(tree[pos]):
            pending, level = pending << 2 | arity_of(tree[pos]), level + 1
        else:
            while pending & 3 == 1:
                pending, level = pending >> 2, level - 1
            pending -= 1
    return True


class CmaesBreeder(Breeder):
    """Samples children with CMA-ES. Generation 0 comes from its initial distribution."""

    def __init__(
        self,
        process: ProgramProcess,
        replacement: EaseaReplacement,
        settings: EaseaSettings,
        size: int,
    ) -> None:
        super().__init__(process, replacement)
        domain, rng = Domain(Reals(-_BOUND, _BOUND, size)), replacement.rng
        cmaes = CMAES(settings.offspring, sigma=_INITIAL_SIGMA / (2 * _BOUND), restarts=False)
        x0 = domain.x0_rows(np.full(size, _INITIAL_MEAN))
        spec = OptimizationSpec(domain, cmaes, 1.0, x0, rng.seed, Limits())
        self._optimization = OptimizationState(rng.device, spec, 1, 0, warn)
        self._size, self._has_asked = size, False

    def breed(self, losses: NDArray[np.float64], count: int) -> None:
        self._has_asked = len(losses) > 0
        if self._has_asked:
            points = self._optimization.ask()
        else:
            rng = self._replacement.rng.generator()
            points = rng.normal(_INITIAL_MEAN, _INITIAL_SIGMA, (count, self._size))
        self._process.call(Command.BREED, count, True, self._births(losses[:0], count), points)

    def tell(self, losses: NDArray[np.float64]) -> None:
        if self._has_asked:
            outputs = np.column_stack([losses, np.zeros(len(losses))])
            statuses = np.zeros(len(losses), np.int32)
            self._optimization.tell(EvaluatedBatch(outputs, statuses, len(losses)))
            self._optimization.tracker.read()

    def serialize(self, state: State) -> None:
        if state.value("has begun", self._optimization.can_resume):
            self._optimization.serialize(state)
