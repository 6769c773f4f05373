"""Writes a program's evaluator as CUDA C++: just the declarations that it needs.

They are the host's own, already preprocessed, so both compute the same thing.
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
# A program may have given these names to its own things.
_TAKEN = re.compile(r"entry|warpSize|r?norm[fd]?|dim3|u?(?:char|short|int|long|float|double)[1-4]")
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
# Only for gpu_check.py to read. The first kernel keeps the globals from being optimised away.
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
    def __init__(self, reason: str) -> None:
        super().__init__(f"The evaluator cannot run on a GPU: it {reason}. Use --device cpu.")
        self.reason = reason

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return GpuUnsupported, (self.reason,)


def choose_team_size(program: EzFile, build: BuiltProgram) -> int:
    """The threads for one individual. What a header sets up belongs to all cases of a tree."""
    last = program.section("evaluator accumulator")  # all of a team draw the same numbers there
    lines = range(last.line, last.line_at(len(last.code)) + 1)
    is_noisy = any(
        token.text in _RANDOM and not (token.file == last.file and token.line in lines)
        for it in build.evaluator.declarations
        for token in it.tokens
    )
    return _WARP if program.opcodes and not (program.has("evaluator header") or is_noisy) else 1


def gpu_source(program: EzFile, build: BuiltProgram) -> str:
    """It raises GpuUnsupported unless the evaluator compiles, and is proved free of side effects."""
    if reason := next(_obstacles(program, build), None):
        raise GpuUnsupported(reason)
    is_gp, declarations = bool(program.opcodes), build.evaluator.declarations
    names = (name for each in declarations for name in each.names)
    renamed = {name: f"wb_own_{name}" for name in names if _TAKEN.fullmatch(name)}
    copied = [f"::{renamed.get(name, name)}" for name in build.copied]
    team, ours = (
        choose_team_size(program, build),
        ["common.hpp", "device.cuh", *["cases.hpp"] * is_gp],
    )
    score = _TREES.format(team=team, lanes=_CASES_AT_ONCE) if is_gp else _INDIVIDUALS

    def source(kernels: str) -> str:
        return "\n".join([
            f"#define WB_BLOCK {BLOCK}\n#define WB_HAS_TREES {int(is_gp)}",
            *((CPP_DIR / name).read_text() for name in ours),
            *(_written(each, build.copied, renamed) for each in declarations),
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
    """For what NVRTC said."""
    if found := _ERROR.search(log):
        return GpuUnsupported(
            f"does not compile there ({format_location(found[1], int(found[2]))}: {found[3]})"
        )
    return GpuUnsupported(f"does not compile there ({' '.join(log.split()):.300})")


def _obstacles(program: EzFile, build: BuiltProgram) -> Iterator[str]:
    use, classes = build.evaluator, {each.name: each for each in program.classes}
    if build.lacks_cuda_section:
        yield f"needs more of CUDA than cudaMemcpyToSymbol ({program.section('cuda').location()})"
    yield from _unreachable_state(use.declarations)
    if program.has("instead evaluation") and program.mentions("INSTEAD_EVAL_STEP"):
        yield f"is replaced by a hook ({program.section('instead evaluation').location()})"
    for mention in use.globals:
        if (variable := mention.variable).is_pointer or variable.is_opaque:
            yield f"reads `{variable.name}`, which points into the host's memory ({mention.location})"
    own = {name for it in use.declarations for name in it.names}
    held = set(classes) if not program.opcodes else set()
    for it in reversed(use.declarations):  # types come before their variables
        if it.variables or it.names & (held | {INDIVIDUAL}) or it.words[0] == "typedef":
            held |= set(it.words)
        for member in (each for each in it.members if each.is_pointer and not each.is_opaque):
            if it.names & (held | {INDIVIDUAL}):
                token = it.tokens[it.words.index(member.name)]
                yield f"needs `{member.name}`, a pointer into the host's memory ({token.location})"
        for at, word in enumerate(it.words):
            if word == "__float128" or (word, it.word(at + 1)) == ("long", "double"):
                yield f"uses floats of over 64 bits ({it.tokens[at].location})"
            if word in _CONTAINERS and it.word(at + 1) == "<" and word not in own:
                yield f"needs `{word}`, which a GPU lacks ({it.tokens[at].location})"


def _unreachable_state(declarations: list[Declaration]) -> Iterator[str]:
    """The host may change these, and they cannot be copied over by name."""
    constant = {"const", "constexpr"}
    fields = {
        member.name
        for it in declarations
        for member in it.members
        if {"static", "inline"} <= member.type and not member.is_constant
    }
    for it in declarations:
        members = {member.name for member in it.members}
        for at, word in enumerate(it.words):
            where = it.tokens[at].location
            if word in fields and it.words.count(word) > (word in members):
                yield f"uses the static field `{word}` ({where})"
            if word == "mutable" and is_in_class(it, at):
                yield f"needs a class with a mutable field ({where})"
            if word == "static" and it.enclosing[at] >= 0:
                rest = it.outermost(range(at, len(it.words)))
                stop = next((k for k in rest if it.words[k] in ("=", "(", "[", "{", ";")), at)
                head = it.words[at - 1 : stop]
                if is_in_class(it, at) and (it.word(stop) == "(" or head[-1] in fields):
                    continue
                if "*" in head:  # only a const after the last star is the variable's own
                    head = head[len(head) - head[::-1].index("*") :]
                if constant.isdisjoint(head):
                    yield f"keeps a static variable ({where})"


def _written(it: Declaration, copied: list[str], renamed: dict[str, str]) -> str:
    """A copied variable loses its value, and may be written to."""
    own = [variable for variable in it.variables if variable.name in copied]
    dropped = {at for variable in own for at in variable.value}
    if own:
        dropped |= {at for at in it.outermost(range(len(it.words))) if it.words[at] == "const"}
    pieces, last = [], None
    for at, (word, file, line) in enumerate(it.tokens):
        if (file, line) != last:
            pieces.append(f"\n{line_directive(file, line)}\n")
            last = file, line
        if at not in dropped:
            pieces.append(renamed.get(word, word).encode("ascii", "backslashreplace").decode())
    return " ".join(pieces)
