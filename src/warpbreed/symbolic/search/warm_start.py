"""How a formula search goes on from a checkpoint, or from an earlier model."""

from collections.abc import Mapping, Sequence
from typing import Any

from warpbreed.engine.checkpoint import Checkpoint, data_digest, signature_value
from warpbreed.errors import InputError
from warpbreed.expressions.formula import Formula, arity, columns_of, renumber_columns
from warpbreed.expressions.rewriting import IMPLICIT_OPERATORS
from warpbreed.symbolic.model import FitResult, TargetModel, TrainingData
from warpbreed.symbolic.options import FitOptions
from warpbreed.symbolic.public_options import TREES

_MOST_NAMES = 1000


def checkpoint_for(
    problem: TrainingData, options: FitOptions, given: Mapping[str, Any], earlier: FitResult | None
) -> Checkpoint | None:
    """A warm start has one in memory, which holds the earlier search if that is the same one."""
    if options.checkpoint is None and not options.warm_start:
        return None
    if options.checkpoint is not None and options.warm_start:
        raise InputError("checkpoint and warm_start both say where to go on from. Leave one out.")
    names = problem.names
    identity = {
        "the kind of run": "a formula search",
        "the target": ", ".join(problem.targets),
        "the list of columns": names if len(names) <= _MOST_NAMES else data_digest(names),
        "the number of rows": len(problem.values),
        "the data in the columns": data_digest(problem.features),
        "the data of the target": data_digest(problem.values.squeeze()),
        "the list of operators": " ".join(given["operators"]),
        "max_size": signature_value(options.max_size),
        "the population": signature_value(options.population),
        "the weights": None if problem.weights is None else data_digest(problem.weights),
        "the error bars": None if problem.sigma is None else data_digest(problem.sigma),
        "the loss": None if given["loss"] == "auto" else given["loss"],
        "the representation": None if options.representation == TREES else options.representation,
        "the shape": given["shape"],
        "the units": given["units"],
    }
    identity |= options.islands._signature() if options.islands else {}
    identity = {name: value for name, value in identity.items() if value is not None}
    paused = earlier and earlier.warm_state
    is_same = earlier and paused and paused.signature == identity
    if is_same and earlier and paused and options.random_state in (None, earlier.models[0].seed):
        return Checkpoint(None, identity, paused.parts)
    return Checkpoint(options.checkpoint, identity)


def reusable_formulas(
    earlier: TargetModel, names: Sequence[str], operators: Sequence[str]
) -> list[Formula]:
    """Those of its front that can be made of these columns and operators."""
    places = {name: place for place, name in enumerate(names)}
    numbers = {old: places[name] for old, name in enumerate(earlier.names) if name in places}
    today = {name: name for name in operators}  # the user's own may have been redefined
    return [
        tuple(
            today.get(n, n) if isinstance(n, str) else n for n in renumber_columns(formula, numbers)
        )
        for formula in (entry.formula for entry in earlier.front)
        if numbers.keys() >= set(columns_of(formula))
        and all(n in (*operators, *IMPLICIT_OPERATORS) for n in formula if isinstance(n, str))
        and all(arity(n) == arity(today.get(n, n)) for n in formula if isinstance(n, str))
    ]
