"""The generations of a formula search, which evolves whole formulas and factors of power laws."""

import math
from collections.abc import Callable, Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from warpbreed.devices.base import Device
from warpbreed.expressions.formula import Formula, decode, encode
from warpbreed.expressions.rewriting import in_search_units, rewrite_with_operators, without_scaling
from warpbreed.expressions.serialization import serialize_formulas
from warpbreed.spaces.trees.space import TreeSpace
from warpbreed.storage.state import State
from warpbreed.symbolic.constraints.search_space import SearchSpace
from warpbreed.symbolic.constraints.structure import NO_CONSTRAINTS
from warpbreed.symbolic.data.dataset import Dataset
from warpbreed.symbolic.refine.refiner import Refiner
from warpbreed.symbolic.scoring.base import TreeScorer
from warpbreed.symbolic.scoring.constraint_check import ANY, ConstrainedScorer
from warpbreed.symbolic.scoring.irls import IrlsScorer
from warpbreed.symbolic.scoring.least_squares import ConstantFittingScorer
from warpbreed.symbolic.scoring.multi_device import multi_device_scorer
from warpbreed.symbolic.scoring.power_laws import LogTable, PowerLawScorer
from warpbreed.symbolic.search.demes import Demes, DemeSettings, NicheBest, serialize_trees
from warpbreed.symbolic.search.hall_of_fame import HallOfFame
from warpbreed.symbolic.search.seeding import linear_seeds, power_law_seeds
from warpbreed.symbolic.search.sizing import FACTOR_NODES, FITTING_ROWS, SearchSizes

EXACT_FIT = "exact fit"
_FORMULA_DEMES = DemeSettings((0.002, 0.03), 40)
_FACTOR_DEMES = DemeSettings((0.02, 0.15), 25)
_FACTORS_PER_GENERATION = 3
_EMIGRANT_PARSIMONY = 0.01  # the cost of a node, as a fraction of the loss
_REFINE_BELOW = 1e-7  # a loss so low that the formula may be exact
_GENERATIONS_AFTER_EXACT = 15  # at least, in which a simpler one may turn up


class FormulaEvolution:
    """Evolves one target's formulas on a device, and records the best in a hall of fame.

    One set of demes holds whole formulas. Another, if the operators allow, holds factors of power
    laws, whose best are completed to formulas and injected into the first.
    """

    def __init__(
        self,
        device: Device,
        tree_space: TreeSpace,
        space: SearchSpace,
        data: Dataset,
        log_table: LogTable | None,
        refiner: Refiner,
        sizes: SearchSizes,
        seed: int,
    ) -> None:
        self._space, self._tree_space, self._sizes = space, tree_space, sizes
        self._data, self._log_table, self._refiner = data, log_table, refiner
        self.hall_of_fame = HallOfFame(data, space)
        self.next_evaluations, self._deme_count = sizes.population, sizes.formulas.demes
        scorer = multi_device_scorer(device, lambda d: self._formula_scorer(d, seed))
        if space.constraints or space.template:
            tables = (space.constraints or NO_CONSTRAINTS).tables(tree_space.instructions.operators)
            scorer = ConstrainedScorer(device, tree_space, scorer, tables, sizes.formulas.batch)
        self._formulas = Demes(
            device, tree_space, scorer, sizes.formulas, _FORMULA_DEMES, seed, space.representation
        )
        self._factors = self._factor_demes(device, seed ^ 1 << 62)
        self._generation = self._restarts = 0
        self._niche_bests: dict[int, NicheBest] = {}
        self._refine_below, self._refined_loss = _REFINE_BELOW, math.inf
        self._last_generation = 0  # set once a fit is exact
        self._best_factors: list[Formula] = []
        self._inject_power_laws([None])  # a law may have no factor
        if space.template is None:
            self._inject(linear_seeds(data), self._deme_count - 1)
        genomes = space.seed_genomes()
        self._seed_trees = self._trees([*genomes, *space.seed_laws()])
        for deme in range(self._deme_count):
            self._formulas.inject(deme, self._seed_trees)
        for genome in genomes:
            self.hall_of_fame.update_best(self._formula_of(genome))

    def _formula_scorer(self, device: Device, seed: int) -> TreeScorer:
        data, rows = self._data, self._sizes.rows
        rest = self._space.max_tree_size, self._sizes.formulas.batch, seed, self._space.scaling_form
        if data.full.custom_loss is None:
            scoring = data.cases(rows)
            fitting = data.cases(FITTING_ROWS) if rows > FITTING_ROWS else scoring
            return ConstantFittingScorer(device, self._tree_space, scoring, fitting, *rest)
        scored = data.loss_cases(rows)
        fitted = data.loss_cases(FITTING_ROWS) if rows > FITTING_ROWS else scored
        return IrlsScorer(device, self._tree_space, data.full.custom_loss, scored, fitted, *rest)

    def _factor_demes(self, device: Device, seed: int) -> Demes | None:
        space, trees = self._space, self._tree_space
        if (table := self._log_table) is None or (sizes := self._sizes.factors) is None:
            return None
        small = TreeSpace(trees.operators, trees.columns, min(trees.genes, FACTOR_NODES))
        scorer = multi_device_scorer(device, lambda d: PowerLawScorer(d, small, table, sizes.batch))
        if space.constraints:  # a factor may have any dimension
            tables = space.constraints.tables(small.operators)._replace(target=ANY)
            scorer = ConstrainedScorer(device, small, scorer, tables, sizes.batch)
        return Demes(device, small, scorer, sizes, _FACTOR_DEMES, seed, space.representation)

    @property
    def stop_reason(self) -> str | None:
        return EXACT_FIT if 0 < self._last_generation <= self._generation else None

    def add_seeds(self, formulas: Sequence[Formula]) -> None:
        """Inject formulas that are in the user's units, and add them to the hall of fame."""
        names = self._space.operator_names
        scaled = [in_search_units(formula, self._data.column_scales) for formula in formulas]
        for number, formula in enumerate(scaled):
            self.hall_of_fame.add(-1 - number, formula)
            self.hall_of_fame.update_best(formula)
        seeds = [without_scaling(rewrite_with_operators(each, names)) for each in scaled]
        for deme in range(0, self._deme_count, 2):  # the others explore
            self._inject(seeds, deme)

    @property
    def loss(self) -> float:
        return min(self.hall_of_fame.best.loss, self._refined_loss) * self._data.constant_loss

    def serialize(self, state: State) -> None:
        tree_space, bests = self._tree_space, list(self._niche_bests.values())
        self._sizes.serialize(state / "sizing")
        self._generation = state.count("generation", self._generation)
        self._restarts = state.count("restarts", self._restarts)
        self._last_generation = state.count("last generation", self._last_generation)
        self._refine_below = state.number("loss to finish", self._refine_below)
        self._refined_loss = state.number("finished loss", self._refined_loss)
        scores = np.array([best[:2] for best in bests], np.float64).reshape(-1, 2)
        scores = state.host_array("record scores", scores, True, lambda s: np.isfinite(s).all())
        trees = serialize_trees(state, "record trees", tree_space, [best.tree for best in bests])
        self._niche_bests = {
            int(niche): NicheBest(int(niche), loss, tree)
            for (niche, loss), tree in zip(scores, trees, strict=False)
        }
        known = tree_space.columns, self._space.custom_operators
        self._best_factors = serialize_formulas(state, "factors", self._best_factors, *known)
        self.hall_of_fame.serialize(state / "candidates")
        self._formulas.serialize(state / "formulas")
        if self._factors:
            self._factors.serialize(state / "factors")

    def advance(self, in_time: Callable[[], bool]) -> int:
        """Run a generation, and return how many trees were scored."""
        done = self._formulas.advance(in_time)
        if self._factors and done == self._formulas.count:
            done += self._factors.advance(in_time)
        # These are from the generation before, so this overlaps with a GPU's work.
        self._inject_power_laws(self._best_factors)
        if self._factors:
            newest = self._factors.end_generation()[-_FACTORS_PER_GENERATION:]
            self._best_factors = list(map(self._formula, newest))
        for best in (bests := self._formulas.end_generation()):
            self._niche_bests[best.niche] = best
            self.hall_of_fame.add(best.niche, self._formula(best))
        if bests and bests[-1].loss <= min(each.loss for each in self._niche_bests.values()):
            self.hall_of_fame.update_best(self._formula(bests[-1]))
        for deme in self._formulas.restarting:
            # Every other restart builds on the best trees so far, and the rest explore.
            self._restarts += 1
            if self._restarts % 2 == 0:
                self._formulas.inject(deme, [each.tree for each in self._niche_bests.values()])
            self._formulas.inject(deme, self._seed_trees)
        self._generation += 1
        self._look_for_exact_fit()
        return done

    def emigrants(self, choose: Callable[[NDArray[np.float64]], list[int]]) -> NDArray[np.int32]:
        """Choose among the best tree of each niche, by loss with a penalty for complexity."""
        bests = [self._niche_bests[niche] for niche in sorted(self._niche_bests)]
        losses = np.array([b.loss * math.exp(_EMIGRANT_PARSIMONY * b.niche) for b in bests])
        trees = [bests[number].tree for number in (choose(losses) if bests else ())]
        return np.array(trees, np.int32).reshape(-1, self._tree_space.genes)

    def immigrate(self, trees: object) -> None:
        """Inject migrants into one deme only, so that the others stay diverse."""
        given = serialize_trees(State({"migrants": trees}, True), "migrants", self._tree_space, [])
        if not self.stop_reason:
            self._formulas.inject(self._generation % self._deme_count, given)

    def niche_losses(self) -> dict[int, float]:
        """The loss of the best tree of each niche."""
        return {niche: best.loss for niche, best in self._niche_bests.items()}

    def _formula(self, best: NicheBest) -> Formula:
        return self._formula_of(decode(best.tree, self._tree_space.operators))

    def _formula_of(self, genome: Formula) -> Formula:
        template = self._space.template
        return template.formula_of(genome, self._data.column_scales) if template else genome

    def _inject_power_laws(self, factors: Iterable[Formula | None]) -> None:
        names, deme = self._space.operator_names, self._generation % self._deme_count
        if self._log_table is not None:
            for factor in factors:
                self._inject(power_law_seeds(factor, self._log_table, names), deme)

    def _inject(self, formulas: Iterable[Formula], deme: int) -> None:
        self._formulas.inject(deme, self._trees(formulas))

    def _trees(self, formulas: Iterable[Formula]) -> list[NDArray[np.int32]]:
        operators, genes = self._tree_space.operators, self._tree_space.genes
        return [tree for f in formulas if (tree := encode(f, operators, genes)) is not None]

    def _look_for_exact_fit(self) -> None:
        loss, formula = self.hall_of_fame.best
        if not self._last_generation and loss < self._refine_below:
            self._refine_below, entry = loss / 3, self._refiner.refine(formula)
            if entry.size <= self._refiner.max_size:
                self._refined_loss = min(self._refined_loss, entry.normalized_loss)
                if self._refiner.is_exact(entry):
                    further = max(_GENERATIONS_AFTER_EXACT, self._generation // 4)
                    self._last_generation = self._generation + further
