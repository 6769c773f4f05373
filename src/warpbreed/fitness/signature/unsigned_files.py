"""Checks the checkpoints and logs that have no `signature`, by the digests that they do have.

Those cover a function's code and constants, its args and its constraints. The digest of one of
our own functions depends on its name and on how warpbreed was installed, so it proves little.
That of one of our objects, such as an estimator, covers private names that have since changed.
"""

import math
import sys
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

from warpbreed.fitness.base import BuiltinFitness
from warpbreed.fitness.signature.function_signature import (
    ARGS,
    CONSTRAINTS,
    FUNCTION,
    FunctionSignature,
)
from warpbreed.fitness.signature.object_graph import ObjectGraph
from warpbreed.storage.digest import digest

_CODE = "code for "
_SCORES_CHECKED = 20
_UPGRADE = "or perhaps only the version of warpbreed, since it holds one of its objects"


def checkpoint_changes(signature: FunctionSignature, stored: Mapping[str, Any]) -> list[str]:
    """Return the names of what differs from a checkpoint's `stored` run signature."""
    function, builtin = signature.function, signature.builtin
    function = function._signature_data() if isinstance(function, BuiltinFitness) else function
    names, values = [], {FUNCTION: function, ARGS: signature.args}
    for name, value in (values | {CONSTRAINTS: signature.constraints}).items():
        kind, _, saved = str(stored.get(name)).rpartition(" ")
        if kind.startswith(_CODE) and kind != f"{_CODE}{sys.implementation.cache_tag}":
            continue  # the bytecode of another Python
        if name == FUNCTION and builtin:
            alternatives = _both_digests(*builtin.alternatives) - _both_digests(function)
            is_same = kind.startswith(_CODE) and saved not in alternatives
        else:
            is_same = saved in _both_digests(value)
        names += [name] * (not is_same)
    return names and [*names, *_upgrade_caveat(signature)]


def log_changes(
    signature: FunctionSignature, saved: object, scores: Mapping[Any, Sequence[list[float]]]
) -> list[str]:
    """Return what differs from a log. `saved` is its header's `function`; `scores` are by x."""
    function, args = signature.function, signature.args
    if signature.builtin:  # rescoring is cheap, and has no noise
        checked = islice(scores.items(), _SCORES_CHECKED)
        is_same = all(math.isclose(function(x, *args), found[0][0]) for x, found in checked)
    else:
        is_same = str(saved) in _both_digests(((function, signature.constraints), args))
    return [] if is_same else [FUNCTION, *_upgrade_caveat(signature)]


def _upgrade_caveat(signature: FunctionSignature) -> list[str]:
    graph, methods = ObjectGraph(signature.function), ("_signature_data", "_signature_parts")
    nodes = () if signature.is_builtin else graph.walk(signature.function, signature.args)
    return [_UPGRADE] * any(hasattr(type(node), name) for node in nodes for name in methods)


def _both_digests(*values: Any) -> set[str]:
    return {digest(value, as_installed) for value in values for as_installed in (True, False)}
