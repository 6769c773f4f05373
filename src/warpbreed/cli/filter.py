"""`warpbreed filter learn` and `warpbreed filter apply`, for image filters."""

import json
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from warpbreed.cli import options
from warpbreed.cli.flag_groups import subcommand
from warpbreed.cli.output import check_outputs, plain_warnings, reporting_stop, run_json
from warpbreed.file_kinds import FILTER, IMAGE

app = typer.Typer(
    help="Learn an image filter from examples, and apply it.",
    no_args_is_help=True,
    rich_markup_mode=None,
)


@app.command()
@subcommand
def learn(
    inputs: Annotated[Path, Argument(help="An image, or a folder of them.")],
    targets: Annotated[Path, Argument(help="What it should become. Folders are paired by name.")],
    *,
    save: Annotated[
        Path | None, Option(metavar="FILE", help="Save it, for `warpbreed filter apply`.")
    ] = None,
    plot: Annotated[
        Path | None, Option(metavar="IMAGE", help="Draw input, result and target side by side.")
    ] = None,
    neighbourhood: Annotated[
        int | None, Option(metavar="N", help="3 or 5 pixels each way. By default what is needed.")
    ] = None,
    validation: Annotated[
        float | None, Option(metavar="SHARE", help="Pairs to hold back. By default a quarter.")
    ] = None,
    run: options.Run,
    as_json: options.AsJson = False,
    quiet: options.Quiet = False,
) -> None:
    """Find a filter that turns the inputs into the targets."""
    given = [p for each in (inputs, targets) for p in (each.iterdir() if each.is_dir() else [each])]
    check_outputs(given, run["checkpoint"], save=(save, FILTER), plot=(plot, IMAGE))
    from warpbreed.formats.images import require_format
    from warpbreed.tasks.filters.filter import check_filter_path
    from warpbreed.tasks.filters.learning import learn_filter

    if save is not None:
        check_filter_path(save)
    if plot is not None:
        require_format(plot)
    with plain_warnings(quiet):
        found = learn_filter(
            inputs, targets, neighbourhood=neighbourhood, validation=validation, verbose=not quiet,
            **run,
        )  # fmt: skip
    assert found.result is not None
    with reporting_stop(found.result, "filters", quiet):
        try:
            if save is not None:
                found.save(save)
        finally:  # a full disk must not cost the printed result
            summary = {"program": str(found.program), "operations": found.program.operations}
            for name in ("neighbourhood", "error", "validation_error"):
                summary[name] = getattr(found, name)
            summary["sampled"] = found._is_sampled
            print(json.dumps(summary | run_json(found.result)) if as_json else found)
        if plot is not None:
            found.save_plot(plot)
    if found._is_sampled:  # Ctrl-C came while it was measured
        raise KeyboardInterrupt


@app.command()
def apply(
    file: Annotated[Path, Argument(help="A file from `warpbreed filter learn --save`.")],
    image: Annotated[Path, Argument(help="Grey or colour, of 8 or 16 bits.")],
    output: Annotated[Path, Option("--output", "-o", metavar="IMAGE", help="The result.")],
) -> None:
    """Run a saved filter on an image."""
    check_outputs([file, image], None, output=(output, IMAGE))
    from warpbreed.formats.images import read_image, read_rendering, require_format, write_image
    from warpbreed.tasks.filters.filter import load_filter

    found, pixels = load_filter(file), read_image(image)
    require_format(output, pixels)
    write_image(output, found(pixels), read_rendering(image))
