"""What `warpbreed tsp` and `warpbreed qap` share: their flags, and how they print a solution.

`warpbreed tsp`

`warpbreed qap`
"""

import io
import json
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from warpbreed.cli import options, routing, table_options
from warpbreed.cli.options import flattened
from warpbreed.cli.output import check_outputs, delivering, plain_warnings, print_notes, run_figures
from warpbreed.errors import InputError
from warpbreed.file_kinds import PLOT, TOUR
from warpbreed.files import write_bytes
from warpbreed.text import printable

if TYPE_CHECKING:
    from warpbreed.tasks.common import Solution
if TYPE_CHECKING:
    from warpbreed.tasks.tsp import Tour


Algorithm = Annotated[str, Option(metavar="NAME", help="ants, coin or ga.")]
LocalSearch = Annotated[bool, Option(help="Improve each candidate by small changes.")]


def print_solution(
    found: "Solution", words: tuple[str, str], labels: list[str] | None, as_json: bool
) -> None:
    """`words` name the cost and the permutation."""
    result, numbers = found.result, (found.solution + 1).tolist()
    names = labels and [labels[number - 1] for number in numbers]
    if as_json:
        shown = {"cost": found.cost, "solution": numbers} | ({"names": names} if names else {})
        print(json.dumps(shown | run_figures(result)))
        return
    listing = printable(", ".join(names)) if names else " ".join(map(str, numbers))
    print(f"{words[0]}: {found.cost if isinstance(found.cost, int) else f'{found.cost:.10g}'}")
    print(textwrap.fill(f"{words[1]}: {listing}", 100, break_on_hyphens=False))


_PICTURES = (".png", ".svg", ".pdf", ".jpg", ".jpeg")


@flattened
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
    algorithm: routing.Algorithm = "ants",
    population: options.Population = None,
    local_search: routing.LocalSearch = True,
    search: options.Search,
    columns: Annotated[
        str | None, Option(metavar="LIST", help="A table's coordinates, separated by commas.")
    ] = None,
    reading: table_options.Reading,
    as_json: options.AsJson = False,
    quiet: options.Quiet = False,
) -> None:
    """Find a short tour through all cities."""
    if plot is not None and plot.suffix.lower() not in _PICTURES:
        raise InputError(f"--plot must end in {', '.join(_PICTURES)}, but it is {plot}.")
    check_outputs([file], search["checkpoint"], save=(save, TOUR), plot=(plot, PLOT))
    from warpbreed.formats.tsplib import read_cities
    from warpbreed.tasks import tsp as tours

    cities = read_cities(file, reading, columns.split(",") if columns else None)
    print_notes(cities.notes, quiet)
    with plain_warnings(quiet):
        tour = tours.tsp(
            cities, x0=start, algorithm=algorithm, population=population, local_search=local_search,
            verbose=not quiet, **search,
        )  # fmt: skip
    with plain_warnings(quiet), delivering(tour.result, "tours", quiet):
        try:
            if save is not None:
                tour.save(save)
        finally:  # a full disk must not cost the printed result
            routing.print_solution(tour, ("Length", "Tour"), cities.labels, as_json)
        if plot is not None:
            _draw(tour, plot)


def _draw(tour: "Tour", path: Path) -> None:
    from matplotlib.figure import Figure

    figure, picture = Figure((8, 7), 150, layout="constrained"), io.BytesIO()
    tour.plot(figure.subplots())
    figure.savefig(picture, format=path.suffix[1:].lower())
    write_bytes(path, picture.getvalue(), PLOT)


@flattened
def qap(
    file: Annotated[Path, Argument(help="A QAPLIB file: a size, and two matrices.")],
    *,
    algorithm: routing.Algorithm = "ants",
    population: options.Population = None,
    local_search: routing.LocalSearch = True,
    search: options.Search,
    as_json: options.AsJson = False,
    quiet: options.Quiet = False,
) -> None:
    """Give each facility a place, for the least flow times distance."""
    check_outputs([file], search["checkpoint"])
    from warpbreed.tasks import qap as assignments

    with plain_warnings(quiet):
        found = assignments.qap(
            file, algorithm=algorithm, population=population, local_search=local_search,
            verbose=not quiet, **search,
        )  # fmt: skip
    with delivering(found.result, "assignments", quiet):
        routing.print_solution(found, ("Cost", "Assignment"), None, as_json)
