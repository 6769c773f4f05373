"""Runs every formula of a model's front in the real target of an export, on a data frame.

A test skips if its target is not installed.
"""

import datetime
import shutil
import subprocess

import numpy as np
import openpyxl
import pandas as pd
import pytest
from openpyxl.formula.translate import Translator

from tests.helpers.exports import c_functions, numpy_functions, python_functions
from warpbreed.expressions.formula import columns_of
from warpbreed.formats.columns.matching import match_frame
from warpbreed.report.export import export_formula


def predicted(model, rows, index=None):
    needed = match_frame(rows, model.inputs, columns_of(model.formula(index)))
    return model.predict(needed.frame, index).values


def arguments(model, index, rows):
    """The columns that an exported function takes, as lists, with any lag applied."""
    features = (model.inputs.features[n] for n in columns_of(model.formula(index)))
    taken = dict.fromkeys((each.column, each.lag) for each in features)
    return [
        rows[name].shift(lag, fill_value="" if is_text(rows[name]) else np.nan).tolist()
        for name, lag in taken
    ]


def is_text(values):
    return any(isinstance(value, str) for value in values)


def called(functions, model, rows):
    return [np.asarray(f(*arguments(model, i, rows))) for i, f in enumerate(functions)]


def in_numpy(model, rows, folder):
    return called(numpy_functions(model), model, rows)


def in_c(model, rows, folder):
    return called(c_functions(model, folder), model, rows)


def in_torch(model, rows, folder):
    pytest.importorskip("torch")
    return called(python_functions(model, "torch"), model, rows)


def in_jax(model, rows, folder):
    jax = pytest.importorskip("jax", "0.8")
    # On a GPU, a power of a power is NaN on other rows than in NumPy.
    with jax.enable_x64(), jax.default_device(jax.devices("cpu")[0]):
        return called(python_functions(model, "jax"), model, rows)


def run(program, *flags, folder):
    if not shutil.which(program):
        pytest.skip(f"needs {program}")
    done = subprocess.run([program, *flags], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def write_columns(columns, folder, stem):
    """Numbers go as raw doubles, and texts as UTF-8 with a NUL after each."""
    for k, values in enumerate(columns):
        path = folder / f"{stem}_{k}"
        if is_text(values):
            path.write_bytes("".join(f"{value}\0" for value in values).encode())
        else:
            np.array(values, float).tofile(path)
        yield ("texts" if is_text(values) else "numbers") + f"('{path.name}')"


def in_script(form, suffix, start, step, command):
    def results(model, rows, folder):
        lines = [start]
        for i in range(len(model.front)):
            (folder / f"f{i}{suffix}").write_text(export_formula(model, form, i), "utf-8")
            given = ", ".join(write_columns(arguments(model, i, rows), folder, f"in{i}"))
            lines.append(step.format(i=i, given=given))
        (folder / f"main{suffix}").write_text("\n".join(lines))
        run(*command, f"main{suffix}", folder=folder)
        return [np.fromfile(folder / f"out{i}") for i in range(len(model.front))]

    return results


in_r = in_script(
    "r",
    ".R",
    """options(warn = 2)
    numbers <- function(path) readBin(path, "double", 1e6)
    texts <- function(path) `Encoding<-`(readBin(path, "character", 1e6), "UTF-8")""",
    "source('f{i}.R'); writeBin(predict_formula({given}), 'out{i}')",
    ["Rscript", "--vanilla"],
)
in_octave = in_script(
    "matlab",
    ".m",
    """numbers = @(path) fread(fopen(path), Inf, 'double');
    texts = @(path) strsplit(fileread(path)(1:end-1), char(0), 'CollapseDelimiters', false)';""",
    "y = f{i}({given}); assert(isreal(y)); fwrite(fopen('out{i}', 'w'), y, 'double'); fclose all;",
    ["octave-cli", "--norc", "--quiet"],
)


def calculated(table, formulas, folder, first_row=2):
    """Put the formulas beside a table, fill them down, and return the columns that Calc gives."""
    if not shutil.which("soffice"):
        pytest.skip("needs soffice")
    book, width = openpyxl.Workbook(), max(map(len, table))
    for row, values in enumerate(table, 1):
        for column, value in enumerate(values, 1):
            if isinstance(value, str):
                book.active.cell(row, column, value).data_type = "s"
            elif isinstance(value, datetime.time | datetime.timedelta) or not pd.isna(value):
                book.active.cell(row, column, "inf" if value in (np.inf, -np.inf) else value)
    for column, formula in enumerate(formulas, width + 1):
        # A file spells the newer functions with a prefix.
        filled = Translator(formula.replace("UNICHAR(", "_xlfn.UNICHAR("), f"A{first_row}")
        for row in range(first_row, len(table) + 1):
            book.active.cell(row, column, filled.translate_formula(f"A{row}"))
    book.save(folder / "sheet.xlsx")
    profile = f"-env:UserInstallation={(folder.parent / 'calc').as_uri()}"
    flags = "--headless --convert-to xlsx --outdir out sheet.xlsx"
    run("soffice", profile, *flags.split(), folder=folder)
    sheet = openpyxl.load_workbook(folder / "out" / "sheet.xlsx", data_only=True).active
    return [list(each) for each in sheet.iter_cols(width + 1, None, first_row, values_only=True)]


def in_calc(model, rows, folder):
    """An error value counts as NaN."""
    formulas = [export_formula(model, "spreadsheet", i) for i in range(len(model.front))]
    columns = calculated([list(rows), *rows.astype(object).values.tolist()], formulas, folder)
    errors = ("#N/A", "#NUM!", "#DIV/0!", "#VALUE!", "#REF!")
    return [np.array([np.nan if v in errors else v for v in each], float) for each in columns]


FUNCTION_TARGETS = {"numpy": in_numpy, "c": in_c, "torch": in_torch, "jax": in_jax}
FUNCTION_TARGETS |= {"r": in_r, "matlab": in_octave}
TARGETS = FUNCTION_TARGETS | {"spreadsheet": in_calc}
