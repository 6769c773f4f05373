"""Turns a program into an executable, and finds out what its evaluator needs."""

from typing import NamedTuple

from warpbreed.easea.compiler import Compiler
from warpbreed.easea.declarations import BASIC_TYPES, declarations, is_name
from warpbreed.easea.dependencies import Dependencies, Needs
from warpbreed.easea.host_source import INDIVIDUAL, ending, function_of, host_source
from warpbreed.easea.program import Program
from warpbreed.errors import InputError


class Build(NamedTuple):
    """A compiled program. Its lists of globals are in the executable's order."""

    executable: bytes
    dependencies: Dependencies
    evaluator: Needs
    copied: list[str]  # the globals that a GPU needs from the host
    globals: list[str]  # those that the sections name, and that are not constant
    lacks_cuda_section: bool = False


def build(program: Program, processor: str) -> Build:
    """EASEA ignores the CUDA section on a CPU, so one that we cannot run only rules out a GPU."""
    try:
        return _build(program, processor)
    except InputError:
        if not program.has("cuda"):
            raise
    sections = {name: text for name, text in program.sections.items() if name != "cuda"}
    return _build(program._replace(sections=sections), processor)._replace(lacks_cuda_section=True)


def _build(program: Program, processor: str) -> Build:
    compiler, source = Compiler(program.file, program.folder, processor), host_source(program)
    preprocessed = compiler.preprocess(source)
    dependencies = Dependencies(declarations(preprocessed))
    evaluator = dependencies.of("wb_score" if program.opcodes else "wb_evaluator")
    everything = dependencies.of(INDIVIDUAL, "wb_score", *map(function_of, program.sections))
    variables = {mention.variable for mention in everything.globals}
    names = sorted({it.name for it in variables if not (it.is_opaque or it.is_constant)})
    copied = _copied(evaluator)
    executable = compiler.executable(source + ending(program, copied, names), preprocessed)
    return Build(executable, dependencies, evaluator, copied, names)


def _copied(evaluator: Needs) -> list[str]:
    """A constant is compiled in, unless a function or another such variable gives its value."""
    copied = dict[str, None]()
    settled = {
        name for it in evaluator.declarations if "constexpr" in it.words[:3] for name in it.names
    }
    for it in evaluator.declarations:
        for variable in (each for each in it.variables if not each.is_opaque):
            is_computed, at = False, variable.value.start
            while (at := at + 1) < variable.value.stop:
                word = it.words[at]
                if word == "sizeof":  # which needs no value
                    at = it.partners.get(at + 1, at + 1)
                elif is_name(word) and word not in BASIC_TYPES and word not in settled:
                    is_computed |= word in copied or it.word(at + 1) == "("
            if not variable.is_constant or (is_computed and "constexpr" not in it.words):
                copied[variable.name] = None
    return list(copied)
