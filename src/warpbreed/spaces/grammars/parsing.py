"""Finds the smallest derivation of a sentence, for an x0 that the user gives as text."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from warpbreed.errors import InputError
from warpbreed.spaces.grammars.bnf import Alternative
from warpbreed.spaces.grammars.derivations import node_of
from warpbreed.spaces.grammars.space import GrammarSpace

_MAX_STEPS = 10_000_000

Tree = tuple[int, tuple["Tree", ...]]  # an alternative, and the trees of its rules
Chart = dict[tuple[int, int], dict[int, tuple[int, Tree]]]  # [rule, start][end]: size and tree


def derivation(space: GrammarSpace, sentence: str, what: str) -> NDArray[Any] | None:
    """Parse bottom-up, one level higher in each round, so that left recursion is no trouble."""
    parser, chart = _ChartParser(sentence, space.genes, what), Chart()
    owners = space.tables.owners.tolist()
    openings = [parser.occurrences(each.texts[0]) for each in space.alternatives]
    for _ in range(space.depth):
        higher, has_grown = {key: dict(ends) for key, ends in chart.items()}, False
        for number, alternative in enumerate(space.alternatives):
            for start in openings[number]:
                for end, (size, parts) in parser.parses(alternative, start, chart).items():
                    ends = higher.setdefault((owners[number], start), {})
                    if end not in ends or size < ends[end][0]:
                        ends[end], has_grown = (size, (number, parts)), True
        chart = higher
        if not has_grown:
            break
    whole = chart.get((0, 0), {}).get(len(sentence))
    return None if whole is None else _row(whole[1], space.genes)


class _ChartParser:
    def __init__(self, sentence: str, max_nodes: int, what: str) -> None:
        self._sentence, self._max_nodes, self._what, self._steps = sentence, max_nodes, what, 0

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > _MAX_STEPS:
            raise InputError(
                f"{self._what} has a sentence that is too long to parse with this grammar. Give a "
                "shorter one, or go on from a checkpoint."
            )

    def occurrences(self, text: str) -> list[int]:
        starts = [self._sentence.find(text)]
        while starts[-1] >= 0:
            self._spend(1)
            starts.append(self._sentence.find(text, starts[-1] + 1))
        return starts[:-1]

    def parses(
        self, alternative: Alternative, start: int, chart: Chart
    ) -> dict[int, tuple[int, tuple[Tree, ...]]]:
        """For each end, the size and the subtrees."""
        found: dict[int, tuple[int, tuple[Tree, ...]]] = {
            start + len(alternative.texts[0]): (1, ())
        }
        self._spend(1)
        for rule, text in zip(alternative.rules, alternative.texts[1:], strict=True):
            earlier, found = found, {}
            for at, (size, parts) in earlier.items():
                self._spend(1 + len(ends := chart.get((rule, at), {})))
                for end, (added, tree) in ends.items():
                    bound = found.get(end + len(text), (self._max_nodes + 1,))[0]
                    if size + added < bound and self._sentence.startswith(text, end):
                        found[end + len(text)] = size + added, (*parts, tree)
        return found


def _row(tree: Tree, genes: int) -> NDArray[Any]:
    nodes, waiting = [], [(1, tree)]
    while waiting:
        depth, (number, parts) = waiting.pop()
        nodes.append(node_of(depth, number))
        waiting += ((depth + 1, part) for part in reversed(parts))
    return np.pad(np.array(nodes, np.int32), (0, genes - len(nodes)))
