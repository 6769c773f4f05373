"""Bred trees are always valid, and each way of breeding does what it says."""

from collections import Counter

import numpy as np
import pytest

from tests.helpers.trees import ALL_OPERATORS, compute, genomes
from warpbreed.devices.random import Stream
from warpbreed.machine.operators import choose_operators
from warpbreed.spaces.trees import nodes
from warpbreed.spaces.trees.initialization import create
from warpbreed.spaces.trees.space import TreeSpace
from warpbreed.spaces.trees.variation import cross, mutate

GUARD = 0x12345678


def vary(item, parents, children, params, generation, crossing):
    """The last gene of each row is a guard that nothing may touch."""
    stream, child = Stream(7, 0, generation, item), children[item, :-1]
    if generation == 0:
        create(child, params, stream)
    elif crossing:
        cross(parents[item, :-1], parents[item - 1, :-1], child, params, stream)
    else:
        mutate(parents[item, :-1], child, params, stream)


def bred(device, space, parents, generation, crossing=False):
    guarded = device.upload(np.pad(parents, ((0, 0), (0, 1))))
    children = device.upload(np.full(guarded.shape, GUARD, np.int32))
    arguments = guarded, children, space.params(device), generation, crossing
    device.launch(vary, range(len(parents)), *arguments)
    children = device.download(children)
    assert np.all(children[:, -1] == GUARD)
    return children[:, :-1]


def parse(row, space):
    """Return the nested tree, checking every field on the way."""
    row = row.tolist()

    def subtree(at):
        node = row[at]
        assert node != GUARD
        if nodes.is_column(node):
            assert nodes.column_of(node) < space.columns
            return nodes.column_of(node), at + 1
        if not nodes.is_operator(node):
            assert np.isfinite(nodes.value_of(node))
            return float(nodes.value_of(node)), at + 1
        operator, end, arguments = space.operators[nodes.operator_of(node)], at + 1, []
        assert nodes.arity_of(node) == operator.arity
        for _ in range(operator.arity):
            argument, end = subtree(end)
            arguments.append(argument)
        assert nodes.length_of(node) == end - at
        return (operator.name, *arguments), end

    return subtree(0)[0]


def leaf_depths(tree):
    if not isinstance(tree, tuple):
        return [0]
    return [1 + depth for argument in tree[1:] for depth in leaf_depths(argument)]


@pytest.mark.parametrize("max_nodes", [1, 2, 3, 8, 36, 300])
@pytest.mark.parametrize("names", [None, ["+"], ["sin"], ["if"]])
def test_bred_trees_are_valid(device, names, max_nodes):
    space = TreeSpace(choose_operators(names) if names else ALL_OPERATORS, 3, max_nodes, True)
    population = np.zeros((200, max_nodes), np.int32)
    for generation in range(12):
        population = bred(device, space, population, generation, crossing=generation % 2 == 1)
        for row in population:
            parse(row, space)


def test_the_first_generation_is_ramped_half_and_half(device):
    space = TreeSpace(choose_operators(["+", "*"]), 3, 200)
    rows = bred(device, space, np.zeros((7000, 200), np.int32), 0)
    depths = [leaf_depths(parse(row, space)) for row in rows]
    full = Counter(max(leaves) for leaves in depths if min(leaves) == max(leaves))

    assert sorted(full) == list(range(7))
    # Seven depths, half of each full; growing seldom fills a deep tree.
    assert [full[depth] for depth in (4, 5, 6)] == pytest.approx([500] * 3, rel=0.15)
    assert sum(min(leaves) < max(leaves) for leaves in depths) > 1500


def test_crossover_swaps_in_any_one_subtree(device):
    space = TreeSpace(choose_operators(["+", "*", "sin"]), 5, 10)
    mother, father = ("+", 0, ("sin", 1)), ("*", 2, 3)
    parents = genomes([father, mother] * 1000, space.operators, 10)

    children = {parse(row, space) for row in bred(device, space, parents, 1, True)[1::2]}

    assert children == {
        child
        for part in (father, 2, 3)
        for child in (part, ("+", part, ("sin", 1)), ("+", 0, part), ("+", 0, ("sin", part)))
    }


def test_every_kind_of_mutation_happens(device):
    space = TreeSpace(choose_operators(["+", "*", "sin", "cos"]), 1000, 20)
    parent = ("+", ("sin", ("*", 0, 1)), 100.0)
    rows = bred(device, space, genomes([parent] * 4000, space.operators, 20), 1)
    children = Counter(parse(row, space) for row in rows)
    beside = [
        child[2] for child in children if isinstance(child, tuple) and child[:2] == parent[:2]
    ]

    assert sum(isinstance(c, float) and abs(c - 100) < 1 for c in beside) > 100  # constant
    assert children[("+", ("cos", ("*", 0, 1)), 100.0)] > 50  # point
    assert children[("sin", ("*", 0, 1))] > 10  # hoist
    assert children[("cos", parent)] > 10  # insertion
    assert any(max(leaf_depths(c)) == 2 and "100.0" not in str(c) for c in beside)  # subtree
    assert children[parent] < 400


@pytest.mark.parametrize("crossing", [False, True])
def test_a_graft_changes_nothing_until_it_is_fitted(device, crossing):
    space = TreeSpace(choose_operators(["+", "*", "sin"]), 3, 20, is_fitted=True)
    parent, features = ("*", 0, ("sin", 1)), np.random.default_rng(0).uniform(1, 2, (9, 3))
    rows = bred(device, space, genomes([parent] * 500, space.operators, 20), 1, crossing)
    children = [parse(row, space) for row in rows]
    grafted = [child for child in children if f"('*', {2.0**-30}, " in str(child)]
    assert len(grafted) > 20
    for child in grafted:
        np.testing.assert_allclose(compute(child, features), compute(parent, features), 1e-2)


def test_a_constant_never_overflows_into_a_column(device):
    space = TreeSpace(choose_operators(["+"]), 1, 1)
    for row in bred(device, space, genomes([3.4e38] * 1000, space.operators, 1), 1):
        parse(row, space)
