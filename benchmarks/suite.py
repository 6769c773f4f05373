"""What a suite is, and how the runner finds one.

A suite is a module in `benchmarks/suites` with one or more parts. A part is a generator, marked
with `@benchmark`, that yields records: flat dicts of what was run and what was measured.

The part's parameters are its options. `device`, `data`, `seeds`, `time`, `threads` and `peers` come
from the flags of those names. A part that takes `seed` is run once for each of `--seeds`. Any other
parameter needs a default, and is changed by `--set NAME=VALUE`.
"""

import importlib
import importlib.metadata
import inspect
import pkgutil
from collections.abc import Callable
from typing import NamedTuple

from benchmarks import suites


class Skipped(Exception):
    """Raised by a part that cannot run on this machine. The message is the reason."""


class Part(NamedTuple):
    """One experiment of a suite."""

    function: Callable
    formats: dict[str, str]
    needs: tuple[str, ...]

    @property
    def defaults(self):
        """Each parameter's default, or None where it has none."""
        parameters = inspect.signature(self.function).parameters.items()
        return {name: None if p.default is p.empty else p.default for name, p in parameters}


def benchmark(needs=(), **formats):
    """Mark a generator as a part of its module's suite.

    `needs` names the optional packages that it cannot run without. The other keywords give the
    format of a field in tables, such as `accuracy=".1%"`. The JSON keeps every digit.
    """
    return lambda function: Part(function, formats, tuple(needs))


def suite_names():
    return sorted(module.name for module in pkgutil.iter_modules(suites.__path__))


def load_suite(name):
    """Return the suite's docstring, and its parts by name."""
    module = importlib.import_module(f"{suites.__name__}.{name}")
    return module.__doc__, {key: each for key, each in vars(module).items() if type(each) is Part}


def installed_version(package):
    """The version of a package, named as pip names it, or None if it is missing."""
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return None


def require(package):
    """Return the package's version, or skip the part."""
    if version := installed_version(package):
        return version
    raise Skipped(f"{package} is not installed")
