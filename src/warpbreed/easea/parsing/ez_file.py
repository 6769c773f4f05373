"""Reads and checks a whole `.ez` file."""

import re
from pathlib import Path
from typing import NamedTuple

from warpbreed.easea.parsing.classes import TREE_NODE, EzClass, EzField, read_classes
from warpbreed.easea.parsing.opcodes import Opcode, read_opcodes
from warpbreed.easea.parsing.parameters import Parameters, read_parameters
from warpbreed.easea.parsing.sections import SourceText, Warn, read_sections, section_title

GLOBAL_CODE = "header", "declarations", "functions"
_TEMPLATES = re.compile(r"\bm_problem\s*\(|\bm_objective\b|\bTI\s*::")
_UNUSED = {
    "cmake": "the CMake section is not run. Set CXXFLAGS and LDFLAGS for other code.",
    "serialization": "this section is not needed: individuals are saved field by field.",
}


class EzFile(NamedTuple):
    """A parsed `.ez` file: its sections, classes, GP opcodes and parameters."""

    file: str
    sections: dict[str, SourceText]
    classes: list[EzClass]
    opcodes: list[Opcode]  # none unless it evolves trees
    parameters: Parameters
    folder: str  # absolute, since a worker has another working directory

    def section(self, name: str) -> SourceText:
        return self.sections.get(name, SourceText(self.file, 1, ""))

    def has(self, name: str) -> bool:
        return not self.section(name).is_empty

    def mentions(self, name: str) -> bool:
        return any(section.mentions(name) for section in self.sections.values())

    @property
    def genome(self) -> EzClass:
        return self.classes[-1]

    @property
    def evaluator(self) -> str:
        """The section to blame for a crash during evaluation."""
        return "evaluator for each fc" if self.opcodes else "evaluator"

    @property
    def tree(self) -> EzField | None:
        fields = self.genome.instance_fields
        return next((each for each in fields if each.type == TREE_NODE and each.is_pointer), None)

    @property
    def vector(self) -> EzField | None:
        """The array that CMA-ES would search: the genome's first, if it holds floats."""
        first = next((each for each in self.genome.instance_fields if each.sizes), None)
        return first if first and first.type in ("float", "double") else None

    @property
    def looks_like_cmaes(self) -> bool:
        """Whether there is a vector, and no operator that would change the genome."""
        vector, operators = self.vector, ("initialiser", "crossover", "mutator")
        names = f"(?:Genome|child|this|{vector and vector.name})"
        return bool(vector) and not any(self.section(each).mentions(names) for each in operators)


def read_ez_file(source: SourceText, warn: Warn) -> EzFile:
    sections = read_sections(source, warn)
    for section in sections.values():
        if found := _TEMPLATES.search(section.blanked()):
            raise section.error(
                "this needs the C++ templates of EASEA's multi-objective and DE algorithms, which "
                "warpbreed lacks. Write the function in Python, and use wb.minimize with wb.NSGA2, "
                "or with wb.DE for one objective.",
                found.start(),
            )
    if not sections:
        raise source.error(
            "there is no section, such as `\\User classes:`. Name a .ez file, saved as UTF-8 or "
            "Latin-1."
        )

    def require(*names: str) -> None:
        for name in (name for name in names if name not in sections):
            raise source.error(
                f"the file ends without a section `{section_title(name)}:`. Add it.",
                len(source.code.rstrip()),
            )

    require("classes", "parameters")
    classes, parameters = read_classes(sections["classes"]), sections["parameters"]
    folder = str(Path(source.file).absolute().parent)
    program = EzFile(source.file, sections, classes, [], read_parameters(parameters, warn), folder)
    if program.tree and "operators" in sections:
        require("evaluator for each fc", "evaluator accumulator")
        program = program._replace(opcodes=read_opcodes(sections["operators"]))
    else:
        require("operators" if program.tree else "evaluator")
    require("crossover", "mutator")
    _warn_of_pitfalls(program, warn)
    return program


def _warn_of_pitfalls(program: EzFile, warn: Warn) -> None:
    for name in filter(program.has, _UNUSED):
        warn(f"{program.section(name).location()}: {_UNUSED[name]}")
    evaluator = program.section("evaluator accumulator" if program.opcodes else "evaluator")
    if not evaluator.mentions("return"):
        where = evaluator.location()
        warn(f"{where}: the evaluator has no `return`. End it with one for the fitness.")
    for section in program.sections.values():
        if found := re.search(r"\btossCoin\s*\(\s*(\d{1,3})\s*\)", section.blanked()):
            warn(
                f"{section.location(found.start())}: as in EASEA 3.2, tossCoin({found[1]}) is true "
                f"{min(100, int(found[1]) + 1)}% of the time. For a probability, write a decimal."
            )
