"""The system's C++ compiler. What it builds is cached."""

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

from warpbreed.devices.cache import cached
from warpbreed.errors import InputError

OUR_CPP = Path(__file__).with_name("cpp")
_COMPILERS = "c++", "g++", "clang++"
# No fused multiply-adds, so that results do not depend on the processor.
_FLAGS = (
    "-std=gnu++17 -Ulinux -Uunix -O3 -DNDEBUG -w -fpermissive -pthread -ffp-contract=off "
    "-fno-math-errno"
)
_MOST_ERRORS = 8
_ERROR = re.compile(r".*\b(?:error|undefined reference)\b.*(?:\n +\d* *\|.*)*")


class Compiler:
    def __init__(self, file: str, folder: str, processor: str) -> None:
        """`folder` has its headers. `processor` stands for this machine's in the cache."""
        self._file, command = file, _command()
        flags = [*_FLAGS.split(), "-isystem", str(OUR_CPP)]
        if platform.machine() == "x86_64":
            flags.append("-march=native")
        self._ours, self._libraries = [*command, *flags], _words("LDFLAGS")
        self._theirs = [*self._ours, "-iquote", folder, *_words("CXXFLAGS")]
        self._identity = f"{self._call([*command, '--version'])} {processor} {self._ours}"

    def preprocess(self, source: str) -> str:
        return self._call([*self._theirs, "-E", "-xc++", "-"], source)

    def executable(self, source: str, preprocessed: str) -> bytes:
        """`preprocessed` stands for the source and the headers that it includes."""
        flags = ["-fopenmp"] * bool(re.search(r"#\s*pragma omp|omp\.h", source))
        libraries = [*self._libraries, *["-lquadmath"] * ('/quadmath.h"' in preprocessed)]
        if sys.platform == "linux":  # for cpp/arena.hpp
            wrapped = ["malloc", "calloc", "realloc", "free"]
            if len(re.findall(r"\bsigngam\b", preprocessed)) < 2:  # math.h declares it
                wrapped += "lgamma", "lgammaf"
            libraries += [f"-Wl,--wrap={name}" for name in wrapped]
        others = filter(os.path.isfile, [*self._theirs[len(self._ours) :], *self._libraries])
        runtime = "".join(path.read_text() for path in sorted(OUR_CPP.glob("*pp")))

        def build() -> bytes:
            with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(1) as helper:
                ours, theirs, whole = (Path(folder, name) for name in ("a.o", "b.o", "program"))

                def build_runtime() -> bytes:
                    self._call(
                        [*self._ours, "-O1", "-c", str(OUR_CPP / "runtime.cpp"), "-o", str(ours)]
                    )
                    return ours.read_bytes()

                built = helper.submit(cached, f"{self._identity} {runtime}", build_runtime)
                self._call([*self._theirs, *flags, "-c", "-xc++", "-", "-o", str(theirs)], source)
                ours.write_bytes(built.result())
                linked = [str(theirs), str(ours), *libraries, "-o", str(whole)]
                self._call([*self._theirs, *flags, *linked])
                return whole.read_bytes()

        stamps = [(name, os.stat(name).st_mtime_ns) for name in others]
        identity = f"{self._identity} {self._theirs} {self._libraries} {stamps} {runtime}"
        return cached(ascii(identity) + source + preprocessed, build)

    def _call(self, command: list[str], source: str = "") -> str:
        done = subprocess.run(
            command, input=source.encode("latin-1"), capture_output=True,
            env=os.environ | {"LC_ALL": "C"},
        )  # fmt: skip
        if done.returncode:
            said = done.stderr.decode(errors="replace")
            raise InputError(f"{self._file} does not compile. Mend this:\n{_errors(said)}")
        return done.stdout.decode("latin-1")


def _command() -> list[str]:
    if os.name != "posix":
        raise InputError(".ez programs need Linux or macOS. On Windows, use WSL.")
    if chosen := _words("CXX"):
        if not shutil.which(chosen[0]):
            raise InputError(f"CXX names {chosen[0]}, which was not found. Name a C++ compiler.")
        return chosen
    if found := next(filter(shutil.which, _COMPILERS), None):
        return [found]
    raise InputError(
        "A .ez program needs a C++ compiler, but none was found. Install one (apt install g++, or "
        "xcode-select --install), or name it in the environment variable CXX."
    )


def _words(variable: str) -> list[str]:
    try:
        return shlex.split(os.environ.get(variable, ""))
    except ValueError as error:
        raise InputError(f"Cannot read {variable} ({error}). Mend its quotes.") from None


def _errors(said: str) -> str:
    """An error within our templates is put down to the line that used them."""
    lines, cause = [], ""
    for part in re.split(r"\n(?! +\d* *\|)", said):
        if "required from" in part and str(OUR_CPP) not in part:
            cause = part.partition(": ")[0]
        if _ERROR.match(part):
            is_ours = part.startswith(str(OUR_CPP)) and cause
            lines.append(cause + ": " + part.partition(": ")[2].split("\n")[0] if is_ours else part)
    lines = list(dict.fromkeys(lines))[:_MOST_ERRORS]
    if found := re.search(r"reference to '(\w+)' is ambiguous", said):
        lines.append(f"`{found[1]}` is a name in std too. Rename the program's own.")
    if "undefined reference" in said:
        lines.append("Name the source files or libraries that define these in LDFLAGS.")
    return "\n".join(lines) or said[-2000:]
