"""Builds a program with the system's C++ compiler, and finds out what its evaluator needs."""

import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from warpbreed.devices.cache import cached
from warpbreed.easea.codegen.declarations import BASIC_TYPES, declarations, is_name
from warpbreed.easea.codegen.dependencies import DependencyGraph, Reachable
from warpbreed.easea.codegen.host_source import INDIVIDUAL, entry_source, function_name, host_source
from warpbreed.easea.parsing.ez_file import EzFile
from warpbreed.errors import InputError

CPP_DIR = Path(__file__).parent.with_name("cpp")
_COMPILERS = "c++", "g++", "clang++"
# No fused multiply-adds, so that results do not depend on the processor.
_FLAGS = (
    "-std=gnu++17 -Ulinux -Uunix -O3 -DNDEBUG -w -fpermissive -pthread -ffp-contract=off "
    "-fno-math-errno"
)
_MAX_ERRORS = 8
_ERROR = re.compile(r".*\b(?:error|undefined reference)\b.*(?:\n +\d* *\|.*)*")


class CppCompiler:
    """The system's C++ compiler, with a cache of what it has built."""

    def __init__(self, file: str, folder: str, processor: str) -> None:
        """`folder` has the program's headers. `processor` identifies the CPU in cache keys."""
        self._file, command = file, _find_compiler()
        flags = [*_FLAGS.split(), "-isystem", str(CPP_DIR)]
        if platform.machine() == "x86_64":
            flags.append("-march=native")
        self._base, self._libraries = [*command, *flags], _env_words("LDFLAGS")
        self._full = [*self._base, "-iquote", folder, *_env_words("CXXFLAGS")]  # for the program
        self._cache_key = f"{self._call([*command, '--version'])} {processor} {self._base}"

    def preprocess(self, source: str) -> str:
        return self._call([*self._full, "-E", "-xc++", "-"], source)

    def executable(self, source: str, preprocessed: str) -> bytes:
        """Compile and link. `preprocessed` covers the included headers in the cache key."""
        flags = ["-fopenmp"] * bool(re.search(r"#\s*pragma omp|omp\.h", source))
        libraries = [*self._libraries, *["-lquadmath"] * ('/quadmath.h"' in preprocessed)]
        if sys.platform == "linux":  # for cpp/arena.hpp
            wrapped = ["malloc", "calloc", "realloc", "free"]
            if len(re.findall(r"\bsigngam\b", preprocessed)) < 2:  # math.h declares it
                wrapped += "lgamma", "lgammaf"
            libraries += [f"-Wl,--wrap={name}" for name in wrapped]
        others = filter(os.path.isfile, [*self._full[len(self._base) :], *self._libraries])
        runtime = "".join(path.read_text() for path in sorted(CPP_DIR.glob("*pp")))

        def build() -> bytes:
            with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(1) as pool:
                runtime_o, user_o, binary = (Path(folder, f) for f in ("a.o", "b.o", "program"))

                def build_runtime() -> bytes:
                    cpp = str(CPP_DIR / "runtime.cpp")
                    self._call([*self._base, "-O1", "-c", cpp, "-o", str(runtime_o)])
                    return runtime_o.read_bytes()

                built = pool.submit(cached, f"{self._cache_key} {runtime}", build_runtime)
                self._call([*self._full, *flags, "-c", "-xc++", "-", "-o", str(user_o)], source)
                runtime_o.write_bytes(built.result())
                linked = [str(user_o), str(runtime_o), *libraries, "-o", str(binary)]
                self._call([*self._full, *flags, *linked])
                return binary.read_bytes()

        stamps = [(name, os.stat(name).st_mtime_ns) for name in others]
        key = f"{self._cache_key} {self._full} {self._libraries} {stamps} {runtime}"
        return cached(ascii(key) + source + preprocessed, build)

    def _call(self, command: list[str], source: str = "") -> str:
        done = subprocess.run(
            command, input=source.encode("latin-1"), capture_output=True,
            env=os.environ | {"LC_ALL": "C"},
        )  # fmt: skip
        if done.returncode:
            stderr = done.stderr.decode(errors="replace")
            raise InputError(
                f"{self._file} does not compile. Mend this:\n{_summarize_errors(stderr)}"
            )
        return done.stdout.decode("latin-1")


def _find_compiler() -> list[str]:
    if os.name != "posix":
        raise InputError(".ez programs need Linux or macOS. On Windows, use WSL.")
    if chosen := _env_words("CXX"):
        if not shutil.which(chosen[0]):
            raise InputError(f"CXX names {chosen[0]}, which was not found. Name a C++ compiler.")
        return chosen
    if found := next(filter(shutil.which, _COMPILERS), None):
        return [found]
    raise InputError(
        "A .ez program needs a C++ compiler, but none was found. Install one (apt install g++, or "
        "xcode-select --install), or name it in the environment variable CXX."
    )


def _env_words(variable: str) -> list[str]:
    try:
        return shlex.split(os.environ.get(variable, ""))
    except ValueError as error:
        raise InputError(f"Cannot read {variable} ({error}). Mend its quotes.") from None


def _summarize_errors(stderr: str) -> str:
    """The compiler's first errors. One inside our templates is moved to the line that used them."""
    lines, cause = [], ""
    for part in re.split(r"\n(?! +\d* *\|)", stderr):
        if "required from" in part and str(CPP_DIR) not in part:
            cause = part.partition(": ")[0]
        if _ERROR.match(part):
            if cause and part.startswith(str(CPP_DIR)):
                part = cause + ": " + part.partition(": ")[2].split("\n")[0]
            lines.append(part)
    lines = list(dict.fromkeys(lines))[:_MAX_ERRORS]
    if found := re.search(r"reference to '(\w+)' is ambiguous", stderr):
        lines.append(f"`{found[1]}` is a name in std too. Rename the program's own.")
    if "undefined reference" in stderr:
        lines.append("Name the source files or libraries that define these in LDFLAGS.")
    return "\n".join(lines) or stderr[-2000:]


class BuiltProgram(NamedTuple):
    """A compiled program. Its lists of globals are in the executable's order."""

    executable: bytes
    dependencies: DependencyGraph
    evaluator: Reachable
    copied: list[str]  # the globals that a GPU needs from the host
    globals: list[str]  # those that the sections name, and that are not constant
    lacks_cuda_section: bool = False


def build_program(program: EzFile, processor: str) -> BuiltProgram:
    """Compile a program. A CUDA section that does not compile only rules out GPUs.

    EASEA, too, ignores that section on a CPU.
    """
    try:
        return _build(program, processor)
    except InputError:
        if not program.has("cuda"):
            raise
    sections = {name: text for name, text in program.sections.items() if name != "cuda"}
    return _build(program._replace(sections=sections), processor)._replace(lacks_cuda_section=True)


def _build(program: EzFile, processor: str) -> BuiltProgram:
    compiler, source = CppCompiler(program.file, program.folder, processor), host_source(program)
    preprocessed = compiler.preprocess(source)
    dependencies = DependencyGraph(declarations(preprocessed))
    evaluator = dependencies.reachable_from("wb_score" if program.opcodes else "wb_evaluator")
    sections = map(function_name, program.sections)
    everything = dependencies.reachable_from(INDIVIDUAL, "wb_score", *sections)
    variables = {mention.variable for mention in everything.globals}
    names = sorted({decl.name for decl in variables if not (decl.is_opaque or decl.is_constant)})
    copied = _copied_globals(evaluator)
    executable = compiler.executable(source + entry_source(program, copied, names), preprocessed)
    return BuiltProgram(executable, dependencies, evaluator, copied, names)


def _copied_globals(evaluator: Reachable) -> list[str]:
    """The globals to copy to a GPU: all but the constants whose value is known at compile time."""
    copied = dict[str, None]()
    constexprs = (decl for decl in evaluator.declarations if "constexpr" in decl.words[:3])
    compile_time = {name for decl in constexprs for name in decl.names}
    for decl in evaluator.declarations:
        for variable in (each for each in decl.variables if not each.is_opaque):
            is_computed, pos = False, variable.value.start
            while (pos := pos + 1) < variable.value.stop:
                word = decl.words[pos]
                if word == "sizeof":  # which needs no value
                    pos = decl.partners.get(pos + 1, pos + 1)
                elif is_name(word) and word not in BASIC_TYPES and word not in compile_time:
                    is_computed |= word in copied or decl.word(pos + 1) == "("
            if not variable.is_constant or (is_computed and "constexpr" not in decl.words):
                copied[variable.name] = None
    return list(copied)
