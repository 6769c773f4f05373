"""Proves from the compiler's PTX that an evaluator on a GPU changes nothing but its individual.

In PTX each store names its state space, unless it goes through a generic address. Such an address
can be a global's only if the code converts one, or loads one. gpu_source.py writes a kernel for
this check, which has the individual in shared memory, so a safe evaluator needs no global store.
"""

import re

from warpbreed.easea.parsing.sections import format_location

_FILE = re.compile(r'^\s*\.file\s+(\d+) "(.*?)"', re.M)
_LOCATION = re.compile(r"\.loc\s+(\d+) (\d+)")
_STORE = re.compile(r"(?:^|[\s{;])(?:st|atom|red)((?:\.[\w:]+)+)\s")
_PRIVATE = {"local", "shared", "param"}
_PRINTING = re.compile(r"^\.extern \.func.*\bvprintf\b", re.M)
_EXPOSED = re.compile(r"\bcvta\.global\b|\bgeneric\(")
_NOT_THE_EVALUATOR = re.compile(r"\.entry wb_expose\(.*?^\}", re.M | re.S)


def side_effect(ptx: str, loads_pointers: bool, ez_path: str) -> str | None:
    """Describe a possible side effect, such as "prints", with its line in `ez_path`."""
    if _PRINTING.search(ptx):
        return "prints"
    code = _NOT_THE_EVALUATOR.sub("", ptx)
    is_exposed = loads_pointers or _EXPOSED.search(code)
    files, where = dict(_FILE.findall(ptx)), ""
    for line in code.splitlines():
        if (found := _LOCATION.search(line)) and files.get(found[1], "").endswith(ez_path):
            where = f" ({format_location(ez_path, int(found[2]))})"
        if found := _STORE.search(line):
            spaces = set(re.split(r"[.:]", found[1]))
            if "global" in spaces or (is_exposed and spaces.isdisjoint(_PRIVATE)):
                return f"may change a global{where}"
    return None
