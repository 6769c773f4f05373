"""Writes a program as C++, with `#line` directives so that errors point at the `.ez` file."""

import os
import re
from collections.abc import Iterable, Iterator

from warpbreed.easea.codegen.layout import GlobalScope
from warpbreed.easea.parsing.classes import GENOME, TREE_NODE, EzClass
from warpbreed.easea.parsing.ez_file import EzFile
from warpbreed.easea.parsing.opcodes import CONSTANT
from warpbreed.easea.parsing.sections import NAME, SourceText

INDIVIDUAL = "IndividualImpl"
# Each section's result, its arguments, and how it ends if the program's code does not.
_METHODS = {
    "initialiser": ("void", "", ""),
    "crossover": ("void", f"{INDIVIDUAL}& parent2, {INDIVIDUAL}& child", ""),
    "mutator": ("double", "", "return 0;"),
    "bound checking": ("void", "", ""),
    "optimiser": ("void", "int currentIteration", ""),
    "evaluator": ("float", "", "return fitness;"),
    "display": ("void", "std::ostream& os", ""),
}
_HOOKS = {
    "before": "BEFORE",
    "cuda": "CUDA",
    "beginning": "BEGINNING",
    "before reduce": "BEFORE_REDUCE",
    "end": "END",
    "after": "AFTER",
    "instead evaluation": "INSTEAD",
}
# EASEA's names. A section gets those that it uses, unless the program defines them itself.
_NAMES = {
    "currentGeneration": "wb_::control->generation",
    "NB_GEN": "wb_::control->generations",
    "MUT_PROB": "wb_::control->mutation",
    "XOVER_PROB": "wb_::control->crossover",
    "POP_SIZE": "EA->population->parentPopulationSize",
    "PARENT_POP_SIZE": "EA->population->parentPopulationSize",
    "OFFSPRING_SIZE": "EA->population->offspringPopulationSize",
    "evolutionaryAlgorithm": "EA",
    "population": "EA->population",
}
# EASEA's headers include these. Here each is included only if used, to save compile time.
_HEADERS = {
    **{name: rf"{name}\s*<" for name in ("array", "bitset", "complex", "deque", "list", "map")},
    **{name: rf"{name}\s*<" for name in ("queue", "set", "stack", "tuple", "unordered_map")},
    "chrono": r"chrono\s*::",
    "functional": r"function\s*<",
    "memory": r"(?:shared|unique)_ptr\s*<",
    "random": r"mt19937|default_random_engine|random_device|(?:normal|uniform_\w+)_distribution",
    "sys/time.h": r"gettimeofday\s*\(",
    "unistd.h": r"(?:getpid|u?sleep)\s*\(",
}
_USER_MACROS = {"INSTEAD_EVAL_STEP", "NO_FITNESS_CASES", "VAR_LEN"}
_BARE_RETURN = re.compile(r"\breturn(?=\s*;)")


def function_name(section: str) -> str:
    return "wb_" + section.replace(" ", "_")


def host_source(program: EzFile) -> str:
    """The program's C++, without the part that `entry_source` appends."""
    declarations, scope = program.section("declarations"), GlobalScope(program)
    code = "\n".join(section.blanked() for section in program.sections.values())
    parts = [
        f"#include <{name}>" for name, use in _HEADERS.items() if re.search(rf"\b(?:{use})", code)
    ]
    parts.append("#include <host.hpp>")
    parts += [f"struct {each.name};" for each in program.classes if each.name != GENOME]
    parts += [f"using wb_::as_cuda::{name};" for name in ("min", "max") if name not in scope.names]
    if program.opcodes:
        parts += _opcode_tables(program)
    middle = scope.class_offset(INDIVIDUAL)
    parts += [_with_lines(program.section("header")), _with_lines(declarations.slice(0, middle))]
    parts += _classes(program, scope.late_macros(middle))
    parts.append(_with_lines(declarations.slice(middle, len(declarations.code))))
    parts.append(_with_lines(program.section("functions")))
    if program.opcodes:
        parts += _tree_score(program, scope)
    return "\n".join([*parts, *_methods(program, scope), *_hooks(program, scope), ""])


def entry_source(program: EzFile, read: Iterable[str], variables: Iterable[str]) -> str:
    """The runtime's entry point. It lists globals, which are known only after preprocessing."""
    lines = [
        f"wb_::Program wb_made = wb_::program_of<{INDIVIDUAL}>();",
        "wb_made.hook = wb_hook;",
        "wb_made.evaluates_itself = [] { return bool(INSTEAD_EVAL_STEP) && "
        f"{int(program.has('instead evaluation'))}; }};",
        *(f"wb_made.read_by_evaluator.push_back(wb_::global(::{name}));" for name in read),
        *(f"wb_made.globals.push_back(wb_::global(::{name}));" for name in variables),
    ]
    if vector := program.vector:
        lines.append(
            f"wb_made.take_point = []({INDIVIDUAL}* wb_it) "
            f"{{ wb_::take_point(wb_it->{vector.name}); }};"
        )
        lines.append(f"wb_made.sizes.point = std::extent_v<decltype({INDIVIDUAL}::{vector.name})>;")
    evaluator = ""
    if program.opcodes:
        lines += [
            "wb_made.count_cases = [](std::vector<float>* wb_table) "
            "{ wb_::count_cases(NO_FITNESS_CASES, VAR_LEN, wb_table); };",
            f"wb_made.list_steps = []({INDIVIDUAL}* wb_it, std::vector<wb_::Step>& wb_steps) "
            "{ wb_::list_steps(wb_it->wb_tree(), wb_steps); };",
            f"wb_made.write_row = []({INDIVIDUAL}* wb_it, int* wb_row, int wb_room) "
            "{ wb_::write_row(wb_it->wb_tree(), wb_row, wb_room); };",
        ]
        evaluator = (
            f"float {INDIVIDUAL}::wb_evaluator() "
            "{ return wb_score(*this, wb_::Tape(wb_tree()).wb_cases()); }"
        )
    code = (
        f"{evaluator} const wb_::Program& wb_::program() {{ static const wb_::Program wb_all = "
        f"[] {{ {' '.join(lines)} return wb_made; }}(); return wb_all; }}\n"
    )
    names_used = sorted(set(re.findall(NAME, code)) - _USER_MACROS)
    undefs = map("#undef {}".format, names_used)
    return "\n".join([*undefs, _line(program.section("declarations")), code])


def line_directive(file: str, line: int) -> str:
    name = re.sub(rb"[^\w ./:+-]", lambda byte: rb"\%03o" % ord(byte[0]), os.fsencode(file))
    return f'#line {line} "{name.decode()}"'


def _line(text: SourceText, offset: int = 0) -> str:
    return line_directive(text.file, text.line_at(offset))


def _with_lines(text: SourceText) -> str:
    """The code between `#line` directives. Generated code after it gets its last line."""
    return f"\n{_line(text)}\n{text.code}\n\n{_line(text, len(text.code))}\n"


def _classes(program: EzFile, definitions: dict[str, str]) -> Iterator[str]:
    def expanded(text: str) -> str:
        for _ in range(8):  # one definition may use another
            text = re.sub(NAME, lambda name: definitions.get(name[0], name[0]), text)[:1000]
        return text

    for each in program.classes:
        is_genome = each.name == GENOME
        name = INDIVIDUAL if is_genome else each.name
        yield line_directive(program.file, each.line)
        yield f"struct {name}{f' : wb_::Individual<{name}>' * is_genome} {{"
        for field in each.fields:
            sizes = expanded(field.sizes).replace("[", "[int(").replace("]", ")]")
            yield line_directive(program.file, field.line)
            yield (
                f"{'static inline ' * field.is_static}{expanded(field.type)} "
                f"{'*' * field.is_pointer}{field.name}{sizes}{{}};"
            )
        members = [*_field_methods(each, name), *(_genome_members(program) if is_genome else ())]
        yield line_directive(program.file, each.line)
        yield " ".join(members) + " };"


def _field_methods(each: EzClass, name: str) -> Iterator[str]:
    """A class's visitor, and deep copying if it has pointers."""
    names = [field.name for field in each.instance_fields]
    visits = "".join(f'wb_each("{field}", {field}); ' for field in names)
    yield f"template <class wb_V> void wb_visit(wb_V wb_each) {{ {visits}}}"
    if pointers := [field.name for field in each.instance_fields if field.is_pointer]:
        base = f" : wb_::Individual<{name}>(wb_other)" * (each.name == GENOME)
        copies = "".join(f"wb_::wb_copy({field}, wb_other.{field}); " for field in names)
        swaps = "".join(f"wb_::wb_swap({field}, wb_other.{field}); " for field in names)
        swaps += "wb_::wb_swap<wb_::Head>(*this, wb_other); " * (each.name == GENOME)
        yield f"{name}() = default; {name}(const {name}& wb_other){base} {{ {copies}}}"
        yield f"{name}& operator=({name} wb_other) {{ {swaps}return *this; }}"
        yield f"~{name}() {{ {''.join(f'wb_::wb_release({field}); ' for field in pointers)}}}"


def _genome_members(program: EzFile) -> Iterator[str]:
    for section, (result, arguments, _) in _METHODS.items():
        yield f"{result} {function_name(section)}({arguments});"
    if program.tree:
        yield f"{TREE_NODE}*& wb_tree() {{ return {program.tree.name}; }}"


def _easea_aliases(scope: GlobalScope, *sections: SourceText, **more: str) -> str:
    """Declare those of EASEA's names that the sections use, as local references."""
    used = scope.names_used("\n".join(section.blanked() for section in sections))
    names = {name: meaning for name, meaning in _NAMES.items() if name not in scope.names} | more
    return "".join(f"auto&& {name} = {it}; " for name, it in names.items() if name in used and it)


def _methods(program: EzFile, scope: GlobalScope) -> Iterator[str]:
    fields = {field.name: "" for field in program.genome.fields}  # they keep their names
    for name, (result, arguments, last) in _METHODS.items():
        section, aliases = program.section(name), fields | {"population": "", "Genome": "*this"}
        if name == "evaluator" and program.opcodes:
            continue
        if name == "crossover":
            aliases["parent1"] = "*this"
        if name == "display" and section.is_empty:
            last = "os << toString(wb_tree());" if program.opcodes else "wb_show(os);"
        if name == "mutator":
            ends = [found.end() for found in _BARE_RETURN.finditer(section.blanked())]
            pieces = zip([0, *ends], [*ends, None], strict=True)
            section = section._replace(code=" 0".join(section.code[a:b] for a, b in pieces))
        yield _line(section)
        yield (
            f"{result} {INDIVIDUAL}::{function_name(name)}({arguments}) {{ "
            f"{_easea_aliases(scope, section, **aliases)}{{{_with_lines(section)}}} {last} }}"
        )


def _hooks(program: EzFile, scope: GlobalScope) -> Iterator[str]:
    calls = []
    for name in filter(program.has, _HOOKS):
        section, number = program.section(name), _HOOKS[name]
        count, items, kind = "argc", "argv", "char**"
        if name == "instead evaluation":
            count, items, kind = "popSize", "population", f"{INDIVIDUAL}**"
        known = _easea_aliases(scope, section, **{items: ""})
        yield _line(section)
        yield (
            f"static void {function_name(name)}(int {count}, {kind} {items}) "
            f"{{ {known}{{{_with_lines(section)}}} }}"
        )
        call = f"{function_name(name)}(wb_count, ({kind})wb_items);"
        calls.append(f"if (wb_it == wb_::{number}) {call}")
    # The program's macros may have the names of the sections.
    yield "\n".join(f"#undef {number}" for number in _HOOKS.values())
    yield "static void wb_hook(wb_::Section wb_it, int wb_count, void* wb_items)"
    yield f"{{ {' '.join(calls)} }}"


def _opcode_tables(program: EzFile) -> Iterator[str]:
    names = [opcode.name for opcode in program.opcodes]
    arities = ", ".join(str(opcode.arity) for opcode in program.opcodes)
    labels = ", ".join(opcode.label for opcode in program.opcodes)
    branches = sum(opcode.arity > 0 for opcode in program.opcodes)
    yield _line(program.section("operators"))
    yield (
        f"enum {{ {', '.join(names)}, OPCODE_SIZE, wb_BRANCHES = {branches}, "
        f"wb_CONSTANT = {names.index(CONSTANT) if CONSTANT in names else -1} }}; "
        f"constexpr int opArity[] = {{ {arities} }}; "
        f"const char* const opCodeName[] = {{ {labels} }};"
    )
    yield "#include <trees.hpp>"


def _tree_score(program: EzFile, scope: GlobalScope) -> Iterator[str]:
    sections = [program.section(f"evaluator {s}") for s in ("header", "for each fc", "accumulator")]
    header, each_case, accumulator = map(_with_lines, sections)
    fields = {"population": ""}
    fields |= {field.name: f"Genome.{field.name}" for field in program.genome.instance_fields}
    bodies = [opcode.body for opcode in program.opcodes]
    error = "float ERROR = 0; float& error = ERROR;"
    yield _line(sections[0])
    yield (
        "template <class wb_Self, class wb_Cases> "
        "float wb_score(wb_Self& Genome, wb_Cases wb_cases) "
        f"{{ {_easea_aliases(scope, *sections, *bodies, **fields)}{error} {{{header}"
        "auto wb_dispatch = [&](int wb_code, auto& wb_machine) { switch (wb_code) {"
    )
    for number, opcode in enumerate(program.opcodes):
        yield _line(opcode.body)
        yield (
            f"case {number}: return wb_machine(wb_::Arity<{opcode.arity}>(), "
            "[&](float OP1, float OP2, float ERC, float* INPUT) "
            f"{{ float RESULT = 0;{_with_lines(opcode.body)}return RESULT; }});"
        )
    yield (
        f"}} }}; ERROR = wb_cases.wb_sum({len(bodies)}, wb_dispatch, "
        "[&](float EVOLVED_VALUE, float OUTPUT, float* INPUT) "
        f"{{ {error} {{{each_case}}} return ERROR; }}); {{{accumulator}}} }} return ERROR; }}"
    )
