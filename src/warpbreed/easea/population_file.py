"""Reads and writes NAME.pop, which holds a population's individuals in checkpoint format."""

from pathlib import Path

import numpy as np

from warpbreed.easea.parsing.ez_file import EzFile
from warpbreed.easea.search import Bytes
from warpbreed.errors import InputError
from warpbreed.files import write_error
from warpbreed.storage.checkpoint_file import read_state, write_state
from warpbreed.storage.json_document import corrupt_file_error
from warpbreed.storage.state import CorruptCheckpoint, State

KIND = "population"


def _signature(program: EzFile) -> dict[str, object]:
    fields = [f"{c.name}.{field.name}" for c in program.classes for field in c.instance_fields]
    opcodes = [each.name for each in program.opcodes]
    return {"the kind of run": "a population", "fields": fields, "opcodes": opcodes}


def save_population(path: Path, program: EzFile, individuals: Bytes) -> None:
    try:
        write_state(path, _signature(program), {"individuals": individuals}, KIND)
    except OSError as error:
        raise write_error(path, error.strerror) from None


def load_population(path: Path, program: EzFile) -> Bytes:
    signature, parts = read_state(path, KIND)
    if signature != _signature(program):
        raise InputError(f"{path} holds another genome than {program.file}. Name another file.")
    try:
        return State(parts, True).host_array("individuals", np.empty(0, np.uint8), any_length=True)
    except CorruptCheckpoint as error:
        raise corrupt_file_error(path, KIND, str(error)) from None
