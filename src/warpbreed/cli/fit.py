"""`warpbreed fit`"""

import json
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from warpbreed.cli import options, table_options
from warpbreed.cli import steering_options as steering
from warpbreed.cli.groups import flattened
from warpbreed.cli.outputs import check_outputs, plain_warnings, print_notes, say_ending
from warpbreed.errors import InputError
from warpbreed.file_kinds import MODEL, REPORT
from warpbreed.symbolic.defaults import (
    DEFAULT_CLASS_SIZE,
    DEFAULT_MAX_SIZE,
    DEFAULT_OPERATORS,
    TREES,
)

if TYPE_CHECKING:
    from warpbreed.symbolic.fitted import Fitted


@flattened
def fit(
    table: table_options.TableFile,
    *,
    target: steering.Targets = None,
    features: table_options.Features = None,
    ignore: table_options.Ignore = None,
    operators: Annotated[
        str, typer.Option(metavar="LIST", help="Separated by commas; `warpbreed info` lists all.")
    ] = ",".join(DEFAULT_OPERATORS),
    max_size: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help=f"The most operators, columns and numbers in a formula. By default "
            f"{DEFAULT_MAX_SIZE}, or {DEFAULT_CLASS_SIZE} for a class.",
        ),
    ] = None,
    population: options.Population = None,
    search: options.Search,
    save: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save the model, for `warpbreed predict`.")
    ] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a web page with the result, drawn.")
    ] = None,
    classify: steering.Classify = False,
    balanced: steering.Balanced = False,
    loss: steering.Loss = "auto",
    weight: steering.Weight = None,
    sigma: steering.Sigma = None,
    define: steering.Define = None,
    cost: steering.Cost = None,
    nesting: steering.Nesting = None,
    argument_size: steering.ArgumentSize = None,
    guess: steering.Guess = None,
    template: steering.Template = None,
    unit: steering.Unit = None,
    constant_units: steering.ConstantUnits = False,
    lags: steering.Lags = None,
    validation: steering.Validation = None,
    representation: steering.Representation = TREES,
    reading: table_options.Reading,
    as_json: options.AsJson = False,
    quiet: options.Quiet = False,
) -> None:
    """Find a formula for one column of a table."""
    check_outputs([table], search["checkpoint"], save=(save, MODEL), report=(report, REPORT))
    shape = steering.shape_of(cost, nesting, argument_size, guess, template)
    units = steering.units_of(unit, constant_units)
    if sigma and weight:
        raise InputError("--sigma and --weight both say what a row counts for. Give only one.")
    from warpbreed.cli.table_problem import table_problem
    from warpbreed.formats.choosing import choose
    from warpbreed.formats.reading import read_table
    from warpbreed.symbolic.search import find_formulas
    from warpbreed.symbolic.settings import Settings

    reading = replace(reading, may_be_one_column=lags is not None, is_series=lags is not None)
    data, extras = read_table(table, reading), sigma or ([weight] if weight else [])
    chosen = choose(
        data, target or (), features or (), ignore or (), extras, classify, lags is not None
    )
    problem = table_problem(chosen, data, reading.missing, bool(sigma), balanced)
    del data
    print_notes(notes := chosen.notes, quiet)
    usual_size = DEFAULT_CLASS_SIZE if problem.classes else DEFAULT_MAX_SIZE
    settings = Settings(
        operators=[*operators.replace(",", " ").split(), *(define or ())],
        max_size=usual_size if max_size is None else max_size,
        loss=loss,
        shape=shape,
        units=units,
        lags=steering.lags_of(lags),
        validation=validation,
        class_weight="balanced" if balanced else None,
        representation=representation,
        population=population,
        random_state=search.pop("seed"),
        verbose=not quiet,
        **search,
    )
    with plain_warnings(quiet=False):
        fitted = find_formulas(problem, settings)
    _deliver(fitted, notes, save, report, as_json, quiet)


def _deliver(
    fitted: "Fitted",
    notes: Sequence[str],
    save: Path | None,
    report: Path | None,
    as_json: bool,
    quiet: bool,
) -> None:
    """`notes` say what was done to the table."""
    from warpbreed.cli.results import as_object, print_front
    from warpbreed.engine.loop import INTERRUPTED
    from warpbreed.symbolic.generations import EXACT_FIT
    from warpbreed.symbolic.model_file import save_model

    status, _, reason = fitted.models[0].run
    if not quiet:
        reason = "an exact fit" if reason == EXACT_FIT else reason
        say_ending(reason, status.seconds, status.generation, f"{status.evaluations:,} formulas")
    try:
        if save is not None:
            save_model(fitted, save)
    finally:  # a full disk must not cost the printed result, nor a closed pipe the saved one
        if as_json:
            print(json.dumps(as_object(fitted) | {"notes": list(notes)}))
        else:
            print_front(fitted)
    if report is not None:
        from warpbreed.report.page import write_report

        write_report(fitted, report, notes, ["warpbreed", *sys.argv[1:]])
    if reason == INTERRUPTED:
        raise KeyboardInterrupt
