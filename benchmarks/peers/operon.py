"""Times Operon's interpreter on the random trees of `problems/random_trees.py`."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyoperon

from benchmarks.problems import random_trees
from benchmarks.timing import median_seconds


def operon_tree(tree, variables):
    def postfix(kind, *arguments):
        if kind == "const":
            return [pyoperon.Node.Constant(float(arguments[0]))]
        if kind == "var":
            node = pyoperon.Node.Variable(1.0)
            node.HashValue = variables[arguments[0]]
            return [node]
        # Operon's first argument is the one next to the operator.
        below = [node for argument in reversed(arguments) for node in postfix(*argument)]
        return [*below, getattr(pyoperon.Node, kind.capitalize())()]

    return pyoperon.Tree(postfix(*tree)).UpdateNodes()


def operon_seconds(device, unary_fraction, programs, rows):
    """The faster of two ways to run the trees on as many threads as the device has."""
    data = random_trees.table(rows)
    dataset, everything = pyoperon.Dataset(np.asfortranarray(data.T)), pyoperon.Range(0, rows)
    *inputs, target = sorted(dataset.Variables, key=lambda variable: variable.Index)
    variables = [variable.Hash for variable in inputs]
    trees = random_trees.random_trees(unary_fraction)
    theirs = [operon_tree(tree, variables) for tree in trees]
    outputs = np.empty(len(trees) * rows, np.float32)

    def in_one_call():
        pyoperon.EvaluateTrees(theirs, dataset, everything, outputs, device.threads)

    problem = pyoperon.Problem(dataset)
    problem.TrainingRange = problem.TestRange = everything
    problem.Target, problem.InputHashes = target, variables
    table, metric = pyoperon.DispatchTable(), pyoperon.MSE()
    evaluator = pyoperon.Evaluator(problem, table, metric, False)
    individuals = [pyoperon.Individual() for _ in theirs]
    for individual, tree in zip(individuals, theirs, strict=True):
        individual.Genotype = tree

    def score(first):
        random = pyoperon.RandomGenerator(first)
        for individual in individuals[first :: device.threads]:
            evaluator(random, individual)

    with ThreadPoolExecutor(device.threads) as pool:
        ways = in_one_call, lambda: list(pool.map(score, range(device.threads)))
        times = [median_seconds(device, way) for way in ways]

    with np.errstate(all="ignore"):
        exact = np.array(
            [np.broadcast_to(random_trees.reference(tree, data), rows) for tree in trees[:20]]
        )
    same = np.isclose(outputs.reshape(-1, rows)[:20], exact, rtol=0.01, equal_nan=True)
    if same.mean() < 0.9:
        raise RuntimeError("Operon did not compute the same trees.")
    return min(times) * programs / len(trees)
