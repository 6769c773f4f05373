"""Benchmarks are not run here, but they must keep up with the library's names."""

import importlib

import pytest

from tests.helpers.paths import ROOT

SCRIPTS = sorted(path.stem for path in ROOT.glob("benchmarks/*.py"))
PEERS = {"cma", "cocoex", "evosax", "evox", "gplearn", "jax", "pymoo", "pyoperon", "torch"}


@pytest.mark.parametrize("name", SCRIPTS)
def test_a_benchmark_finds_what_it_imports(name):
    try:
        importlib.import_module(name)
    except ModuleNotFoundError as error:
        if error.name not in PEERS:
            raise
        pytest.skip(f"needs {error.name}")
