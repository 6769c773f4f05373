"""Writes a program's evaluator as CUDA C++, with only the declarations that it needs.

The declarations are the host's own, already preprocessed, so both compute the same thing.
"""

import re
from collections.abc import Iterator

from warpbreed.devices import nvrtc
from warpbreed.devices.cache import cached
from warpbreed.easea.codegen.build import CPP_DIR, BuiltProgram
from warpbreed.easea.codegen.declarations import Declaration
from warpbreed.easea.codegen.dependencies import is_in_class
from warpbreed.easea.codegen.host_source import INDIVIDUAL, line_directive
from warpbreed.easea.codegen.ptx_check import side_effect
from warpbreed.easea.parsing.ez_file import EzFile
from warpbreed.easea.parsing.sections import format_location
from warpbreed.errors import InputError

BLOCK, _WARP, _CASES_AT_ONCE = 64, 32, 4
_CONTAINERS = {"vector", "array", "list", "deque", "map", "set", "pair", "bitset", "complex"}
_RANDOM = {"random", "tossCoin", "globalRandomGenerator", "CRandomGenerator"}
# CUDA defines these names, so a program's own uses of them are renamed.
_CUDA_NAMES = re.compile(
    r"entry|warpSize|r?norm[fd]?|dim3|u?(?:char|short|int|long|float|double)[1-4]"
)
_ERROR = re.compile(r"^(.*?)\((\d+)\): (?:catastrophic )?error[^:]*: (.*)", re.M)

# With no individuals it loads the control block and, if they are given, the tables.
_ENTRY = """
extern "C" __global__ void entry(
    char* wb_data, float* wb_fitness, long long wb_first, long long wb_count,
    long long wb_purpose) {{
  if (!wb_count) {{
    const char* wb_from = (char*)wb_fitness;
    wb_::load(wb_::control, wb_from);
    if (!(wb_from = wb_data)) return;
    {cases}
    {loads}
    return;
  }}
  wb_::Word wb_item = wb_first + wb_::thread() / {team};
  if (wb_item >= wb_first + wb_count) return;
  wb_::begin_stream(*wb_::control, wb_purpose, wb_item);
  {score}
}}
"""
# Only for ptx_check.py to read. The first kernel keeps the globals from being optimised away.
_CHECKED = """
extern "C" __global__ void wb_expose(const volatile void** wb_to) {{ {exposed} }}
extern __shared__ long long wb_memory[];
extern "C" __global__ void entry(long long wb_item) {{
  char* wb_data = (char*)wb_memory;
  float* wb_fitness = (float*)wb_memory;
  {score}
}}
"""
_INDIVIDUALS = f"wb_fitness[wb_item] = (({INDIVIDUAL}*)wb_data)[wb_item].wb_evaluator();"
_TREES = """
  auto* wb_steps = (wb_::Step*)wb_data;
  auto* wb_starts = (long long*)wb_data + wb_item;
  int wb_member = threadIdx.x % {team};
  wb_::Cases<{lanes}, {team}> wb_cases{{
    wb_steps + wb_starts[0], wb_steps + wb_starts[1], wb_member}};
  wb_::OnlyTheTree wb_genome;
  float wb_value = wb_score(wb_genome, wb_cases);
  if (!wb_member) wb_fitness[wb_item] = wb_value;
"""


class GpuUnsupported(InputError):
    """The evaluator cannot run on a GPU. `reason` completes "The evaluator ..."."""

    def __init__(self, reason: str) -> None:
        super().__init__(f"The evaluator cannot run on a GPU: it {reason}. Use --device cpu.")
        self.reason = reason

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return GpuUnsupported, (self.reason,)


def choose_team_size(program: EzFile, build: BuiltProgram) -> int:
    """The GPU threads per individual: a warp if a tree's cases are independent, or else one."""
    last = program.section("evaluator accumulator")  # all of a team draw the same numbers there
    lines = range(last.line, last.line_at(len(last.code)) + 1)
    is_noisy = any(
        token.text in _RANDOM and not (token.file == last.file and token.line in lines)
        for decl in build.evaluator.declarations
        for token in decl.tokens
    )
    return _WARP if program.opcodes and not (program.has("evaluator header") or is_noisy) else 1


def gpu_source(program: EzFile, build: BuiltProgram) -> str:
    """Return the kernel. Raises GpuUnsupported unless it compiles and has no side effects."""
    if reason := next(_unsupported(program, build), None):
        raise GpuUnsupported(reason)
    is_gp, declarations = bool(program.opcodes), build.evaluator.declarations
    names = (name for each in declarations for name in each.names)
    renamed = {name: f"wb_own_{name}" for name in names if _CUDA_NAMES.fullmatch(name)}
    copied = [f"::{renamed.get(name, name)}" for name in build.copied]
    team = choose_team_size(program, build)
    headers = ["common.hpp", "device.cuh", *["cases.hpp"] * is_gp]
    score = _TREES.format(team=team, lanes=_CASES_AT_ONCE) if is_gp else _INDIVIDUALS

    def source(kernels: str) -> str:
        return "\n".join([
            f"#define WB_BLOCK {BLOCK}\n#define WB_HAS_TREES {int(is_gp)}",
            *((CPP_DIR / name).read_text() for name in headers),
            *(_device_code(each, build.copied, renamed) for each in declarations),
            line_directive(program.file, program.genome.line),
            kernels.replace("\n", " "),
        ])  # fmt: skip

    exposed = " ".join(f"*wb_to++ = &{name};" for name in copied)
    _check(source(_CHECKED.format(exposed=exposed, score=score)), program)
    loads = " ".join(f"wb_::load({name}, wb_from);" for name in copied)
    cases = "wb_::load_cases(wb_from, wb_first);" * is_gp
    return source(_ENTRY.format(cases=cases, loads=loads, team=team, score=score))


def _check(source: str, program: EzFile) -> None:
    try:
        ptx = cached(f"PTX {nvrtc.version()} {source}", lambda: nvrtc.ptx_of_cpp(source))
    except nvrtc.CudaCompileError as error:
        raise nvrtc_error(str(error)) from None
    if reason := side_effect(ptx.decode(errors="replace"), bool(program.opcodes), program.file):
        raise GpuUnsupported(reason)


def nvrtc_error(log: str) -> GpuUnsupported:
    """The error to raise for NVRTC's log."""
    if found := _ERROR.search(log):
        where = format_location(found[1], int(found[2]))
        return GpuUnsupported(f"does not compile there ({where}: {found[3]})")
    return GpuUnsupported(f"does not compile there ({' '.join(log.split()):.300})")


def _unsupported(program: EzFile, build: BuiltProgram) -> Iterator[str]:
    """Yield each reason why the evaluator cannot run on a GPU."""
    needs, classes = build.evaluator, {each.name: each for each in program.classes}
    if build.lacks_cuda_section:
        yield f"needs more of CUDA than cudaMemcpyToSymbol ({program.section('cuda').location()})"
    yield from _hidden_state(needs.declarations)
    if program.has("instead evaluation") and program.mentions("INSTEAD_EVAL_STEP"):
        yield f"is replaced by a hook ({program.section('instead evaluation').location()})"
    for use in needs.globals:
        if (variable := use.variable).is_pointer or variable.is_opaque:
            yield f"reads `{variable.name}`, which points into the host's memory ({use.location})"
    defined = {name for decl in needs.declarations for name in decl.names}
    stored = set(classes) if not program.opcodes else set()
    for decl in reversed(needs.declarations):  # types come before their variables
        if decl.variables or decl.names & (stored | {INDIVIDUAL}) or decl.words[0] == "typedef":
            stored |= set(decl.words)
        for member in (each for each in decl.members if each.is_pointer and not each.is_opaque):
            if decl.names & (stored | {INDIVIDUAL}):
                token = decl.tokens[decl.words.index(member.name)]
                yield f"needs `{member.name}`, a pointer into the host's memory ({token.location})"
        for pos, word in enumerate(decl.words):
            if word == "__float128" or (word, decl.word(pos + 1)) == ("long", "double"):
                yield f"uses floats of over 64 bits ({decl.tokens[pos].location})"
            if word in _CONTAINERS and decl.word(pos + 1) == "<" and word not in defined:
                yield f"needs `{word}`, which a GPU lacks ({decl.tokens[pos].location})"


def _hidden_state(declarations: list[Declaration]) -> Iterator[str]:
    """Yield reasons about state that the host may change, but that cannot be copied by name."""
    constant = {"const", "constexpr"}
    fields = {
        member.name
        for decl in declarations
        for member in decl.members
        if {"static", "inline"} <= member.type and not member.is_constant
    }
    for decl in declarations:
        members = {member.name for member in decl.members}
        for pos, word in enumerate(decl.words):
            where = decl.tokens[pos].location
            if word in fields and decl.words.count(word) > (word in members):
                yield f"uses the static field `{word}` ({where})"
            if word == "mutable" and is_in_class(decl, pos):
                yield f"needs a class with a mutable field ({where})"
            if word == "static" and decl.enclosing[pos] >= 0:
                rest = decl.outermost(range(pos, len(decl.words)))
                stop = next((k for k in rest if decl.words[k] in ("=", "(", "[", "{", ";")), pos)
                head = decl.words[pos - 1 : stop]
                if is_in_class(decl, pos) and (decl.word(stop) == "(" or head[-1] in fields):
                    continue
                if "*" in head:  # only a const after the last star is the variable's own
                    head = head[len(head) - head[::-1].index("*") :]
                if constant.isdisjoint(head):
                    yield f"keeps a static variable ({where})"


def _device_code(decl: Declaration, copied: list[str], renamed: dict[str, str]) -> str:
    """A declaration's code for the GPU. Copied variables lose their initialiser and `const`."""
    variables = [variable for variable in decl.variables if variable.name in copied]
    dropped = {pos for variable in variables for pos in variable.value}
    if variables:
        outermost = decl.outermost(range(len(decl.words)))
        dropped |= {pos for pos in outermost if decl.words[pos] == "const"}
    pieces, last = [], None
    for pos, (word, file, line) in enumerate(decl.tokens):
        if (file, line) != last:
            pieces.append(f"\n{line_directive(file, line)}\n")
            last = file, line
        if pos not in dropped:
            pieces.append(renamed.get(word, word).encode("ascii", "backslashreplace").decode())
    return " ".join(pieces)
