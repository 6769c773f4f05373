"""`warpbreed qap`"""

from pathlib import Path
from typing import Annotated

from typer import Argument

from warpbreed.cli import options, permutations
from warpbreed.cli.groups import flattened
from warpbreed.cli.outputs import check_outputs, delivering, plain_warnings


@flattened
def qap(
    file: Annotated[Path, Argument(help="A QAPLIB file: a size, and two matrices.")],
    *,
    algorithm: permutations.Algorithm = "ants",
    population: options.Population = None,
    local_search: permutations.LocalSearch = True,
    search: options.Search,
    as_json: options.AsJson = False,
    quiet: options.Quiet = False,
) -> None:
    """Give each facility a place, for the least flow times distance."""
    check_outputs([file], search["checkpoint"])
    from warpbreed.tasks import assignments

    with plain_warnings(quiet):
        found = assignments.qap(
            file, algorithm=algorithm, population=population, local_search=local_search,
            verbose=not quiet, **search,
        )  # fmt: skip
    with delivering(found.result, "assignments", quiet):
        permutations.print_solution(found, ("Cost", "Assignment"), None, as_json)
