"""`warpbreed tsp`"""

import io
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from warpbreed.cli import options, permutations, table_options
from warpbreed.cli.groups import flattened
from warpbreed.cli.outputs import check_outputs, delivering, plain_warnings, print_notes
from warpbreed.errors import InputError
from warpbreed.file_kinds import PLOT, TOUR
from warpbreed.files import write_bytes

if TYPE_CHECKING:
    from warpbreed.tasks.tours import Tour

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
    algorithm: permutations.Algorithm = "ants",
    population: options.Population = None,
    local_search: permutations.LocalSearch = True,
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
    from warpbreed.formats.city_file import read_cities
    from warpbreed.tasks import tours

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
            permutations.print_solution(tour, ("Length", "Tour"), cities.labels, as_json)
        if plot is not None:
            _draw(tour, plot)


def _draw(tour: "Tour", path: Path) -> None:
    from matplotlib.figure import Figure

    figure, picture = Figure((8, 7), 150, layout="constrained"), io.BytesIO()
    tour.plot(figure.subplots())
    figure.savefig(picture, format=path.suffix[1:].lower())
    write_bytes(path, picture.getvalue(), PLOT)
