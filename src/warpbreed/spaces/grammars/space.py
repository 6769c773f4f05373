"""The derivation trees of a grammar, within a depth and a size."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from warpbreed.devices.base import Device
from warpbreed.errors import InputError, check_int
from warpbreed.spaces.base import Variation
from warpbreed.spaces.grammars import derivations
from warpbreed.spaces.grammars.bnf import GrammarRule
from warpbreed.spaces.grammars.derivations import GrammarTables, depth_of, number_of

MAX_DEPTH, MAX_NODES = 1000, 10_000
_DEFAULT_DEPTH, _SPARE_DEPTH, _DEFAULT_NODES, _DEFAULT_SIZE_FACTOR = 30, 10, 128, 4
_TOO_LARGE, _ENDLESS = 32_000, 32_767  # as sizes


class GrammarSpace:
    """The `Space` of a grammar's derivation trees. A limit that is None suits the grammar."""

    dtype: np.dtype[Any] = np.dtype(np.int32)
    variation = Variation(
        derivations.create, derivations.cross, derivations.mutate, derivations.perturb
    )

    def __init__(self, rules: Sequence[GrammarRule], depth: object, size: object) -> None:
        self.alternatives = [each for rule in rules for each in rule.alternatives]
        self.tables = tables = _tables(rules)
        start = tables.min_sizes[0]
        min_depth = int((start < _ENDLESS).argmax())
        if depth is None:
            depth = min(max(_DEFAULT_DEPTH, min_depth + _SPARE_DEPTH), MAX_DEPTH)
        self.depth = check_int("For this grammar, max_depth", depth, min_depth, MAX_DEPTH)
        min_size = int(start[min(self.depth, len(start) - 1)])
        if min_size > MAX_NODES:
            raise InputError(
                f"Every sentence of {rules[0].name} (line {rules[0].line}) applies over "
                f"{MAX_NODES:,} rules, which is the limit. Write fixed parts as plain text."
            )
        if size is None:
            size = min(max(_DEFAULT_NODES, _DEFAULT_SIZE_FACTOR * min_size), MAX_NODES)
        self.genes = check_int("For this grammar, max_size", size, min_size, MAX_NODES)

    def with_gene_probability(self, probability: float | None) -> Self:
        if probability is not None:
            raise InputError(
                "A sentence has no genes that mutate one by one. Leave gene_probability out."
            )
        return self

    def params(self, device: Device) -> GrammarTables:
        return GrammarTables._make([*map(device.upload, self.tables[:-1]), self.depth])

    def sentence(self, genome: NDArray[Any]) -> str:
        numbers, pieces = iter(number_of(genome).tolist()), []
        waiting: list[str | None] = [None]  # None is the next node's turn
        while waiting:
            if (piece := waiting.pop()) is not None:
                pieces.append(piece)
                continue
            first, *others = self.alternatives[next(numbers)].texts
            pieces.append(first)
            for text in reversed(others):
                waiting += text, None
        return "".join(pieces)

    def contains(self, genomes: NDArray[Any]) -> bool:
        tables, depths, numbers = self.tables, depth_of(genomes), number_of(genomes)
        is_used = depths > 0
        steps = np.diff(depths, prepend=0)
        if not (
            np.all((depths >= 0) & (depths <= self.depth) & (numbers < len(tables.owners)))
            and np.all(is_used[:, 0] & (numbers[:, 0] < tables.firsts[1]))
            and np.all((steps <= 1) & (is_used | (genomes == 0)))
            and not np.any(depths[:, 1:] == 1)
        ):
            return False
        # For the node that is open at each depth: its next part, and the end of its parts.
        cursors, ends = np.zeros((2, len(genomes), depths.max(initial=0) + 1), np.int32)
        missing = np.ones(len(genomes), np.int64)
        for at in range(is_used.sum(axis=1).max(initial=0)):
            rows = np.flatnonzero(is_used[:, at])
            depth, number = depths[rows, at], numbers[rows, at]
            if at:
                cursor = cursors[rows, depth - 1]
                if np.any(cursor >= ends[rows, depth - 1]):
                    return False
                if np.any(tables.parts[cursor] != tables.owners[number]):
                    return False
                cursors[rows, depth - 1] += 1
            cursors[rows, depth], ends[rows, depth] = tables.part_firsts[[number, number + 1]]
            missing[rows] += ends[rows, depth] - cursors[rows, depth] - 1
        return not missing.any()


def _tables(rules: Sequence[GrammarRule]) -> GrammarTables:
    counts = np.array([len(rule.alternatives) for rule in rules])
    used = [each.rules for rule in rules for each in rule.alternatives]
    firsts, part_firsts = np.cumsum([0, *counts]), np.cumsum([0, *map(len, used)])
    parts = np.array([part for each in used for part in each], np.int64)
    users = np.repeat(np.arange(len(used)), np.diff(part_firsts))
    sizes, min_sizes = [np.full(len(used), _ENDLESS, np.int16)], [np.full(len(rules), _ENDLESS)]
    varies, has_converged = counts > 1, False

    def total(values: NDArray[Any]) -> NDArray[Any]:
        return np.bincount(users, values[parts], len(used))

    while not has_converged and len(sizes) <= MAX_DEPTH:
        size = 1 + total(np.where(min_sizes[-1] == _ENDLESS, np.inf, min_sizes[-1]))
        sizes.append(np.where(size < np.inf, size.clip(max=_TOO_LARGE), _ENDLESS).astype(np.int16))
        min_sizes.append(np.minimum.reduceat(sizes[-1], firsts[:-1]))
        inherits = np.add.reduceat(total(varies), firsts[:-1]) > 0
        is_unchanged = np.array_equal(min_sizes[-1], min_sizes[-2])
        has_converged = is_unchanged and not (inherits & ~varies).any()
        varies |= inherits
    _check_termination(rules, min_sizes[-1] == _ENDLESS, has_converged)
    owners = np.repeat(np.arange(len(rules)), counts)
    known: dict[tuple[int, ...], int] = {}
    shapes = [known.setdefault(each, len(known)) for each in used]
    flat = (
        np.array(each, np.int32) for each in (firsts, owners, part_firsts, parts, shapes, varies)
    )
    tables = np.column_stack(sizes), np.column_stack(min_sizes).astype(np.int16)
    return GrammarTables._make([*flat, *tables, 0])


def _check_termination(
    rules: Sequence[GrammarRule], is_endless: NDArray[np.bool_], is_sure: bool
) -> None:
    """Name a rule that needs itself, and not one that merely needs such a rule."""
    if not is_endless.any():
        return
    at, seen = int(is_endless.argmax()), set()
    while is_sure and at not in seen:
        seen.add(at)
        at = next(part for part in rules[at].alternatives[0].rules if is_endless[part])
    fault = "never ends. Give it an alternative that does not lead back to it"
    if not is_sure:
        fault = f"does not end within {MAX_DEPTH:,} levels. Give it a shallower alternative"
    raise InputError(f"The rule {rules[at].name} in line {rules[at].line} of the grammar {fault}.")
