"""Where children come from: the program's own operators, our GP, or our CMA-ES."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpbreed.algorithms.base import Members
from warpbreed.algorithms.gaussian.cmaes import CMAES
from warpbreed.algorithms.genetic.easea_replacement import EaseaReplacement
from warpbreed.algorithms.genetic.generation import FRESH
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
_MOST_NODES = 511
_FIRST_MEAN, _FIRST_SIGMA, _REACH = 0.5, 0.3, 1e9  # CMA-ES has no bounds in EASEA


class Breeder:
    """The program's operators do all the work."""

    def __init__(self, process: ProgramProcess, model: EaseaReplacement) -> None:
        self._process, self._model = process, model

    def breed(self, losses: NDArray[np.float64], count: int) -> None:
        """`losses` are the parents'. Without parents, the children are new."""
        self._process.call(Command.BREED, count, False, self._births(losses, count))

    def tell(self, losses: NDArray[np.float64]) -> None:
        """The children's."""

    def serialize(self, state: State) -> None:
        """The model is kept apart."""

    def _births(self, losses: NDArray[np.float64], count: int) -> NDArray[np.int32]:
        births, control = np.full((count, 4), FRESH, np.int32), self._process.control
        births[:, MUTATES] = False
        if len(losses):
            pairs, lots = np.empty((count, 2), np.int32), self._model.rng
            self._model.mate(control.generation, Members(None, losses), pairs)
            births[:, MOTHER] = pairs[:, 0]
            births[:, FATHER] = np.where(
                lots.uniform(count) < control.crossover, pairs[:, 1], FRESH
            )
            births[:, MUTATES] = lots.uniform(count) < control.mutation
        return births


class BuiltinCalls(NamedTuple):
    """Which of EASEA's functions the program's crossover and mutator call."""

    crosses: bool
    mutates: bool
    regrows: bool


class TreeBreeder(Breeder):
    """Each child's tree is made here, and the built-in functions then put it in place."""

    def __init__(
        self, process: ProgramProcess, model: EaseaReplacement, program: EzFile, depths: TreeDepths
    ) -> None:
        super().__init__(process, model)
        self._depths, self._nodes = depths, min(2**depths.limit - 1, _MOST_NODES)
        arities = np.array([each.arity for each in program.opcodes if each.arity], np.int32)
        leaves = [each.name for each in program.opcodes if not each.arity]
        constants = Constants((CONSTANT in leaves) / len(leaves), 1e-6, 1 - 1e-6)
        menu, columns = np.arange(len(arities), dtype=np.int32), len(leaves) - (CONSTANT in leaves)
        self._rules = TreeParams(arities, menu, columns, depths.max_initial - 1, -1, -1, constants)

        def calls(section: str, name: str) -> bool:
            return any(program.section(each).mentions(name) for each in (section, "functions"))

        regrows = program.section("mutator").mentions("ramped_hh")
        self._builtins = BuiltinCalls(
            calls("crossover", "simpleCrossOver"), calls("mutator", "simple_mutator"), regrows
        )

    def breed(self, losses: NDArray[np.float64], count: int) -> None:
        process, lots, births = self._process, self._model.rng, self._births(losses, count)
        parents = (
            process.call(Command.ROWS, self._nodes).data.view(np.int32).reshape(-1, self._nodes)
        )
        children, crossed = (np.zeros((count, self._nodes), np.int32) for _ in range(2))
        lots.device.launch(
            _breed_tree, range(count), parents, births, crossed, children, self._rules,
            self._depths, self._builtins, lots.seed, process.control.generation,
        )  # fmt: skip
        process.call(Command.BREED, count, False, births, children)


def _breed_tree(
    item: int, parents: Any, births: Any, crossed: Any, children: Any, rules: TreeParams,
    depths: TreeDepths, builtins: BuiltinCalls, seed: int, generation: int,
) -> None:  # fmt: skip
    stream, child, birth = Stream(seed, 0, generation, item), children[item], births[item]
    if birth[MOTHER] == FRESH or (birth[MUTATES] and builtins.regrows):
        words = draw(stream, BREEDING, 0)
        levels = depths.min_initial + randbelow(
            words[0], depths.max_initial - depths.min_initial + 1
        )
        grow(child, 0, len(child), levels - 1, bernoulli(words[1], 0.5), rules, stream)
        return
    # As in Koza (1992), a tree that would be too deep gives way to its parent.
    tree = parents[birth[MOTHER]]
    if birth[FATHER] != FRESH and builtins.crosses:
        cross(tree, parents[birth[FATHER]], crossed[item], rules, stream)
        if _is_within(crossed[item], depths.limit):
            tree = crossed[item]
    if birth[MUTATES] and builtins.mutates:
        mutate(tree, child, rules, stream)
        if _is_within(child, depths.limit):
            return
    for at in range(length_of(tree[0])):
        child[at] = tree[at]


def _is_within(tree: Any, most_levels: int) -> bool:
    level, unread = 1, 0  # two bits a level: the arguments that the operator there still has
    for at in range(length_of(tree[0])):
        if level > most_levels:
            return False
        if arity_of(tree[at]):
            unread, level = unread << 2 | arity_of(tree[at]), level + 1
        else:
            while unread & 3 == 1:
                unread, level = unread >> 2, level - 1
            unread -= 1
    return True


class CmaesBreeder(Breeder):
    """The first generation is drawn like the second, but has the population's size."""

    def __init__(
        self,
        process: ProgramProcess,
        model: EaseaReplacement,
        settings: EaseaSettings,
        numbers: int,
    ) -> None:
        super().__init__(process, model)
        domain, lots = Domain(Reals(-_REACH, _REACH, numbers)), model.rng
        method = CMAES(settings.offspring, sigma=_FIRST_SIGMA / (2 * _REACH), restarts=False)
        spec = OptimizationSpec(
            domain, method, 1.0, domain.x0_rows(np.full(numbers, _FIRST_MEAN)), lots.seed, Limits()
        )
        self._optimization = OptimizationState(lots.device, spec, 1, 0, warn)
        self._numbers, self._has_asked = numbers, False

    def breed(self, losses: NDArray[np.float64], count: int) -> None:
        self._has_asked = len(losses) > 0
        if self._has_asked:
            points = self._optimization.ask()
        else:
            rng = self._model.rng.generator()
            points = rng.normal(_FIRST_MEAN, _FIRST_SIGMA, (count, self._numbers))
        self._process.call(Command.BREED, count, True, self._births(losses[:0], count), points)

    def tell(self, losses: NDArray[np.float64]) -> None:
        if self._has_asked:
            outputs = np.column_stack([losses, np.zeros(len(losses))])
            self._optimization.tell(
                EvaluatedBatch(outputs, np.zeros(len(losses), np.int32), len(losses))
            )
            self._optimization.tracker.read()

    def serialize(self, state: State) -> None:
        if state.value("has begun", self._optimization.can_resume):
            self._optimization.serialize(state)
