"""Rewrites the IR of one item so that a CPU core runs several items in SIMD lanes.

A simulation is a chain of steps that each wait for the last, which leaves most of a core idle.
Independent chains fill it, and LLVM packs them into vectors. Each line that depends on `%lane` is
repeated for every lane. The lanes share their branches, and go to `%diverged` if they disagree.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

LANE = "%lane"
_NAME = re.compile(r"%\w+")
_BRANCH = re.compile(r"br i1 (%\w+), (label %\w+), (label %\w+)")
_POINTER = re.compile(r"\* (%\w+)")


def vectorize(lines: Sequence[str], lanes: int) -> Iterator[str]:
    varying = _varying(lines)

    def of_lane(line: str, lane: int) -> str:
        line = line.replace(LANE, str(lane))
        return _NAME.sub(lambda name: name[0] + f".{lane}" * (name[0] in varying), line)

    for number, line in enumerate(lines):
        if varying.isdisjoint(_NAME.findall(line)):
            yield line
        elif branch := _BRANCH.fullmatch(line):
            condition, then, otherwise = branch.groups()
            votes = "0"
            for lane in range(lanes):
                yield f"%vote{number}.{lane} = zext i1 {condition}.{lane} to i8"
                yield f"%votes{number}.{lane} = add i8 {votes}, %vote{number}.{lane}"
                votes = f"%votes{number}.{lane}"
            yield f"switch i8 {votes}, label %diverged [i8 0, {otherwise} i8 {lanes}, {then}]"
        else:
            yield from (of_lane(line, lane) for lane in range(lanes))


def _varying(lines: Sequence[str]) -> set[str]:
    """The values that may differ between lanes, and the variables that may hold them."""
    dependents: dict[str, list[str]] = defaultdict(list)
    variables: dict[str, str] = {}  # the stack slot that each pointer leads into
    for line in lines:
        names, pointers = _NAME.findall(line), _POINTER.findall(line)
        if line.startswith("store") and pointers[-1] in variables:
            names.insert(0, variables[pointers[-1]])
        elif " = " not in line:
            continue
        elif " = alloca " in line:
            variables[names[0]] = names[0]
        elif pointers and " = load " not in line and pointers[0] in variables:
            variables[names[0]] = variables[pointers[0]]
        for name in names[1:]:
            dependents[name].append(names[0])
    varying, waiting = set(), [LANE]
    while waiting:
        if (name := waiting.pop()) not in varying:
            varying.add(name)
            waiting += dependents[name]
    return varying
