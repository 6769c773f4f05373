"""A generation of a formula search. One tribe evolves whole formulas, and one factors of laws."""

import math
from collections.abc import Callable, Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from warpbreed.devices.base import Device
from warpbreed.expressions.formula import Formula, decode, encode
from warpbreed.expressions.rewriting import in_operators, in_search_units, without_scaling
from warpbreed.expressions.serialization import kept_formulas
from warpbreed.spaces.trees.space import TreeSpace
from warpbreed.storage.state import State
from warpbreed.symbolic.constraints.search_space import Brief
from warpbreed.symbolic.constraints.structure import NO_RULES
from warpbreed.symbolic.data.dataset import Dataset
from warpbreed.symbolic.refine.refiner import Finisher
from warpbreed.symbolic.scoring.base import TreeProblem
from warpbreed.symbolic.scoring.constraint_check import ANY, Policed
from warpbreed.symbolic.scoring.irls import Reweighted
from warpbreed.symbolic.scoring.least_squares import FittedRegression
from warpbreed.symbolic.scoring.multi_device import shared_trees
from warpbreed.symbolic.scoring.power_laws import LogTable, PowerLaws
from warpbreed.symbolic.search.demes import Record, Temper, Tribe, kept_trees
from warpbreed.symbolic.search.hall_of_fame import Candidates
from warpbreed.symbolic.search.seeding import linear_starts, power_laws
from warpbreed.symbolic.search.sizing import FACTOR_NODES, FITTING_ROWS, Sizing

EXACT_FIT = "exact fit"
_FOR_FORMULAS = Temper((0.002, 0.03), 40)
_FOR_FACTORS = Temper((0.02, 0.15), 25)
_FACTORS_PASSED_ON = 3  # in a generation
_EMIGRANTS_NODE = 0.01  # as a share of the loss
_WORTH_FINISHING = 1e-7  # a loss so low that the formula may be exact
_GENERATIONS_AFTER_EXACT = 15  # at least, in which a simpler one may turn up


class FormulaSearch:
    def __init__(
        self,
        device: Device,
        space: TreeSpace,
        brief: Brief,
        data: Dataset,
        logs: LogTable | None,
        finisher: Finisher,
        sizing: Sizing,
        seed: int,
    ) -> None:
        self._space, self._data, self._logs, self._finisher = space, data, logs, finisher
        self._sizing, self._brief = sizing, brief
        self.candidates = Candidates(data, brief)
        self.next_evaluations, self._runs = sizing.population, sizing.formulas.runs
        problem = shared_trees(
            device, lambda on: _formula_problem(on, space, brief, data, sizing, seed)
        )
        if brief.rules or brief.template:
            rules = (brief.rules or NO_RULES).tables(space.instructions.operators)
            problem = Policed(device, space, problem, rules, sizing.formulas.batch)
        self._formulas = Tribe(
            device, space, problem, sizing.formulas, _FOR_FORMULAS, seed, brief.representation
        )
        self._factors: Tribe | None = None
        self._generation = self._restarts = 0
        self._records: dict[int, Record] = {}  # the latest of each niche
        self._to_finish, self._finished_loss = _WORTH_FINISHING, math.inf
        self._last_generation = 0  # set once a fit is exact
        if logs is not None and sizing.factors is not None:
            small = TreeSpace(space.operators, space.columns, min(space.genes, FACTOR_NODES))
            batch = sizing.factors.batch
            laws = shared_trees(device, lambda on: PowerLaws(on, small, logs, batch))
            if brief.rules:  # a factor may have any dimension
                rules = brief.rules.tables(small.operators)._replace(target=ANY)
                laws = Policed(device, small, laws, rules, sizing.factors.batch)
            self._factors = Tribe(
                device,
                small,
                laws,
                sizing.factors,
                _FOR_FACTORS,
                seed ^ 1 << 62,
                brief.representation,
            )
        self._factor_records: list[Formula] = []
        self._pass_on_laws([None])  # a law may have no factor
        if brief.template is None:
            self._send(linear_starts(data), self._runs - 1)
        genomes = brief.first_genomes()
        self._starters = self._trees([*genomes, *brief.first_laws()])
        for run in range(self._runs):
            self._formulas.welcome(run, self._starters)
        for genome in genomes:
            self.candidates.challenge_best(self._formula_of(genome))

    @property
    def ending(self) -> str | None:
        return EXACT_FIT if 0 < self._last_generation <= self._generation else None

    def start_from(self, formulas: Sequence[Formula]) -> None:
        """They are in the user's units, and also compete for the front as they are."""
        names = [operator.name for operator in self._space.operators]
        scaled = [in_search_units(formula, self._data.column_scales) for formula in formulas]
        for number, formula in enumerate(scaled):
            self.candidates.add(-1 - number, formula)
            self.candidates.challenge_best(formula)
        for run in range(0, self._runs, 2):  # the others look elsewhere
            self._send((without_scaling(in_operators(each, names)) for each in scaled), run)

    @property
    def loss(self) -> float:
        return min(self.candidates.best.loss, self._finished_loss) * self._data.constant_loss

    def keep(self, state: State) -> None:
        space, records = self._space, list(self._records.values())
        self._sizing.keep(state / "sizing")
        self._generation = state.count("generation", self._generation)
        self._restarts = state.count("restarts", self._restarts)
        self._last_generation = state.count("last generation", self._last_generation)
        self._to_finish = state.number("loss to finish", self._to_finish)
        self._finished_loss = state.number("finished loss", self._finished_loss)
        scores = np.array([record[:2] for record in records], np.float64).reshape(-1, 2)
        scores = state.host_array("record scores", scores, True, lambda s: np.isfinite(s).all())
        trees = kept_trees(state, "record trees", space, [record.tree for record in records])
        self._records = {
            int(niche): Record(int(niche), loss, tree)
            for (niche, loss), tree in zip(scores, trees, strict=False)
        }
        known = space.columns, self._brief.own
        self._factor_records = kept_formulas(state, "factors", self._factor_records, *known)
        self.candidates.keep(state / "candidates")
        self._formulas.keep(state / "formulas")
        if self._factors:
            self._factors.keep(state / "factors")

    def advance(self, in_time: Callable[[], bool]) -> int:
        """Return how many trees were scored."""
        done = self._formulas.advance(in_time)
        if self._factors and done == self._formulas.count:
            done += self._factors.advance(in_time)
        # Those of the generation before, while a GPU works on this one.
        self._pass_on_laws(self._factor_records)
        if self._factors:
            best = self._factors.review()[-_FACTORS_PASSED_ON:]
            self._factor_records = list(map(self._formula, best))
        for record in (records := self._formulas.review()):
            self._records[record.niche] = record
            self.candidates.add(record.niche, self._formula(record))
        if records and records[-1].loss <= min(each.loss for each in self._records.values()):
            self.candidates.challenge_best(self._formula(records[-1]))
        for run in self._formulas.restarting:
            # Every other new run builds on the best so far, and the rest look elsewhere.
            self._restarts += 1
            if self._restarts % 2 == 0:
                self._formulas.welcome(run, [each.tree for each in self._records.values()])
            self._formulas.welcome(run, self._starters)
        self._generation += 1
        self._look_for_exact_fit()
        return done

    def emigrants(self, choose: Callable[[NDArray[np.float64]], list[int]]) -> NDArray[np.int32]:
        """Some of the best trees of each size. A long one must earn its nodes."""
        records = [self._records[niche] for niche in sorted(self._records)]
        losses = np.array([each.loss * math.exp(_EMIGRANTS_NODE * each.niche) for each in records])
        trees = [records[number].tree for number in (choose(losses) if records else ())]
        return np.array(trees, np.int32).reshape(-1, self._space.genes)

    def welcome(self, trees: object) -> None:
        """They join one run, so that the others keep their own ways."""
        given = kept_trees(State({"migrants": trees}, True), "migrants", self._space, [])
        if not self.ending:
            self._formulas.welcome(self._generation % self._runs, given)

    def standings(self) -> dict[int, float]:
        """The loss of the record of each niche."""
        return {niche: record.loss for niche, record in self._records.items()}

    def _formula(self, record: Record) -> Formula:
        return self._formula_of(decode(record.tree, self._space.operators))

    def _formula_of(self, genome: Formula) -> Formula:
        template = self._brief.template
        return template.formula_of(genome, self._data.column_scales) if template else genome

    def _pass_on_laws(self, factors: Iterable[Formula | None]) -> None:
        names = [operator.name for operator in self._space.operators]
        if self._logs is not None:
            for factor in factors:
                self._send(power_laws(factor, self._logs, names), self._generation % self._runs)

    def _send(self, formulas: Iterable[Formula], run: int) -> None:
        self._formulas.welcome(run, self._trees(formulas))

    def _trees(self, formulas: Iterable[Formula]) -> list[NDArray[np.int32]]:
        trees = (encode(formula, self._space.operators, self._space.genes) for formula in formulas)
        return [tree for tree in trees if tree is not None]

    def _look_for_exact_fit(self) -> None:
        loss, formula = self.candidates.best
        if not self._last_generation and loss < self._to_finish:
            self._to_finish, entry = loss / 3, self._finisher.entry(formula)
            if entry.size <= self._finisher.most:
                self._finished_loss = min(self._finished_loss, entry.share)
                if self._finisher.is_exact(entry):
                    further = max(_GENERATIONS_AFTER_EXACT, self._generation // 4)
                    self._last_generation = self._generation + further


def _formula_problem(
    device: Device, space: TreeSpace, brief: Brief, data: Dataset, sizing: Sizing, seed: int
) -> TreeProblem:
    rest = brief.room, sizing.formulas.batch, seed, brief.free
    if data.whole.other is None:
        scoring = data.cases(sizing.rows)
        fitting = data.cases(FITTING_ROWS) if sizing.rows > FITTING_ROWS else scoring
        return FittedRegression(device, space, scoring, fitting, *rest)
    scored = data.loss_cases(sizing.rows)
    fitted = data.loss_cases(FITTING_ROWS) if sizing.rows > FITTING_ROWS else scored
    return Reweighted(device, space, data.whole.other, scored, fitted, *rest)
