"""`tsp` and `qap`: their files, their solutions and their commands."""

import gzip
import itertools
import json
import math
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure

import warpbreed as wb
from warpbreed.devices import time_slicing
from warpbreed.errors import InputError
from warpbreed.formats.number_file import read_number_text
from warpbreed.formats.qaplib import read_qaplib
from warpbreed.formats.tsplib import read_cities, read_tour
from warpbreed.tasks.qap import assignment_cost

DATA = Path(os.environ.get("WARPBREED_DATA", "no data"))
published = pytest.mark.skipif(
    not (DATA / "tsplib").is_dir(), reason="WARPBREED_DATA must name the benchmarks' data folder"
)
QUICK = "--generations=3", "--seed=0", "--device=cpu"
POINTS = np.random.default_rng(0).uniform(-60, 60, (7, 2)).round(2)
SQUARE = """NAME : square
TYPE : TSP
DIMENSION : 4
EDGE_WEIGHT_TYPE : EUC_2D
NODE_COORD_SECTION
1 0 0
2 30 40
3 30 0
4 0 40
EOF
"""
TRIANGLE = """DIMENSION: 3
EDGE_WEIGHT_TYPE: EXPLICIT
EDGE_WEIGHT_FORMAT: UPPER_ROW
EDGE_WEIGHT_SECTION
1 2
3
"""


def matrix_of(path):
    distances = read_cities(path).distances
    cities = range(len(distances))
    return np.array(
        [[(a != b) * distances.rule(distances.table, a, b) for b in cities] for a in cities]
    )


@published
@pytest.mark.parametrize("name", ["att48", "berlin52", "gr24", "pr76", "ulysses22"])
def test_an_optimal_tour_has_its_published_length(name):
    tour = read_tour(read_number_text(DATA / f"tsplib/{name}.opt.tour"))
    optimum = pd.read_csv(DATA / "tsplib/optima.csv", index_col="name").optimum[name]
    assert read_cities(DATA / f"tsplib/{name}.tsp").distances.length(tour) == optimum


@published
def test_published_optima_are_found(device_name):
    for problem in pd.read_csv(DATA / "tsplib/optima.csv").query("dimension < 200").itertuples():
        options = {"stop_at": problem.optimum, "max_generations": 2000, "device": device_name}
        assert wb.tsp(DATA / "tsplib" / problem.file, seed=0, **options).cost == problem.optimum


@published
def test_a_best_known_assignment_has_its_published_cost():
    for problem in pd.read_csv(DATA / "qaplib/best_known.csv").itertuples():
        places = np.array(problem.permutation.split(), int) - 1
        matrices = read_qaplib(DATA / "qaplib" / problem.file, 500)
        assert assignment_cost(places, *matrices) == problem.best_known


def tsplib_geo(a, b):
    """As TSPLIB's manual has it."""
    (p, q), (r, s) = ([3.141592 * (int(x) + 5 * (x - int(x)) / 3) / 180 for x in c] for c in (a, b))
    q1, q2, q3 = math.cos(q - s), math.cos(p - r), math.cos(p + r)
    return int(6378.388 * math.acos(min(1, ((1 + q1) * q2 - (1 - q1) * q3) / 2)) + 1)


def tsplib_att(a, b):
    exact = math.dist(a, b) / math.sqrt(10)
    return round(exact) + (round(exact) < exact)


RULES = {"EUC_2D": lambda a, b: int(math.dist(a, b) + 0.5), "GEO": tsplib_geo, "ATT": tsplib_att}
RULES["CEIL_2D"] = lambda a, b: math.ceil(math.dist(a, b))


def shortest(matrix):
    tours = np.array([(0, *rest) for rest in itertools.permutations(range(1, len(matrix)))])
    return matrix[tours, np.roll(tours, -1, axis=1)].sum(axis=1).min()


@pytest.mark.parametrize("kind", RULES)
def test_each_rule_for_distances(device_name, kind, table):
    lines = "".join(f"{at + 1} {x} {y}\n" for at, (x, y) in reversed(list(enumerate(POINTS))))
    path = table(f"DIMENSION: 7\nEDGE_WEIGHT_TYPE: {kind}\nNODE_COORD_SECTION\n{lines}")
    expected = np.array([[RULES[kind](a, b) for b in POINTS] for a in POINTS]) * (1 - np.eye(7))
    np.testing.assert_array_equal(matrix_of(path), expected)
    tour = wb.tsp(path, max_generations=2, seed=0, device=device_name)
    assert tour.cost == tour.result.fun == shortest(expected)


@pytest.mark.parametrize(
    ("layout", "numbers"),
    [
        ("FULL_MATRIX", "9 1 2 3  1 9 4 5  2 4 9 6  3 5 6 9"),
        *((layout, "1 2 3 4 5 6") for layout in ("UPPER_ROW", "LOWER_COL")),
        *((layout, "1 2 4 3 5 6") for layout in ("LOWER_ROW", "UPPER_COL")),
        *((layout, "0 1 2 3 0 4 5 0 6 0") for layout in ("UPPER_DIAG_ROW", "LOWER_DIAG_COL")),
        *((layout, "0 1 0 2 4 0 3 5 6 0") for layout in ("LOWER_DIAG_ROW", "UPPER_DIAG_COL")),
    ],
)
def test_each_layout_of_a_matrix(layout, numbers, table):
    text = TRIANGLE.replace("3\n", "4\n", 1).replace("UPPER_ROW", layout).replace("1 2\n3", numbers)
    assert matrix_of(table(text)).tolist() == [
        [0, 1, 2, 3],
        [1, 0, 4, 5],
        [2, 4, 0, 6],
        [3, 5, 6, 0],
    ]


@pytest.mark.parametrize(
    "content",
    [
        SQUARE.replace("\n", "\r\n").encode("utf-8-sig"),
        SQUARE.encode("utf-16"),
        SQUARE.replace("square", "Fläche\nCOMMENT: one\nCOMMENT: two: three").encode("latin-1"),
        SQUARE.replace(" : ", "\t").replace("\n", " \n\n").replace("EOF", ""),
        SQUARE.lower() + "whatever follows",
        SQUARE.replace("4 0 40", "4 0 4.0e+01").replace("SECTION", "SECTION:"),
        gzip.compress(SQUARE.encode()),
        "x,y\n0,0\n30,40\n30,0\n0,40\n",
        "0,0\n30,40\n30,0\n0,40\n",
        "1 0 0\n2 30 40\n3 30 0\n4 0 40\n",
        "Stops\nid;Y (m);X (m);load;town\n7;0;0;1;a\n9;40,0;30,0;2;b\n8;0;30;1;c\n5;40;0;1;d\n",
        ",a,b,c,d\na,0,50,30,40\nb,50,0,40,30\nc,30,40,0,50\nd,40,30,50,0\n",
        ",b,a,c,d\na,50,,30,40\nb,,50,40,30\nc,40,30,,50\nd,30,40,50,\n",
        "0,50,30,40\n50,0,40,30\n30,40,0,50\n40,30,50,0\n",
    ],
    ids=range(14),
)
def test_files_as_people_save_them(content, table):
    expected = [[0, 50, 30, 40], [50, 0, 40, 30], [30, 40, 0, 50], [40, 30, 50, 0]]
    assert matrix_of(table(content)).tolist() == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            SQUARE.replace(": 4", ": 5"),
            "ends in line 9: it has 4 lines of coordinates, but the DIMENSION is 5",
        ),
        (SQUARE.replace(": 4", ": 3"), "goes on in line 9"),
        (
            SQUARE.replace(": 4", ": 20001"),
            "DIMENSION '20001' in line 3. It must be from 1 to 20,000",
        ),
        (SQUARE.replace("DIMENSION : 4\n", ""), "has no DIMENSION"),
        (SQUARE.replace("EUC_2D", "XRAY1"), "EDGE_WEIGHT_TYPE 'XRAY1' in line 4"),
        (SQUARE.replace(": TSP", ": CVRP"), "TYPE 'CVRP' in line 2"),
        (SQUARE.replace("3 30 0", "3 30"), "Line 8 of"),
        (SQUARE.replace("3 30 0", "3 30 nan"), "'nan' in line 8"),
        (SQUARE.replace("3 30 0", "2 30 0"), "the city 2 in line 8"),
        (SQUARE.replace("EOF", "FIXED_EDGES_SECTION\n1 2\n-1"), "FIXED_EDGES_SECTION in line 10"),
        (SQUARE.replace("EOF", SQUARE), "a second NAME in line 10"),
        (TRIANGLE[:-2], "ends in line 5: it has 2 numbers, but the UPPER_ROW of DIMENSION 3 has 3"),
        (TRIANGLE.replace("UPPER_ROW", "FUNCTION"), "EDGE_WEIGHT_FORMAT 'FUNCTION' in line 3"),
        ("a,b,c\n1,5,2\n4,2,2\n0,1,7\n3,3,3\n", "Name two or three with --columns"),
        ("x,y\n1,5\n4,\n0,1\n", "'y' has no number in line 3"),
        ("x,y\n1,5\n4,2\n3,o\n0,1\n", "'o' in line 4"),
        ("lat,lon\n1,5\n95,2\n0,1\n", "'lat' has 95 in line 3"),
    ],
    ids=range(17),
)
def test_a_bad_file_of_cities_is_refused(command, table, content, message):
    code, output, error = command("tsp", table(content), *QUICK)
    assert (code, output) == (2, "")
    assert message in error


@settings(max_examples=300)
@given(st.data())
def test_a_mutated_file_is_read_or_refused(table, data):
    text, read = data.draw(
        st.sampled_from(
            [
                (SQUARE, read_cities),
                (TRIANGLE, read_cities),
                ("2 0 1 1 0 0 2 2 0", lambda path: read_qaplib(path, 9)),
            ]
        )
    )
    at = data.draw(st.integers(0, len(text)))
    new = data.draw(st.text("0129 \n:.-eEOF_²x", max_size=3))
    try:
        found = read(table(text[:at] + new + text[at + data.draw(st.integers(0, 12)) :]))
    except InputError as error:
        found = error
    assert "table.csv" in str(found) if isinstance(found, InputError) else len(found)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("2\n0 1\n1 0\n0 2\n2", "ends in line 5: it has 7 numbers after its size"),
        ("1\n0\n1\n2\n3", "goes on in line 4"),
        ("2\n0 1\n1 O\n0 2\n2 0", "'O' in line 3"),
        ("501\n", "from 1 to 500"),
        (SQUARE, "must start with its size"),
    ],
    ids=range(5),
)
def test_a_bad_qaplib_file_is_refused(command, table, content, message):
    code, _, error = command("qap", table(content), *QUICK)
    assert code == 2
    assert message in error


@pytest.mark.parametrize("algorithm", ["ants", "coin", "ga"])
def test_small_problems_are_solved_exactly(device_name, algorithm):
    a, b = np.random.default_rng(0).integers(100, size=(2, 8, 8))
    options = {"algorithm": algorithm, "max_generations": 5, "seed": 0, "device": device_name}
    tour, assignment = wb.tsp(a, **options), wb.qap(a, b, **options)
    assert tour.cost == a[tour.solution, np.roll(tour.solution, -1)].sum() == shortest(a)
    places = np.array(list(itertools.permutations(range(8))))
    assert assignment.cost == (a * b[places[:, :, None], places[:, None]]).sum(axis=(1, 2)).min()


@pytest.mark.parametrize(
    ("points", "length"),
    [([[1, 1]], 0), ([[3, 0], [0, 4]], 10), ([[3, 0], [0, 4], [0, 0]], 12), ([[1, 1]] * 30, 0)],
)
def test_trivial_tours(device_name, points, length):
    tour = wb.tsp(points, max_generations=3, device=device_name)
    assert (tour.cost, sorted(tour.solution)) == (length, list(range(len(points))))


def test_a_grid_with_doubled_cities(device_name):
    grid = np.indices((14, 14)).reshape(2, -1).T
    options = {"stop_at": 196.001, "max_generations": 2000, "seed": 0, "device": device_name}
    assert wb.tsp(np.r_[grid, grid[::3]], **options).cost == 196


def test_latitudes_and_longitudes_give_great_circles():
    places = pd.DataFrame({"place": list("abc"), "Longitude": [0, 90, 0], "Latitude": [0, 0, 90]})
    tour = wb.tsp(places, max_generations=1, device="cpu")
    assert tour.cost == pytest.approx(1.5 * np.pi * 6371.0088)


def test_the_time_limit_cuts_a_local_search_short(monkeypatch, tmp_path):
    monkeypatch.setattr(time_slicing, "_MIN_SECONDS", 0)
    monkeypatch.setattr("warpbreed.engine.loop.GRACE_SECONDS", 0)
    options = {"max_time": 1e-9, "device": "cpu", "checkpoint": tmp_path / "run"}
    tour = wb.tsp(POINTS, population=500, **options)
    assert (tour.result.nit, tour.result.stopped_by) == (0, "max_time")
    assert sorted(tour.solution) == list(range(7))
    assert not (tmp_path / "run").exists()


def test_a_tour_resumes_exactly(device_name, tmp_path):
    def run(generations, **options):
        algorithm = wb.AntColony(4, distances=distances, patience=3)
        options |= {"max_generations": generations, "seed": 0, "device": device_name}
        return wb.tsp(distances, algorithm=algorithm, **options).result.history.fun.tolist()

    points = np.random.default_rng(0).random(400) + 1j * np.random.default_rng(1).random(400)
    distances = abs(points - points[:, None])
    for generations in range(1, 40, 6):
        resumed = run(generations, checkpoint=tmp_path / "run")
    assert resumed == run(37)


def test_the_tsp_command_saves_and_draws(command, table, tmp_path):
    path, saved, drawn = table(SQUARE), tmp_path / "square.tour", tmp_path / "square.png"
    code, output, _ = command("tsp", path, *QUICK, "--save", saved, "--plot", drawn)
    assert (code, output) == (0, "Length: 140\nTour: 1 3 2 4\n")
    assert read_tour(read_number_text(saved)).tolist() == [0, 2, 1, 3]
    assert drawn.read_bytes().startswith(b"\x89PNG")
    found = json.loads(
        command("tsp", path, *QUICK, "--json", "--algorithm=COIN", "--no-local-search")[1]
    )
    assert (found["cost"], found["solution"], found["algorithm"]) == (140, [1, 3, 2, 4], "COIN()")
    weak = (
        "--no-local-search",
        "--algorithm=ga",
        "--population=2",
        "--generations=1",
        "--start",
        saved,
    )
    assert all(command("tsp", path, *weak, f"--seed={seed}")[1] == output for seed in range(8))
    assert "has 4 cities, not the problem's 3" in command("tsp", table(TRIANGLE), *weak)[2]
    assert "would overwrite" in command("tsp", path, "--save", path)[2]
    assert "--algorithm must be one of" in command("tsp", path, "--algorithm=de")[2]


def test_names_of_cities_stay_text(command, table, tmp_path):
    path = table("town,u,v,w\n$\\frac$,0,0,5\n<b>,3,4,1\n\x1b[2J,3,0,9\nd,0,4,2\n")
    _, output, _ = command("tsp", path, *QUICK, "--columns=u,v", "--plot", tmp_path / "tour.svg")
    assert output == "Length: 14\nTour: $\\frac$, \\x1b[2J, <b>, d\n"


def test_a_matrix_is_drawn_to_scale():
    matrix = np.linalg.norm(POINTS - POINTS[:, None], axis=2)
    tour = wb.tsp(matrix, max_generations=1, device="cpu")
    path = tour.plot(Figure().subplots()).lines[0].get_xydata()
    assert np.linalg.norm(np.diff(path, axis=0), axis=1).sum() == pytest.approx(tour.cost)


@pytest.mark.parametrize("first_line", ["3", "3 23"])
def test_the_qap_command(command, table, first_line):
    path = table(f"{first_line}\n\n0 5 0\n0 0 1\n0 0 0\n\n0 9 9\n7 0 4\n3 6 0\n")
    assert command("qap", path, *QUICK)[1] == "Cost: 23\nAssignment: 2 3 1\n"
    found = json.loads(command("qap", path, *QUICK, "--json")[1])
    assert (found["cost"], found["solution"]) == (23, [2, 3, 1])


@pytest.mark.parametrize("flag", ["--columns", "--sheet"])
def test_a_flag_for_tables_is_refused_with_a_tsplib_file(command, table, flag):
    code, _, errors = command("tsp", table(SQUARE), flag, "x")
    assert code == 2
    assert f"{flag} is for a table" in errors


@pytest.mark.parametrize("names", [list("abcde"), [1, 2, 3, 4, 5]])
def test_a_data_frame_s_columns_are_matched_to_its_rows_by_name(names):
    matrix = np.random.default_rng(0).integers(1, 99, (5, 5)) * (1 - np.eye(5))
    shuffled = pd.DataFrame(matrix, names, names).iloc[:, [3, 0, 4, 2, 1]]
    options = {"max_generations": 5, "seed": 0}
    tour = wb.tsp(shuffled, **options)
    assert tour.cost == matrix[tour.solution, np.roll(tour.solution, -1)].sum()
    found = wb.qap(shuffled, matrix, **options)
    assert found.cost == (matrix * matrix[np.ix_(found.solution, found.solution)]).sum()
