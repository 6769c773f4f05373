"""How a formula search goes on from a checkpoint, or from an earlier model."""

from collections.abc import Mapping, Sequence
from typing import Any

from warpbreed.engine.checkpoint import Checkpoint, mark, setting
from warpbreed.errors import InputError
from warpbreed.expressions.formula import Formula, arity, columns_of, renumbered
from warpbreed.expressions.rewriting import FROM_SIMPLIFYING
from warpbreed.symbolic.model import Fitted, Model, Problem
from warpbreed.symbolic.options import Settings
from warpbreed.symbolic.public_options import TREES

_MOST_NAMES = 1000


def checkpoint_for(
    problem: Problem, settings: Settings, given: Mapping[str, Any], earlier: Fitted | None
) -> Checkpoint | None:
    """A warm start has one in memory, which holds the earlier search if that is the same one."""
    if settings.checkpoint is None and not settings.warm_start:
        return None
    if settings.checkpoint is not None and settings.warm_start:
        raise InputError("checkpoint and warm_start both say where to go on from. Leave one out.")
    names = problem.names
    identity = {
        "the kind of run": "a formula search",
        "the target": ", ".join(problem.targets),
        "the list of columns": names if len(names) <= _MOST_NAMES else mark(names),
        "the number of rows": len(problem.values),
        "the data in the columns": mark(problem.features),
        "the data of the target": mark(problem.values.squeeze()),
        "the list of operators": " ".join(given["operators"]),
        "max_size": setting(settings.max_size),
        "the population": setting(settings.population),
        "the weights": None if problem.weights is None else mark(problem.weights),
        "the error bars": None if problem.sigma is None else mark(problem.sigma),
        "the loss": None if given["loss"] == "auto" else given["loss"],
        "the representation": None if settings.representation == TREES else settings.representation,
        "the shape": given["shape"],
        "the units": given["units"],
    }
    identity |= settings.islands._identity() if settings.islands else {}
    identity = {name: value for name, value in identity.items() if value is not None}
    paused = earlier and earlier.paused
    is_same = earlier and paused and paused.identity == identity
    if is_same and earlier and paused and settings.random_state in (None, earlier.models[0].seed):
        return Checkpoint(None, identity, paused.parts)
    return Checkpoint(settings.checkpoint, identity)


def formulas_of(earlier: Model, names: Sequence[str], operators: Sequence[str]) -> list[Formula]:
    """Those of its front that can be made of these columns and operators."""
    places = {name: place for place, name in enumerate(names)}
    numbers = {old: places[name] for old, name in enumerate(earlier.names) if name in places}
    today = {name: name for name in operators}  # the user's own may have been redefined
    return [
        tuple(today.get(n, n) if isinstance(n, str) else n for n in renumbered(formula, numbers))
        for formula in (entry.formula for entry in earlier.front)
        if numbers.keys() >= set(columns_of(formula))
        and all(n in (*operators, *FROM_SIMPLIFYING) for n in formula if isinstance(n, str))
        and all(arity(n) == arity(today.get(n, n)) for n in formula if isinstance(n, str))
    ]
