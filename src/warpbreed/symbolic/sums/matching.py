"""Scores every atom of a dictionary as one more column of a least-squares fit, on a device.

An atom's gain is its product with the residual, squared, over the square norm that it has outside
the span of the fit's columns. One matrix product gives both for all atoms, as in orthogonal least
squares (Chen, Billings and Luo, 1989).
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from warpbreed.devices.base import Array, Device
from warpbreed.devices.warps import team_and_lane, team_argmin, team_size
from warpbreed.symbolic.sums.dictionary import Dictionary
from warpbreed.symbolic.sums.fitter import Floats

_PRODUCT_ROWS = 96  # the buffer of products has this many rows of all atoms
_MIN_PRODUCTS = 1 << 16
_MAX_VECTORS, _QUERIES = 256, 4
_BLOCKS_PER_E_FOLD, _MAX_BLOCK = 48, 1024
_DEPENDENT = 1e-13  # of an atom's square norm: less is lost in rounding


class Variant(NamedTuple):
    """A residual to explain, once some orthonormal directions have left a query's basis."""

    residual: Floats
    freed: Floats


class Query(NamedTuple):
    """Asks which atoms, times `weights` if given, add most to an orthonormal `basis`."""

    basis: Floats
    variants: list[Variant]
    weights: Floats | None = None


class Matches(NamedTuple):
    """The best atom of each block of the dictionary, in a row for each variant."""

    atoms: NDArray[np.intp]
    gains: Floats
    coefficients: Floats


class _Layout(NamedTuple):
    blocks: Array  # where each begins
    queries: (
        Array  # the first row of each one's vectors, of its variants' vectors, and its variants
    )
    variants: Array  # the row of each one's residual, which its freed directions follow to the next


class Matcher:
    """Holds a dictionary's atoms on a device."""

    def __init__(self, device: Device, dictionary: Dictionary) -> None:
        self._device, atoms, rows = device, len(dictionary.pairs), dictionary.factors.shape[1]
        edges, starts = [0], np.append(dictionary.family_starts, atoms)
        while edges[-1] < atoms:
            wanted = edges[-1] + min(1 + edges[-1] // _BLOCKS_PER_E_FOLD, _MAX_BLOCK)
            edges.append(int(starts[np.searchsorted(starts, min(wanted, atoms))]))
        self._edges = np.array(edges, np.int64)
        self._blocks, self._scales = device.upload(self._edges), device.empty(rows, np.float64)
        self._matrix = device.empty((rows, atoms), np.float64)
        self._square_matrix = device.empty((rows, atoms), np.float64)
        self._lengths = device.empty(atoms, np.float64)
        lists = map(device.upload, (dictionary.pairs, dictionary.multipliers, dictionary.factors))
        results = self._matrix, self._square_matrix, self._lengths
        self._compute = device.bind(_compute_atom, *lists, self._scales, *results, work=4 * rows)
        self._products = device.empty(max(_PRODUCT_ROWS * atoms, _MIN_PRODUCTS), np.float64)
        self._norms = device.empty(_QUERIES * atoms, np.float64)
        self._vectors = device.empty(2 * _MAX_VECTORS * rows, np.float64)
        self._indexes = device.empty(5 * _MAX_VECTORS + 3, np.int64)
        self._found = device.empty(3 * _MAX_VECTORS * len(edges), np.float64)

    def use(self, scales: Floats) -> None:
        """Compute the atoms on the rows, times the rows' scales, each with a norm of 1."""
        self._device.write(self._scales, scales)
        self._compute(range(len(self._lengths)))
        self._inverse_norms = self._device.download(self._lengths)

    def match(self, queries: Sequence[Query], share: float = 1.0) -> Matches:
        """Try this share of the atoms, the cheapest. All of the queries have weights, or none."""
        vectors = [_vectors_of(query) for query in queries]
        columns = min(
            math.ceil(share * len(self._lengths)), len(self._products) // max(map(len, vectors))
        )
        blocks = int(np.searchsorted(self._edges, columns, "right")) - 1
        room = min(_MAX_VECTORS, len(self._products) // columns)
        parts, first, used = [], 0, 0
        for number, each in enumerate([*vectors, None]):
            is_full = (
                each is None
                or used + len(each) > room
                or number - first >= len(self._norms) // columns
            )
            if is_full and number > first:
                parts.append(self._run(queries[first:number], vectors[first:number], blocks))
                first, used = number, 0
            used += 0 if each is None else len(each)
        atoms, gains, shares = np.concatenate(parts, axis=1)
        atoms = atoms.astype(np.intp)
        return Matches(atoms, gains, shares * self._inverse_norms[atoms])

    def _run(self, queries: Sequence[Query], vectors: Sequence[Floats], blocks: int) -> Floats:
        device, columns, row = self._device, int(self._edges[blocks]), 0
        places, variants = [], list[int]()
        for query in queries:
            places += [row, row := row + len(query.basis), len(variants) // 2]
            for variant in query.variants:
                variants += [row, row := row + 1 + len(variant.freed)]
        places += [row, row, len(variants) // 2]
        squares = [np.square(each.weights)[None] for each in queries if each.weights is not None]
        host = np.concatenate([*vectors, *squares])
        device.write(stored := _leading(self._vectors, *host.shape), host)
        indexes = self._indexes[: len(places) + len(variants)]
        device.write(indexes, np.array(places + variants, np.int64))
        products = _leading(self._products, row, columns)
        norms = _leading(self._norms, len(queries), columns)
        device.matmul(stored[:row], self._matrix, products)
        if squares:
            device.matmul(stored[row:], self._square_matrix, norms)
        layout = _Layout(
            self._blocks[: blocks + 1],
            indexes[: len(places)].reshape(-1, 3),
            indexes[len(places) :].reshape(-1, 2),
        )
        found = _leading(self._found, 3, len(variants) // 2, blocks)
        launch = device.bind(_best_of_block, products, norms, layout, found, work=2000)
        launch(range(len(queries) * blocks * device.team), len(squares))
        return device.download(found)


def _leading(buffer: Array, *shape: int) -> Array:
    """The start of a flat array, in this shape."""
    return buffer[: math.prod(shape)].reshape(shape)


def _vectors_of(query: Query) -> Floats:
    rows = [query.basis, *(part for v in query.variants for part in (v.residual[None], v.freed))]
    return np.concatenate(rows) * (1.0 if query.weights is None else query.weights)


def _compute_atom(
    item: int,
    pairs: Any,
    multipliers: Any,
    factors: Any,
    scales: Any,
    atoms: Any,
    squares: Any,
    inverses: Any,
) -> None:
    a, b, total = multipliers[pairs[item, 0]], factors[pairs[item, 1]], 0.0
    for i in range(len(a)):
        total += (a[i] * b[i] * scales[i]) ** 2
    inverses[item] = inverse = 1 / math.sqrt(total) if 0 < total < math.inf else 0.0
    for i in range(len(a)):
        atoms[i, item] = value = a[i] * b[i] * scales[i] * inverse if inverse else 0.0
        squares[i, item] = value * value


def _best_of_block(
    item: int, products: Any, norms: Any, layout: _Layout, found: Any, is_weighted: int
) -> None:
    team, lane = team_and_lane(item)
    count = len(layout.queries) - 1
    query, block = team % count, team // count
    first, last = layout.blocks[block], layout.blocks[block + 1]
    left = norms[query, first:last]
    for i in range(lane, len(left), team_size()):
        left[i] = (left[i] if is_weighted else 1.0) * (1 + _DEPENDENT)
    for row in range(layout.queries[query, 0], layout.queries[query, 1]):
        shares = products[row, first:last]
        for i in range(lane, len(left), team_size()):
            left[i] -= shares[i] * shares[i]
    for variant in range(layout.queries[query, 2], layout.queries[query + 1, 2]):
        residual, end = layout.variants[variant, 0], layout.variants[variant, 1]
        shares, best, winner, its_norm = products[residual, first:last], 0.0, lane, 1.0
        for i in range(lane, len(left), team_size()):
            norm = left[i]
            for row in range(residual + 1, end):
                norm += products[row, first + i] ** 2
            if shares[i] * shares[i] > best * norm and norm > 0:
                best, winner, its_norm = shares[i] * shares[i] / norm, i, norm
        if team_argmin(-best, winner, lane)[1] == winner:
            found[0, variant, block], found[1, variant, block] = first + winner, best
            found[2, variant, block] = shares[winner] / its_norm
