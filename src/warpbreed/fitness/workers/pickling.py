"""Pickles the user's functions for another process."""

import io
import operator
import pickle
import random
import sys
from types import FunctionType
from typing import Any

import cloudpickle
import numpy as np

from warpbreed.compiler.source import RECEIVED_SOURCES, text_of


class _Pickler(cloudpickle.Pickler):
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.copied: dict[str, FunctionType] = {}  # for each file, a function pickled by value

    def reducer_override(self, value: Any) -> Any:
        # After `from random import gauss`, every worker would get a copy of our random state.
        for module in (random, np.random):
            if value is module.random.__self__:
                return operator.attrgetter("random.__self__"), (module,)
        recipe = super().reducer_override(value)
        if isinstance(value, FunctionType) and recipe is not NotImplemented:
            self.copied[value.__code__.co_filename] = value
        return recipe


def pickle_function(value: Any, with_sources: bool = False) -> bytes:
    """Pickle a value. `with_sources` lets a machine without the files compile its functions."""
    # Under multiprocessing's spawn the user's script has this name, which no worker can import.
    if (script := sys.modules.get("__main__")) and script.__name__ == "__mp_main__":
        cloudpickle.register_pickle_by_value(script)
    pickler = _Pickler(file := io.BytesIO())
    pickler.dump(value)
    if with_sources:
        pickle.dump(list(map(text_of, pickler.copied.values())), file)
    return file.getvalue()


def unpickle_with_sources(data: bytes) -> Any:
    value = pickle.load(file := io.BytesIO(data))
    RECEIVED_SOURCES.extend(pickle.load(file))
    return value
