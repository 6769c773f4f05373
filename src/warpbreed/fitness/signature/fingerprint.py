"""Digests of the nodes of a function's graph, which are the same in every process."""

import marshal
import os
import re
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np

from warpbreed.fitness.signature.lookup import SCALAR_TYPES
from warpbreed.fitness.signature.object_graph import BulkData, NamedValue, ObjectGraph, Unordered
from warpbreed.storage.digest import array_digest, hash_bytes

_MARSHAL_VERSION = 2  # the last in which equal values give equal bytes
_SORTING_DEPTH = 4


class _Visit(NamedTuple):
    """A node whose parts are being digested."""

    node: Any
    parts: Iterator[Any]
    digests: list[str]


class Fingerprinter:
    """Digests the nodes of an `ObjectGraph` in linear time, without recursion.

    On the way, `named` collects the digests of each variable, and `texts` every string.
    """

    def __init__(self, graph: ObjectGraph) -> None:
        self._graph = graph
        self._digests: dict[int, tuple[str, Any]] = {}  # with the nodes, so that no id is reused
        self.named: defaultdict[str, set[str]] = defaultdict(set)
        self.texts: set[str] = set()

    def digest(self, root: Any) -> str:
        path = [_Visit(None, iter([root]), [])]
        while True:
            node, parts, digests = path[-1]
            for part in parts:
                if (known := self._cached_digest(part)) is None:
                    self._digests[id(part)] = f"cycle to {len(path)}", part
                    path.append(_Visit(part, iter(self._parts(part)), []))
                    break
                digests.append(known)
            else:
                if len(path) == 1:
                    return hash_bytes("".join(digests).encode())
                path.pop()
                path[-1].digests.extend(self._finish(node, digests))

    def _cached_digest(self, node: Any) -> str | None:
        if type(node) is str:
            self.texts.add(node)
        if type(node) in SCALAR_TYPES:
            return _scalar_digest(node)
        return self._digests.get(id(node), (None,))[0]

    def _parts(self, node: Any) -> Any:
        if type(node) is BulkData:
            if isinstance(node.values, np.ndarray):
                return [array_digest(node.values)]
            if node.is_ordered:
                return [marshal.dumps(node.values, _MARSHAL_VERSION)]
            return [b"".join(sorted(marshal.dumps(each, _MARSHAL_VERSION) for each in node.values))]
        parts = self._graph.parts(node)
        # Where members refer to each other, their digests depend on which is met first.
        return sorted(parts, key=self._outline) if type(node) is Unordered else parts

    def _outline(self, node: Any, depth: int = _SORTING_DEPTH) -> str:
        """Return a sort key made of the scalars near a node."""
        if type(node) in SCALAR_TYPES:
            return _scalar_digest(node)
        is_opaque = type(node) in (set, frozenset, Unordered, BulkData) or isinstance(node, type)
        if not depth or is_opaque:
            return ""
        return str([self._outline(part, depth - 1) for part in self._graph.parts(node)[:20]])

    def _finish(self, node: Any, digests: list[str]) -> list[str]:
        kind = type(node)
        if kind is NamedValue:
            self.named[node.name].update(digests)
            return [] if node.is_optional else digests
        # The graph's own classes have no name here, so that they may be renamed.
        name = "" if str(kind.__module__).startswith("warpbreed.") else kind.__name__
        name = "path" if isinstance(node, PurePath) else name
        found = hash_bytes(f"{name}{sorted(digests) if kind is Unordered else digests}".encode())
        self._digests[id(node)] = found, node
        return [found]


def _scalar_digest(value: Any) -> str:
    if type(value) is bytes:
        return hash_bytes(value)
    return hex(value) if type(value) is int else repr(mask_temp_folder(value))


def mask_temp_folder(value: Any) -> Any:
    """Replace the random name of a temporary folder in a path, which is new in each process."""
    if type(value) is str and os.sep + "tmp" in value:
        return re.sub(re.escape(tempfile.gettempdir() + os.sep) + r"tmp\w{8}\b", "(tmp)", value)
    return value
