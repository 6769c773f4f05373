"""Reads run parameters: from the `.ez` file, a `.prm` file and the command line.

All three give values under the names of EASEA's flags.
"""

import difflib
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from warpbreed.easea.parsing.sections import SourceText, format_location
from warpbreed.errors import InputError

_NUMBER = r"(?:\d{1,20}(?:\.\d{0,40})?|\.\d{1,40})(?:[eE][-+]?\d{1,2})?"
_TRUTHS = {"true": True, "1": True, "false": False, "0": False}
_GOALS = {"minimise": False, "minimize": False, "maximise": True, "maximize": True}
_OPERATORS = "Tournament", "Deterministic", "Random", "Roulette"
SELECTORS = {
    "Selection operator": "selection",
    "Reduce parents operator": "reduceParents",
    "Reduce offspring operator": "reduceOffspring",
    "Final reduce operator": "reduceFinal",
}


class CountOrFraction(NamedTuple):
    number: float
    is_fraction: bool

    def resolve(self, group: int) -> int:
        return int(self.number * group + 1e-6 if self.is_fraction else self.number)


class ParameterValue(NamedTuple):
    value: Any
    location: str  # for messages
    text: str = ""


Parameters = dict[str, ParameterValue]


def _number(text: str) -> float:
    if not re.fullmatch(_NUMBER, text):
        raise ValueError("a number from 0 up")
    return float(text)


def _whole(text: str) -> int:
    if re.fullmatch("[0-9]{1,18}", text):
        return int(text)
    if not (re.fullmatch(_NUMBER, text) and float(text).is_integer() and float(text) < 1e18):
        raise ValueError("a whole number from 0 up")
    return int(float(text))


def _probability(text: str) -> float:
    if not (re.fullmatch(_NUMBER, text) and float(text) <= 1):
        raise ValueError("a number from 0 to 1")
    return float(text)


def _size(text: str, one_is_all: bool = True) -> CountOrFraction:
    if not (found := re.fullmatch(rf"({_NUMBER})\s*(%?)", text)):
        raise ValueError("a count or a percentage")
    number = float(found[1])
    if found[2]:
        return CountOrFraction(number / 100, True)
    return CountOrFraction(number, number < 1 or (number == 1 and one_is_all))


def _count(text: str) -> CountOrFraction:
    return _size(text, one_is_all=False)


def _word(meanings: dict[str, Any]) -> Callable[[str], Any]:
    def read(text: str) -> Any:
        if text.lower() not in meanings:
            raise ValueError(" or ".join(word for word in meanings if not word.isdigit()))
        return meanings[text.lower()]

    return read


def _operator(text: str) -> str:
    if text.capitalize() not in (*_OPERATORS, "Ranking", "Stochtrn"):
        raise ValueError(" or ".join(_OPERATORS))
    return text


_truth = _word(_TRUTHS)
# The key in a `.ez` file, the flag, and how the value is read. Flags in brackets do not exist.
_TABLE: list[tuple[str, str, Callable[[str], Any]]] = [
    ("Number of generations", "nbGen", _whole),
    ("Time limit", "timeLimit", _number),
    ("Population size", "popSize", _whole),
    ("Population", "popSize", _whole),
    ("Offspring size", "nbOffspring", _size),
    ("Mutation probability", "(mutation)", _probability),
    ("Crossover probability", "(crossover)", _probability),
    *((key, "(maximises)", _word(_GOALS)) for key in ("Evaluator goal", "Goal", "goal")),
    *((key, f"{name}Operator", _operator) for key, name in SELECTORS.items()),
    *(("", f"{name}Pressure", _number) for name in SELECTORS.values()),
    ("Surviving parents", "survivingParents", _size),
    ("Surviving offspring", "survivingOffspring", _size),
    ("Elite", "elite", _count),
    ("Elitism", "eliteType", _word({"strong": True, "weak": False} | {"1": True, "0": False})),
    ("Print stats", "printStats", _truth),
    ("Plot stats", "plotStats", _truth),
    ("Generate csv stats file", "generateCSVFile", _truth),
    ("Generate gnuplot script", "generatePlotScript", _truth),
    ("Generate R script", "generateRScript", _truth),
    ("Save population", "savePopulation", _truth),
    ("Start from file", "startFromFile", _truth),
    ("Remote island model", "remoteIslandModel", _truth),
    ("IP file", "ipFile", str),
    ("Server port", "serverPort", _whole),
    ("Migration probability", "migrationProbability", _probability),
    ("Archive size", "(archive)", _whole),
    ("Number of optimisation iterations", "optimiseIterations", _whole),
    ("Number of optimization iterations", "optimiseIterations", _whole),
    ("Baldwinism", "baldwinism", _truth),
    ("min init tree depth", "(least first depth)", _whole),
    ("max init tree depth", "(most first depth)", _whole),
    ("max tree depth", "(most depth)", _whole),
    ("size of prog buffer", "(buffer)", _whole),
    ("nb of GPUs", "(GPUs)", _whole),
    ("nb of fitness cases", "(cases)", _whole),
    *(("", name, _whole) for name in ("seed", "nbCPUThreads", "fstgpu", "lstgpu")),
    *(("", name, str) for name in ("inputFile", "outputFile", "u1", "u2", "u3", "u4", "u5")),
    *(("", f"print{name}Population", _truth) for name in ("Initial", "Final")),
    *(("", name, _truth) for name in ("noLogFile", "alwaysEvaluate", "silentNetwork")),
    ("", "reevaluateImmigrants", _truth),
    *(("", name, _truth) for name in ("cuda", "gp", "cuda_gp", "cmaes", "memetic")),
]
_KEYS = {key: (name, read) for key, name, read in _TABLE if key}
_FLAGS = {name: read for _, name, read in _TABLE if name[0] != "("} | {"nbOffspring": _count}
_OTHER_NAMES = {"s": "seed", "p": "popSize", "g": "nbGen", "t": "nbCPUThreads"} | {
    "population": "popSize",
    "generations": "nbGen",
    "time": "timeLimit",
    "jobs": "nbCPUThreads",
}
# What a written 0 gives, where that is not what it says.
_ZERO_MEANS = {
    "nbOffspring": "100%",
    "(mutation)": "0.5",
    "(crossover)": "0.5",
    "survivingParents": "all",
    "survivingOffspring": "all",
    "elite": "1. For no elite, pass --elite=0",
    "migrationProbability": "0.1",
}
# Several may share a line, and a value may be on the next.
_ENTRY = re.compile(
    rf"(?P<key>[^:\n]{{1,60}}+):\s*+(?P<value>{_NUMBER}[ \t]*+%|[^\s;]*+)"
    rf"(?:[ \t]++(?P<argument>{_NUMBER}))?(?![^\s;])[\s;]*+"
)


def read_parameters(section: SourceText, note: Callable[[str], None]) -> Parameters:
    code, given, line = section.blanked(keep_literals=True), Parameters(), section.line
    at, counted = len(code) - len(code.lstrip()), 0
    while at < len(code):
        line, counted = line + code.count("\n", counted, at), at
        where = format_location(section.file, line)
        if not (found := _ENTRY.match(code, at)):
            raise InputError(f"{where}: expected a parameter, such as `Population size: 100`.")
        key, at = " ".join(found["key"].split()), found.end()
        if key not in _KEYS:
            raise InputError(f"{where}: unknown parameter `{key}`. {_hint(key, _KEYS)}")
        name, read = _KEYS[key]
        given[name] = entry = _read(read, found["value"], key, where)
        if key in SELECTORS:
            pressure = found["argument"] or "2"
            given[f"{SELECTORS[key]}Pressure"] = ParameterValue(float(pressure), where, pressure)
        elif found["argument"]:
            raise InputError(f"{where}: {key} takes one value. Remove `{found['argument']}`.")
        is_size = isinstance(entry.value, CountOrFraction)
        if name in _ZERO_MEANS and (entry.value.number if is_size else entry.value) == 0:
            note(f"{where}: as in EASEA 3.2, `{key}: {entry.text}` means {_ZERO_MEANS[name]}.")
            del given[name]
        elif is_size and entry.value.is_fraction and entry.text == "1":
            note(f"{where}: as in EASEA 3.2, `{key}: 1` means 100%.")
    return given


def read_prm(whole: SourceText) -> Parameters:
    """Its values may name files, so they keep their bytes, as on a command line."""
    given, code = Parameters(), whole.code.encode("latin-1").decode("utf-8-sig", "surrogateescape")
    for line, text in enumerate(code.split("\n"), 1):
        where = format_location(whole.file, line)
        if text := text.partition("#")[0].strip():
            if not (found := re.fullmatch(r"(--?\w++)\s*+=?\s*+(.*)", text)):
                raise InputError(f"{where}: expected a flag, such as --popSize=100.")
            if found[2] or _FLAGS[_flag(found[1], where)] is _truth:
                given |= read_flags([f"{found[1]}={found[2] or 1}"], where)[0]
    return given


def read_flags(words: Sequence[str], source: str = "") -> tuple[Parameters, list[str]]:
    """Also return the words that are neither flags nor their values."""
    given, others, left = Parameters(), [], list(reversed(words))
    while left:
        if not re.match("--?[A-Za-z]", word := left.pop()):
            others.append(word)
            continue
        flag, equals, value = word.partition("=")
        if re.fullmatch(r"-[spgt]\d+", word):
            flag, equals, value = word[:2], "=", word[2:]
        name, where = _flag(flag, source), source or flag
        if not equals and _FLAGS[name] is _truth:
            value = left.pop() if left and left[-1].lower() in _TRUTHS else "1"
        elif not equals:
            if not left:
                raise InputError(f"{flag} lacks its value. Write {flag}=VALUE.")
            value = left.pop()
        given[name] = _read(_FLAGS[name], value, flag, source)._replace(location=where)
    return given, others


def _flag(flag: str, where: str) -> str:
    name = _OTHER_NAMES.get(flag.lstrip("-"), flag.lstrip("-"))
    if name not in _FLAGS:
        hint = _hint(flag, [f"--{each}" for each in _FLAGS])
        raise InputError(f"{where}{': unknown' if where else 'Unknown'} flag `{flag:.60}`. {hint}")
    return name


def _read(read: Callable[[str], Any], text: str, name: str, where: str) -> ParameterValue:
    try:
        return ParameterValue(read(text), where, text)
    except ValueError as wanted:
        message = f"{name} must be {wanted}, but it is `{text:.40}`."
        raise InputError(f"{where}: {message}" if where else message) from None


def _hint(name: str, known: Iterable[str]) -> str:
    by_lower = {each.lower(): each for each in reversed(list(known))}
    close = difflib.get_close_matches(name.lower()[:60], by_lower, 1)
    return f"Did you mean `{by_lower[close[0]]}`?" if close else "docs/easea.md lists them."
