"""Turns EASEA's parameters into checked settings for a run."""

from typing import Any, NamedTuple

from warpbreed.algorithms.common.selection import Rank, Roulette, Selection, Tournament, Truncation
from warpbreed.easea.parsing.ez_file import EzFile
from warpbreed.easea.parsing.parameters import SELECTORS, CountOrFraction, Parameters
from warpbreed.easea.parsing.sections import Warn
from warpbreed.errors import InputError

_MAX_INDIVIDUALS, _MAX_GENERATIONS, _MAX_DEPTH = 100_000_000, 2**31 - 1, 30
_ALL = CountOrFraction(1.0, True)


class SurvivalSettings(NamedTuple):
    """The arguments of `EaseaReplacement`: who mates and who survives."""

    selection: Selection
    elite: int
    is_strong: bool
    surviving_parents: int
    reduce_parents: Selection
    surviving_offspring: int
    reduce_offspring: Selection
    final_reduce: Selection


class TreeDepths(NamedTuple):
    """The range of depths of initial GP trees, and the limit for all. A lone leaf has depth 1."""

    min_initial: int
    max_initial: int
    limit: int


class EaseaSettings(NamedTuple):
    """The settings of an EASEA run, with defaults filled in and ranges checked."""

    population: int
    offspring: int
    survival: SurvivalSettings
    maximises: bool
    mutation: float
    crossover: float
    is_cmaes: bool
    optimiser_iterations: int
    is_baldwinian: bool
    always_evaluates: bool
    reevaluates_immigrants: bool
    depths: TreeDepths
    generations: int

    @property
    def sign(self) -> float:
        """Turns a fitness into a loss, and back."""
        return -1.0 if self.maximises else 1.0


class ParameterReader:
    """Looks up parameters by the name of their flag, and knows where each was given."""

    def __init__(self, given: Parameters, where: str) -> None:
        """`where` is the location to report for a parameter that is absent."""
        self.given, self._where = given, where

    def __call__(self, name: str, default: Any = False) -> Any:
        return self.given[name].value if name in self.given else default

    def location(self, *names: str) -> str:
        locations = (self.given[name].location for name in names if name in self.given)
        return next(locations, self._where)

    def check_range(self, name: str, what: str, value: int, low: int, high: int) -> int:
        if not low <= value <= high:
            raise InputError(
                f"{self.location(name)}: {what} must be from {low:,} to {high:,}, not {value:,}."
            )
        return value

    def required(self, name: str, key: str, high: int) -> int:
        if name not in self.given:
            raise InputError(f"{self._where}: the parameters lack `{key}`. Add it.")
        return self.check_range(name, f"`{key}`", self(name), 1, high)


def resolve_settings(program: EzFile, read: ParameterReader, warn: Warn) -> EaseaSettings:
    generations = read.required("nbGen", "Number of generations", _MAX_GENERATIONS)
    size = read.required("popSize", "Population size", _MAX_INDIVIDUALS)
    is_cmaes = _is_cmaes(program, read, warn)
    offspring = read("nbOffspring", _ALL).resolve(size)
    min_offspring = 4 if is_cmaes else 1
    read.check_range("nbOffspring", "the offspring", offspring, min_offspring, _MAX_INDIVIDUALS)
    iterations = read("optimiseIterations", 100) if read("memetic", True) else 0
    if is_cmaes:  # the population is only reported, so it holds the best so far
        best = Truncation(0.0)
        survival = SurvivalSettings(best, 1, False, size, best, offspring, best, best)
    else:
        survival = _survival(read, size, offspring, warn)
    return EaseaSettings(
        size, offspring, survival, read("(maximises)"), read("(mutation)", 0.5),
        read("(crossover)", 0.5), is_cmaes, iterations * program.has("optimiser"),
        read("baldwinism"), read("alwaysEvaluate"), read("reevaluateImmigrants"), _depths(read),
        generations,
    )  # fmt: skip


def _is_cmaes(program: EzFile, read: ParameterReader, warn: Warn) -> bool:
    if read("cmaes") and program.vector is None:
        raise program.section("classes").error(
            "CMA-ES searches the genome's first array. Make that one of float or double."
        )
    if program.looks_like_cmaes and "cmaes" not in read.given:
        warn("No operator changes the genome, so this runs as CMA-ES. --cmaes=0 says otherwise.")
    return read("cmaes", program.looks_like_cmaes)


def _survival(read: ParameterReader, size: int, offspring: int, warn: Warn) -> SurvivalSettings:
    elite = read("elite", CountOrFraction(1, False))
    elite = max(elite.resolve(size), elite.number > 0)
    parents = min(size, read("survivingParents", _ALL).resolve(size))
    children = min(offspring, read("survivingOffspring", _ALL).resolve(offspring))
    if parents + children < size:
        raise InputError(
            f"{read.location('survivingParents', 'survivingOffspring')}: {parents:,} surviving "
            f"parents and {children:,} surviving offspring cannot fill a population of {size:,}. "
            "Raise either."
        )
    if elite > parents:
        raise InputError(
            f"{read.location('elite', 'survivingParents')}: the elite of {elite:,} exceeds the "
            f"{parents:,} surviving parents. Lower it."
        )
    reported = set[str]()

    def selector(name: str) -> Selection:
        key = f"{name}Operator" if f"{name}Operator" in read.given else "selectionOperator"
        operator = read(key, "Tournament")
        pressure = f"{name}Pressure" if f"{name}Pressure" in read.given else "selectionPressure"
        selection, caveat = _selection(operator, read(pressure, 2), read("(maximises)"))
        if (operator, name) == ("Deterministic", "selection"):
            caveat = "as in EASEA, `Deterministic` selection makes one individual every parent."
        if caveat and caveat not in reported:
            reported.add(caveat)
            warn(f"{read.location(key, pressure)}: {caveat}")
        return selection

    mate, old, young, final = map(selector, SELECTORS.values())
    is_strong = read("eliteType")
    return SurvivalSettings(mate, int(elite), is_strong, parents, old, children, young, final)


def _selection(operator: str, pressure: float, maximises: bool) -> tuple[Selection, str]:
    """Return the selection for one of EASEA's operators, and a caveat to warn of, if any."""
    if operator == "Deterministic":
        return Truncation(0.0), ""
    if operator == "Random":
        return Tournament(1), ""
    if operator == "Roulette":
        return Roulette(), "" if maximises else "`Roulette` here weighs the lead over the worst."
    caveat = f"as in EASEA 3.2, `{operator}` means `Tournament`." * (operator != "Tournament")
    if 0.5 < pressure <= 1:  # a stochastic binary tournament equals linear ranking
        return Rank(2 * pressure), caveat
    if 0 < pressure < 2:
        return Tournament(1), f"a tournament of {pressure:g} picks at random."
    return Tournament(min(int(pressure or 2), 100_000)), caveat


def _depths(read: ParameterReader) -> TreeDepths:
    def depth(name: str, default: int, limit: int) -> int:
        return read.check_range(name, "this depth", read(name) or min(default, limit), 1, limit)

    limit = depth("(most depth)", 12, _MAX_DEPTH)
    initial = min(limit, depth("(most first depth)", 4, _MAX_DEPTH))
    return TreeDepths(min(initial, depth("(least first depth)", 2, _MAX_DEPTH)), initial, limit)
