"""Reads the command line of `warpbreed run`: a program, and parameters from three sources."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from warpbreed.easea.parsing.ez_file import EzFile, read_ez_file
from warpbreed.easea.parsing.parameters import SELECTORS, read_flags, read_prm
from warpbreed.easea.parsing.sections import SourceText, Warn
from warpbreed.easea.settings import EaseaSettings, ParameterReader, resolve_settings
from warpbreed.engine.checkpoint import RunSignature, data_digest, signature_value
from warpbreed.engine.islands.settings import Islands
from warpbreed.errors import InputError

_MAX_GPUS, _DEFAULT_MIGRATION = 1024, 0.1
# A checkpoint resumes only with the same values of these. The rest are limits, devices and outputs.
_IN_SIGNATURE = (
    *("popSize", "nbOffspring", "survivingParents", "survivingOffspring", "elite", "eliteType"),
    *("(mutation)", "(crossover)", "(maximises)", "alwaysEvaluate", "reevaluateImmigrants"),
    *("(least first depth)", "(most first depth)", "(most depth)", "cmaes", "memetic"),
    *("optimiseIterations", "baldwinism", "u1", "u2", "u3", "u4", "u5"),
    *(name + part for name in SELECTORS.values() for part in ("Operator", "Pressure")),
)


class CommandLine(NamedTuple):
    """A `.ez` file with its parameters. Flags override the `.prm` file, which overrides it."""

    program: EzFile
    read: ParameterReader
    settings: EaseaSettings
    argv: list[str]  # the arguments that are passed on to the program

    @property
    def name(self) -> str:
        return Path(self.program.file).stem

    @property
    def flags(self) -> dict[str, str]:
        return {name: given.text for name, given in self.read.given.items() if name[0] != "("}

    def signature(self) -> RunSignature:
        sections = self.program.sections.items()
        code = {name: " ".join(text.blanked(True).split()) for name, text in sections}
        del code["parameters"]
        return {
            "the kind of run": "an EASEA program",
            "the program": data_digest(repr(sorted(code.items()))),
            "the program's arguments": self.argv,
            **{name.strip("()"): signature_value(self.read(name, None)) for name in _IN_SIGNATURE},
        }

    def device(self, given: str | None) -> str:
        read, first = self.read, self.read("fstgpu", 0)
        if given is not None or not (read("cuda") or read("cuda_gp")):
            return given or "auto"
        last = min(max(first + 1, read("lstgpu", 0)), first + _MAX_GPUS)  # as in EASEA, one past
        return ",".join(f"cuda:{index}" for index in range(first, last))

    def islands(self, given: Islands | None, warn: Warn) -> Islands | None:
        """Combine the islands' placement, from the command line, with EASEA's migration rules."""
        if given is None and not self.read("remoteIslandModel"):
            return None
        given = given or Islands()
        if self.read("remoteIslandModel") and given.client is None:
            warn(
                f"{self.read.location('remoteIslandModel')}: the islands run on this machine, and "
                "the IP file is not read. --islands N sets their number, and --scheduler ADDRESS "
                "puts them on the workers of a Dask cluster."
            )
        return Islands(
            given.count, given.client, topology="random", interval=1, migrants=1,
            probability=self.read("migrationProbability", _DEFAULT_MIGRATION), replace="tournament",
            in_step=given.in_step,
        )  # fmt: skip


def read_command_line(words: Sequence[str], warn: Warn) -> CommandLine:
    flags, others = read_flags(words)
    if not others:
        raise InputError("No program is named. Write such as `warpbreed run weierstrass.ez`.")
    path, *others = others
    program = read_ez_file(SourceText.read(Path(path)), warn)
    prm_files = [Path(word) for word in others if word.lower().endswith(".prm")]
    others = [word for word in others if not word.lower().endswith(".prm")]
    if others and not program.mentions("argv"):
        raise InputError(f"{path} takes no argument such as `{others[0]:.60}`. Remove it.")
    default_prm = Path(path).with_suffix(".prm")
    if not prm_files and default_prm.is_file():
        warn(f"Reading {default_prm}, which overrides the program's parameters.")
        prm_files = [default_prm]
    given = program.parameters
    for each in prm_files:
        given = given | read_prm(SourceText.read(each))
    read = ParameterReader(given | flags, program.section("parameters").location())
    return CommandLine(program, read, resolve_settings(program, read, warn), others)
