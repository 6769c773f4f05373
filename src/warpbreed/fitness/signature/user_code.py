"""Tells the user's own modules, classes and functions from those of libraries."""

import contextlib
import importlib
import importlib.util
import os
import sys
import sysconfig
from types import FunctionType, ModuleType
from typing import Any

from warpbreed.fitness.signature.accesses import Import

_OURS = __name__.partition(".")[0]
_LIBRARY_PACKAGES = (_OURS, "numpy", "scipy", "numba", *sys.stdlib_module_names)
_STANDARD_LIBRARY = sysconfig.get_path("stdlib"), os.path.join(sys.base_prefix, "DLLs")
_INSTALLED = ("site-packages", "dist-packages")


class UserCode:
    """The user's code: all that is not installed, and the fitness function's own package."""

    def __init__(self, function: Any) -> None:
        function = getattr(function, "func", function)  # of a partial
        package = _package(getattr(function, "__module__", None))
        self._root_package = None if package in _LIBRARY_PACKAGES else package
        self._is_user_module: dict[str | None, bool] = {}

    def __contains__(self, value: Any) -> bool:
        if isinstance(value, ModuleType):
            return self._has_module(value.__name__)
        if isinstance(value, FunctionType):  # a decorator copies `__module__`, but not globals
            return self._has_module(value.__globals__.get("__name__"))
        return isinstance(value, type) and self._has_module(value.__module__)

    def _has_module(self, name: str | None) -> bool:
        if name not in self._is_user_module:
            spec = getattr(sys.modules.get(name or ""), "__spec__", None)
            self._is_user_module[name] = name == "__main__" or self._has_spec(name, spec)
        return self._is_user_module[name]

    def _has_spec(self, name: str | None, spec: Any) -> bool:
        if _package(name) == self._root_package:
            return True
        if spec is None:
            return _package(name) not in _LIBRARY_PACKAGES
        origin = spec.origin or str(spec.submodule_search_locations)
        is_standard = origin in ("built-in", "frozen") or origin.startswith(_STANDARD_LIBRARY)
        return not (is_standard or _package(name) == _OURS or any(p in origin for p in _INSTALLED))

    def imported(self, statement: Import, package: str | None) -> ModuleType | None:
        """Return the user's module that an import names. Load it if every call would load it."""
        with contextlib.suppress(Exception, SystemExit):  # the function will meet the error itself
            name = importlib.util.resolve_name("." * statement.level + statement.module, package)
            if name not in sys.modules and statement.is_certain:
                spec = importlib.util.find_spec(_package(name))
                if spec and self._has_spec(name, spec):
                    importlib.import_module(name)
            if (module := sys.modules.get(name)) in self:
                return module
        return None


def _package(module: object) -> str:
    return str(module).partition(".")[0]
