"""`warpbreed tsp` and `warpbreed qap`, which search for a permutation."""

import io
import json
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from warpbreed.cli import options, table_options
from warpbreed.cli.flag_groups import subcommand
from warpbreed.cli.output import (
    check_outputs,
    plain_warnings,
    print_notes,
    reporting_stop,
    run_json,
)
from warpbreed.errors import InputError
from warpbreed.file_kinds import PLOT, TOUR
from warpbreed.files import write_bytes
from warpbreed.text import printable

if TYPE_CHECKING:
    from warpbreed.tasks.common import Solution
    from warpbreed.tasks.tsp import Tour


Algorithm = Annotated[str, Option(metavar="NAME", help="ants, coin or ga.")]
LocalSearch = Annotated[bool, Option(help="Improve each candidate by small changes.")]
_PLOT_SUFFIXES = (".png", ".svg", ".pdf", ".jpg", ".jpeg")


@subcommand
def tsp(
    file: Annotated[Path, Argument(help="A TSPLIB file, or a table of coordinates or distances.")],
    *,
    save: Annotated[
        Path | None, Option(metavar="FILE", help="Write the tour as a TSPLIB .tour file.")
    ] = None,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="Draw the tour, as .png, .svg or .pdf.")
    ] = None,
    start: Annotated[
        Path | None, Option(metavar="FILE", help="A .tour file that the search must beat or keep.")
    ] = None,
    algorithm: Algorithm = "ants",
    population: options.Population,
    local_search: LocalSearch = True,
    run: options.Run,
    columns: Annotated[
        str | None, Option(metavar="LIST", help="A table's coordinates, separated by commas.")
    ] = None,
    reading: table_options.Reading,
    as_json: options.AsJson = False,
    quiet: options.Quiet = False,
) -> None:
    """Find a short tour through all cities."""
    if plot is not None and plot.suffix.lower() not in _PLOT_SUFFIXES:
        raise InputError(f"--plot must end in {', '.join(_PLOT_SUFFIXES)}, but it is {plot}.")
    check_outputs([file], run["checkpoint"], save=(save, TOUR), plot=(plot, PLOT))
    from warpbreed.formats.tsplib import read_cities
    from warpbreed.tasks.tsp import tsp as solve

    cities = read_cities(file, reading, columns.split(",") if columns else None)
    print_notes(cities.notes, quiet)
    with plain_warnings(quiet):
        tour = solve(
            cities, x0=start, algorithm=algorithm, population=population, local_search=local_search,
            verbose=not quiet, **run,
        )  # fmt: skip
    with plain_warnings(quiet), reporting_stop(tour.result, "tours", quiet):
        try:
            if save is not None:
                tour.save(save)
        finally:  # a full disk must not cost the printed result
            _print_solution(tour, ("Length", "Tour"), cities.labels, as_json)
        if plot is not None:
            _draw(tour, plot)


def _draw(tour: "Tour", path: Path) -> None:
    from matplotlib.figure import Figure

    figure, picture = Figure((8, 7), 150, layout="constrained"), io.BytesIO()
    tour.plot(figure.subplots())
    figure.savefig(picture, format=path.suffix[1:].lower())
    write_bytes(path, picture.getvalue(), PLOT)


@subcommand
def qap(
    file: Annotated[Path, Argument(help="A QAPLIB file: a size, and two matrices.")],
    *,
    algorithm: Algorithm = "ants",
    population: options.Population,
    local_search: LocalSearch = True,
    run: options.Run,
    as_json: options.AsJson = False,
    quiet: options.Quiet = False,
) -> None:
    """Give each facility a place, for the least flow times distance."""
    check_outputs([file], run["checkpoint"])
    from warpbreed.tasks.qap import qap as solve

    with plain_warnings(quiet):
        solution = solve(
            file, algorithm=algorithm, population=population, local_search=local_search,
            verbose=not quiet, **run,
        )  # fmt: skip
    with reporting_stop(solution.result, "assignments", quiet):
        _print_solution(solution, ("Cost", "Assignment"), None, as_json)


def _print_solution(
    solution: "Solution", headings: tuple[str, str], labels: list[str] | None, as_json: bool
) -> None:
    """`headings` name the cost and the permutation."""
    result, numbers = solution.result, (solution.solution + 1).tolist()
    names = labels and [labels[number - 1] for number in numbers]
    if as_json:
        summary = {"cost": solution.cost, "solution": numbers} | ({"names": names} if names else {})
        print(json.dumps(summary | run_json(result)))
        return
    listing = printable(", ".join(names)) if names else " ".join(map(str, numbers))
    cost = solution.cost if isinstance(solution.cost, int) else f"{solution.cost:.10g}"
    print(f"{headings[0]}: {cost}")
    print(textwrap.fill(f"{headings[1]}: {listing}", 100, break_on_hyphens=False))
