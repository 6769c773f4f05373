"""Functions of six numbers from -2 to 2, written in the many ways that people write them."""

import dataclasses
import functools
import itertools
import math
from collections import namedtuple
from math import cos, pi

import numba
import numpy as np
import pandas as pd

import warpbreed as wb

PROGRAMS = []
rng = np.random.default_rng(5)
MATRIX, TIMES = rng.normal(size=(6, 6)), np.linspace(0, 3, 40)
FRAME = pd.DataFrame({"t": TIMES, "y": np.exp(-TIMES)})
EDGES = [(int(a), int(b), w) for a, b, w in rng.uniform(0, 6, (30, 3))]
SETTINGS = {"weights": [1, 2.5, 3], "name": "steel", "on": True}
State = namedtuple("State", "position speed")


def program(function):
    PROGRAMS.append(function)
    return function


@program
def loop_with_an_integer_start(x):
    """A docstring."""
    total = 0
    for j in range(len(x)):
        total += x[j] ** 2 - 10 * cos(2 * pi * x[j]) + 10
    return total


@program
def early_returns(x):
    if x[0] > 1:
        return 1
    elif x[0] < -1 and not x[1] > 0:
        return math.inf
    for value in x:
        if -0.1 < value <= 0.1:
            return value
    return x[-1] if x[2] or x[3] else 0


@program
def break_continue_and_else(x):
    found = -1
    for i in range(1, 6, 2):
        if x[i] < 0:
            continue
        for j in range(i, -1, -1):
            if x[j] > 1.5:
                found = 10 * i + j
                break
        else:
            continue
        break
    else:
        found = 99
    return found, i


@program
def while_loops(x):
    n, steps = int(abs(x[0]) * 20) + 1, 0
    while n != 1:
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        steps += 1
    guess = 1.0
    while True:
        better = (guess + abs(x[1]) / guess) / 2
        if abs(better - guess) < 1e-6:
            break
        guess = better
    return steps, better


@program
def a_best_that_starts_as_none(x):
    best = where = None
    for at, value in enumerate(x, start=1):
        if best is None or value < best:
            best, where = value, at
    return best, where


def slope(y, t, rates):
    return np.array([rates[0] * y[0] - rates[1] * y[0] * y[1], y[0] * y[1] - y[1] + 0.1 * t])


@program
def runge_kutta(x):
    y, h, path = np.array([1, 2]), 0.01, []
    for t in TIMES:
        k1 = slope(y, t, x)
        k2 = slope(y + h / 2 * k1, t + h / 2, rates=x)
        k3 = slope(y + h / 2 * k2, t + h / 2, x)
        y = y + h / 6 * (k1 + 2 * k2 + 2 * k3 + slope(y + h * k3, t + h, x))
        path.append(y)
    return np.mean((np.array(path)[:, 0] - FRAME["y"].to_numpy()) ** 2), len(path), y[1]


@program
def swapped_buffers(x):
    now, later = np.zeros(50), np.empty(50)
    now[20:26] = x
    for _ in range(7):
        later[:] = now
        later[1:-1] += 0.2 * (now[2:] - 2 * now[1:-1] + now[:-2])
        now, later = later, now
    return now @ np.arange(50), later.max()


@program
def overlapping_slices(x):
    a = x * 1
    a[1:] = a[:-1]
    a[::-1] += a
    b = a[2:4]
    b *= 3
    a[0], a[5] = a[5], a[0]
    return a


def clear_first(values):
    values[0] = 0
    return 1


@program
def changes_reach_the_caller_in_order(x):
    before = x + 1
    total = x * 2 + clear_first(x)
    return before[0], total[0], x[0]


@program
def a_long_expression_sees_the_array_as_it_was(x):
    a = np.zeros(100)
    a[:6] = x
    b = a + 1
    a[0] = 50
    c = np.sin(np.arange(100) * x[0])
    return b.sum(), a.sum(), np.sum(c * c) + c[int(abs(x[1]) * 40)]


@program
def views_of_a_folded_array(x):
    a = np.arange(8.0)
    b = a[2:]
    b[1] = x[0]
    grid = np.eye(3)
    grid[1] += x[:3]
    return a, grid.ravel()


@program
def lists(x):
    counts, table = [0] * 4, [[0.0] * 3 for _ in range(2)]
    for value in x:
        counts[int(value + 2) % 4] += value
        table[int(value > 0)][int(abs(value))] += 1
    positive = [v * 2 for v in x if v > 0]
    squares = [t * x[0] for t in TIMES]
    squares[3] = 5
    return counts, table[0][1], table[1][0], len(positive), sum(positive), max(squares), squares[-2]


@program
def generators(x):
    return (
        sum(100 * (b - a * a) ** 2 for a, b in zip(x[:-1], x[1:], strict=False)),  # noqa: RUF007
        sum(x[i] * x[j] for i in range(6) for j in range(i) if i + j != 5),
        max(abs(x) for x in x),
        min([v + i for i, v in enumerate(reversed(x))]),
        any(v > 1.8 for v in x) + 2 * all(v > -1.8 for v in x),
        math.prod(v for v in x),
        sum(map(abs, x)),
        sum(w * x for w in SETTINGS["weights"])[2],
    )


@program
def built_ins(x):
    a, b, *rest = x
    return (
        *(min(a, b, 0), max(x), sum(x), sum(rest), abs(a), round(a * 10), round(b, 2), pow(a, 3)),
        *divmod(a, b),
        *(int(a * 5), float(a > 0), bool(int(b)), sorted(x)[1], len(rest), tuple(x)[3], list(x)[4]),
        *(int(a) in (0, 2), int(b) not in [1], isinstance(a, float), isinstance(x, np.ndarray)),
    )


@program
def the_math_module(x):
    a, b = float(x[0]), abs(float(x[1])) + 0.1
    return (
        *(math.sqrt(b), math.log(b), math.log(b, 3), math.log10(b), math.log1p(b), math.exp(a)),
        *(math.atan2(a, b), math.hypot(a, b, 2), math.floor(a), math.ceil(a), math.trunc(a)),
        *(math.erf(a), math.erfc(a), math.gamma(b), math.lgamma(b), math.pow(b, a), math.tanh(a)),
        *(math.asin(a / 2), math.acosh(1 + b), math.fmod(a, b), math.copysign(b, a), math.fabs(a)),
        *(math.isnan(a), math.isfinite(a), math.radians(a), math.dist(x[:3], x[3:]), math.fsum(x)),
    )


@program
def powers_of_two(x):
    total = 0.0
    for k in range(100):
        weight = 2**-k
        total += weight * math.sin(x[0] * 2**k) + 2 ** (-0.35 * k) + 1 / 3**k
    return total, sum(3**k + (1 << k) for k in range(30))


@program
def integers_and_booleans(x):
    i, j = np.int64(x[0] * 9), np.int64(x[1] * 2)
    small = np.uint8(int(abs(x[2]) * 100))
    return (
        *(i // j, i % j, i / j, -i >> 1, i << 3, i & j, i | j, i ^ j, ~i, i**2, small * small),
        *((x[0] > 0) + (x[1] > 0), (float(x[0]) > 0) + (float(x[1]) > 0), (x > 0).sum()),
    )


@program
def closures_and_defaults(x, scale=2, *, shift=0.5):
    import math as m

    def bump(v, width=shift):
        return scale * m.exp(-((v - centre) ** 2) / width)

    centre = x[0]
    first = bump(x[1])
    centre = x[2]
    return first, bump(x[1], width=3), (lambda *vs, **ks: vs[1] + ks["k"])(*x[:2], k=x[3])


@dataclasses.dataclass
class Spring:
    stiffness: float

    @property
    def half(self):
        return self.stiffness / 2

    def step(self, state):
        return State(state.position + 0.1 * state.speed, state.speed - self.half * state.position)

    def __call__(self, v):
        return self.half * v * v


SPRING = Spring(0.3)


@numba.njit
def compiled_by_numba(a, b):
    return a * b + 1


TRIPLE = functools.partial(compiled_by_numba, b=3)


@program
def objects_and_named_tuples(x):
    state = State(x[0], 0)
    for _ in range(20):
        state = SPRING.step(state)
    state = state._replace(speed=2 * state.speed)
    return state, SPRING(x[1]), TRIPLE(x[2]), SETTINGS["name"] == "steel" and SETTINGS["on"]


@program
def mixed_tables(x):
    total = 0.0
    for a, b, weight in EDGES:
        total += weight * abs(x[a] - x[b])
    for function, power in [(math.sin, 1), (abs, 2)]:
        total += function(x[power]) ** power
    parts = {"a": x[0], "b": x[1]}
    for i in range(2):
        total += (math.cos, math.exp)[i](x[i]) + parts["ab"[i]]
    return total + sum(parts.values()) + SETTINGS["weights"][int(abs(x[0]))]


@program
def subscripts(x):
    grid, i = x.reshape(2, 3), int(abs(x[0]) * 2.4)
    order = np.argsort(x)
    return (
        *(grid[1, -1], grid[:, 1], grid.T[2], grid[..., 0], grid[None, 0, ::2], x[-i], x[order]),
        *(x[i:].sum(), x[:i].sum(), x[i::-2].sum(), x[i : i + 2] @ x[:2], len(x[i:-1])),
        *(x[x > 0].sum(), grid[grid < 0].sum(), MATRIX[order[:-1], order[1:]], MATRIX[order][:, 0]),
        *(MATRIX[order[:2], 1:3], MATRIX[1:3, order[:3]], x[[0, -1]], grid[:, x[:3] > 0].sum()),
    )


@program
def assignments_by_subscript(x):
    a, grid = x.copy(), np.ones((3, 6))
    a[a < 0] = 0
    a[[0, 0, 2]] += 5
    grid[1] = x
    grid[:, 0] *= -1
    grid[x[:3] > 0, 1] = 7
    whole = np.zeros(6, dtype=int)
    whole[:] = x * 3
    whole.sort()
    with np.errstate(all="ignore"):
        a /= whole
    return a, grid, whole


@program
def a_score(x):
    return wb.Score((x[0], x[1:3]), [x[3], 1 - x[4:] ** 2])


GAPS = FRAME.assign(y=FRAME.y.where(FRAME.index % 7 > 0))


@program
def pandas_columns_with_gaps(x):
    errors = x[0] * np.exp(-x[1] * GAPS.t) - GAPS["y"]
    for _ in range(int(x[2] + 2)):
        errors = errors * 2
    return (
        *((errors**2).sum(), np.mean(errors), errors.std(), np.std(errors), errors.abs().max()),
        *(errors[GAPS.t > x[3]].sum(), errors[5:].min(), errors[3], np.clip(errors, 0, 1).var()),
        *(np.sum(errors.values), np.where(errors > 0, errors, 1).std(), GAPS.y.mean()),
        *(GAPS.t.iloc[int(x[4] * 9)], GAPS.t[int(x[4] + 2)], (FRAME @ x[:2]).std()),
        (GAPS.t.astype("Float64") * x[0]).sum(),
        sum(row.t * x[5] for row in GAPS.itertuples()),
    )


CITIES = [(0.0, 1.0), (2.0, 2.5), (4.0, 0.0), (1.0, 1.0), (3.0, 7.0), (5.0, 5.0)]
ROADS = {(a, b): MATRIX[a, b] for a in range(6) for b in range(6) if a != b}


@program
def tours(x):
    order = sorted(range(6), key=lambda i: round(x[i]), reverse=True)
    closed = [v for v in order if v > 0] + [0]
    return (
        sum(math.dist(CITIES[a], CITIES[b]) for a, b in itertools.pairwise(order)),
        sum(ROADS[a, b] for a, b in itertools.pairwise(closed)),
        sum(abs(order[i] - order[j]) == j - i for i, j in itertools.combinations(range(6), 2)),
        sum(a * b for a, b in itertools.product(x, repeat=2)),
        *(order, len({order[i] - i for i in range(6)}), len(set(np.round(x)))),
    )


@numba.vectorize
def vectorized(a):
    return a * a


@functools.cache
def cached(a):
    return a + 1


@program
def schedules(x):
    loads, totals, grid = [0.0] * 3, np.zeros(4), np.outer(x, x)
    for job in numba.prange(6):
        loads[loads.index(min(loads))] += abs(x[job])
    np.add.at(totals, (x + 2).astype(int), x)
    np.fill_diagonal(grid, 0)
    limits = [x[0]]
    limits.extend([x[1], 2])
    return (
        *(loads, totals, grid, sum(limits), list(x > 0).count(True), cached(x[0])),
        *(max(range(6), key=lambda i: x[i]), min((v for v in x if v > 1), default=-1)),
        vectorized(x[1]),
    )


@program
def tallies(x):
    bins, signs = (x + 2).astype(np.int8), (x > 0).astype(int)
    table, rows, marks = np.zeros((2, 4), int), np.zeros((4, 2)), np.zeros(6)
    np.add.at(table, (signs, bins), 1000)
    np.maximum.at(table, (1, bins[x > 1]), 1500)
    np.add.at(rows, bins, x[:2])
    np.subtract.at(rows, bins[:3], x.reshape(3, 2))
    np.add.at(marks, x > 0, 0.5)
    np.add.at(marks, bins[0], x[1])
    np.add.at(marks, [1, 2, 1], marks[:3])
    return table, rows, marks


SIX = wb.Reals(-2, 2, size=6)


def sums_of_every_kind(x, weights):
    total, count, product = 1.0, 0, 1.0
    for i in range(len(x) - 1):
        step = x[i + 1] - x[i]
        total = total + step * step - weights[i]
        if step > 0:
            count += 1
            product *= 1 + step / 100
    return total, count, product, np.sum(np.cos(x)), np.min(x), (x > 1.999).any(), x @ weights
