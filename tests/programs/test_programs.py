"""Trees, linear and Cartesian programs through `minimize` and the estimators."""

import numpy as np
import pandas as pd
import pytest

import warpbreed as wb
from tests.helpers.graphs import random_genomes, run, steer
from warpbreed.errors import InputError

X = np.linspace(-1, 1, 50)
SPACES = {"trees": wb.Trees(1), "linear": wb.Linear(1), "cartesian": wb.Cartesian(1, nodes=40)}
each_space = pytest.mark.parametrize("space", SPACES.values(), ids=SPACES)
CUBIC = wb.FitnessCases(X, X**3 + X)
NAMED = wb.FitnessCases(pd.DataFrame({"a": X, "b": X**2}), X)


def from_x0(space, x0):
    return space._candidate(space._genome(x0, "x0"))


@each_space
def test_the_default_algorithm_finds_a_polynomial_whatever_the_threads(device_name, space):
    options = {"stop_at": 1e-12, "max_generations": 300, "seed": 1, "device": device_name}
    one, other = (wb.minimize(CUBIC, space, n_jobs=jobs, **options) for jobs in (1, 2))
    assert one.stopped_by == "stop_at"
    assert one.x(3.0) == pytest.approx(30, rel=1e-4)
    assert (str(one.x), one.nfev) == (str(other.x), other.nfev)


def test_linear_gp_scores_50_hits_on_the_sextic(device_name):
    y = X**6 - 2 * X**4 + X**2
    limits = {"stop_at": 1e-6, "max_generations": 1000, "seed": 0, "device": device_name}
    result = wb.minimize(wb.FitnessCases(X, y), wb.Linear(1), **limits)
    assert np.abs(result.x(X) - y).max() < 0.01


@pytest.mark.parametrize(
    "algorithm",
    [wb.GA(200), wb.DE(100), wb.PSO(100), wb.ES(100), wb.CMAES(), wb.CompactDE(40, runs=20)],
    ids=repr,
)
def test_other_algorithms_take_graphs(device_name, algorithm):
    options = {"max_evaluations": 10_000, "seed": 0, "device": device_name, "stop_at": 1e-12}
    space = wb.Linear(1, ["+", "*"], instructions=4, registers=1, constants=None)
    result = wb.minimize(CUBIC, space, algorithm=algorithm, **options)
    assert result.x(2.0) == 10


@each_space
def test_size_can_be_a_second_objective(device_name, space):
    cases = wb.FitnessCases(X, X**3 + X, size_objective=True)
    result = wb.minimize(cases, space, max_generations=40, seed=0, device=device_name)
    assert len(result.x) > 2
    for program, (error, size) in zip(result.x, result.fun, strict=True):
        assert size == program.operations
        assert error == pytest.approx(np.mean((program(X) - X**3 - X) ** 2), rel=1e-3, abs=1e-9)


@pytest.mark.parametrize(
    ("loss", "of_gap"),
    [
        ("squared", np.square),
        ("absolute", np.abs),
        (lambda prediction, target: (prediction - target) ** 4, lambda gap: gap**4),
    ],
)
def test_scores_are_weighted_means_over_cases_and_outputs(device_name, loss, of_gap):
    rng, space = np.random.default_rng(0), wb.Cartesian(2, ["+", "*"], outputs=3, nodes=12)
    inputs, targets, weights = rng.random((333, 2)), rng.random((333, 3)), rng.integers(3, size=333)
    cases = wb.FitnessCases(inputs, targets, loss=loss, weights=weights, size_penalty=0.5)
    genomes = random_genomes(space, 40, rng)
    wanted = [
        np.average(of_gap(outputs - targets).mean(axis=1), weights=weights) + 0.5 * active
        for outputs, active in (run(space, genome, inputs) for genome in genomes)
    ]
    programs = list(map(space._candidate, genomes))
    assert cases.score(programs, device_name) == pytest.approx(wanted, rel=1e-4)
    assert list(map(cases, programs)) == pytest.approx(wanted)


@pytest.mark.parametrize("kind", [wb.Trees, wb.Linear, wb.Cartesian])
def test_a_controller_runs_inside_a_compiled_function(device_name, kind):
    def check(snapshot):
        if snapshot.generation == 2:
            found = [steer(program) for program in snapshot.population]
            agreeing.extend(np.isclose(found, snapshot.scores, equal_nan=True))

    space, agreeing = kind(["position", "speed"], ["+", "-", "*", "tanh", "if"]), []
    options = {"max_generations": 30, "seed": 0, "device": device_name, "callback": check}
    result = wb.minimize(steer, space, algorithm=wb.GA(100), evaluation="compiled", **options)
    assert len(agreeing) == 100
    assert all(agreeing)
    assert result.fun == pytest.approx(steer(result.x))
    assert result.fun < 3  # doing nothing costs 40


def test_a_graph_can_be_part_of_a_dict_and_be_called_with_arrays(device_name):
    def misfit(rule, scale):
        total, difference = rule(X, X**2)
        return np.abs(scale * total - 3 * (X + X**2)).sum() + np.abs(difference - X + X**2).sum()

    space = {"rule": wb.Cartesian(2, ["+", "-"], outputs=2, nodes=6), "scale": wb.Integers(0, 5)}
    options = {"stop_at": 1e-9, "max_generations": 200, "seed": 0, "device": device_name}
    result = wb.minimize(misfit, space, evaluation="compiled", **options)
    assert misfit(**result.x) < 1e-9


@each_space
def test_x0_may_be_text_or_a_program_of_another_space(space):
    options = {"max_generations": 1, "seed": 0, "device": "cpu"}
    cases = wb.FitnessCases(X, 1.25 * X**3 - 0.5)
    first = wb.minimize(cases, wb.Trees(1, max_size=20), x0="1.25*x*x*x - 0.5", **options)
    assert wb.minimize(cases, space, x0=first.x, **options).x(2.0) == 9.5


@pytest.mark.parametrize("registers", [1, 4])
@pytest.mark.parametrize(("text", "value"), [("a", 5), ("b", 7), ("1.5", 1.5)])
def test_a_linear_program_may_start_as_a_leaf(text, value, registers):
    program = from_x0(wb.Linear(["a", "b"], registers=registers), text)
    assert program(5, 7) == value
    assert program.operations == ((text, registers) != ("a", 4))


@pytest.mark.parametrize("kind", [wb.Trees, wb.Linear, wb.Cartesian])
def test_x0_keeps_the_names_of_its_inputs(kind):
    ratio = from_x0(wb.Linear(["a", "b"]), "a/b")
    for names in ["b", "a"], ["c", "b", "a"]:
        assert str(from_x0(kind(names), ratio)) == "a/b"
    assert str(from_x0(kind(["p", "q"]), ratio)) == "p/q"
    with pytest.raises(InputError, match="same names"):
        from_x0(kind(["b", "c"]), ratio)


def test_columns_are_matched_by_name(device_name):
    rng, named = np.random.default_rng(0), {"operators": ["+", "*"], "nodes": 12}
    table = pd.DataFrame(rng.random((333, 5)), columns=list("abpqr"))
    space = wb.Cartesian(["b", "a"], outputs=["q", "r", "p"], **named)
    genomes = random_genomes(space, 20, rng)
    outputs = (run(space, genome, table[space.inputs].to_numpy())[0] for genome in genomes)
    wanted = [np.mean((each - table[space.outputs].to_numpy()) ** 2) for each in outputs]
    cases = wb.FitnessCases(table[["a", "b"]], table[["p", "q", "r"]])
    programs = list(map(space._candidate, genomes))
    assert cases.score(programs, device_name) == pytest.approx(wanted, rel=1e-4)
    assert list(map(cases, programs)) == pytest.approx(wanted)
    other = wb.Linear(["a", "b"], outputs=["p", "q", "r"], registers=9)
    assert [cases(from_x0(other, each)) for each in programs] == pytest.approx(wanted)


def test_default_names_avoid_given_ones():
    assert wb.Cartesian(["y0"], outputs=2).outputs == ["y_0", "y_1"]
    assert wb.Linear(1, outputs=["x"]).inputs == ["x_"]
    space, scope = wb.Cartesian(["y", "t1"]), {"y": 0.5, "t1": 0.25}
    text = "y*t1"
    for _ in range(4):
        text = f"({text})*({text}) + t1 - y"
    exec(str(from_x0(space, text)), scope)
    assert scope["y_"] == pytest.approx(eval(text, {"y": 0.5, "t1": 0.25}))


def test_an_undefined_program_scores_worst(device_name):
    program = from_x0(SPACES["linear"], "(x - x)/(x - x)")
    assert CUBIC(program) == CUBIC.score([program], device_name)[0] == np.inf


@each_space
def test_a_run_resumes_exactly(device_name, space, tmp_path):
    def search(generations, **options):
        cases = wb.FitnessCases(X, np.sin(3 * X))
        options |= {"max_generations": generations, "seed": 0, "device": device_name}
        return wb.minimize(cases, space, **options)

    search(4, checkpoint=tmp_path / "run")
    resumed, whole = search(8, checkpoint=tmp_path / "run"), search(8)
    assert (str(resumed.x), resumed.fun, resumed.nfev) == (str(whole.x), whole.fun, whole.nfev)
    with pytest.raises(InputError, match="function"):
        wb.minimize(CUBIC, space, max_generations=9, checkpoint=tmp_path / "run")


@each_space
def test_programs_migrate_between_islands(device_name, space):
    options = {"stop_at": 1e-12, "max_generations": 300, "seed": 0, "device": device_name}
    result = wb.minimize(CUBIC, space, islands=wb.Islands(2), **options)
    assert result.x(3.0) == pytest.approx(30, rel=1e-4)


def test_lineages_drift_on_a_plateau_and_never_get_worse():
    def watch(snapshot):
        seen.append((snapshot.population.copy(), snapshot.scores.copy()))

    seen, algorithm = [], wb.Lineages(20, children=3)
    options = {"max_generations": 30, "seed": 0, "callback": watch, "device": "cpu"}
    wb.minimize(lambda x: x[:3].sum(), wb.Bits(40), algorithm=algorithm, **options)
    assert min(scores.min() for _, scores in seen) == 0
    assert (seen[-1][0] != seen[-5][0]).any()


@pytest.mark.parametrize("representation", ["linear", "cartesian"])
def test_the_estimators_breed_graphs(device_name, representation):
    inputs = np.random.default_rng(0).uniform(1, 3, (100, 3))
    a, b, c = inputs.T
    options = {"representation": representation, "random_state": 0, "device": device_name}
    model = wb.SymbolicRegressor(max_generations=60, **options).fit(inputs, 2.5 * a * b + np.sin(c))
    assert model.predict([[5, 6, 7]]) == pytest.approx(75 + np.sin(7), rel=1e-4)
    classifier = wb.SymbolicClassifier(max_generations=10, **options).fit(inputs, a > b)
    assert classifier.score(inputs, a > b) > 0.95


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: wb.Linear(0), "inputs"),
        (lambda: wb.Linear(["a", "a"]), "names that differ"),
        (lambda: wb.Linear(1, outputs=3, registers=2), "registers"),
        (lambda: wb.Cartesian(1, nodes=10**6), "nodes"),
        (lambda: wb.Cartesian(1, outputs=33), "outputs"),
        (lambda: wb.Cartesian(1, ["and", "+"]), "'\\+' is not a gate"),
        (lambda: wb.Cartesian(1, ["AND"]), "'AND' is not a gate. Choose from: and"),
        (lambda: wb.Linear(X[:, None]), "it is a table"),
        (lambda: wb.Linear(["a", "b"], outputs=["b"]), "'b' names both"),
        (lambda: wb.minimize(NAMED, wb.Linear(["b", "c"])), "'b' is in different places"),
        (lambda: wb.Trees(1, constants=(2, 1)), "low <= high"),
        (lambda: wb.FitnessCases(X, X[1:]), "50 rows"),
        (lambda: wb.FitnessCases(X, X * np.nan), "nan in row 0"),
        (lambda: wb.FitnessCases(X, X, weights=-X), "below 0"),
        (lambda: wb.minimize(CUBIC, wb.Linear(2)), "inputs=1 .* inputs=2"),
        (lambda: wb.minimize(CUBIC, wb.Bits(3)), "must be wb.Trees"),
        (lambda: wb.minimize(CUBIC, wb.Trees(1, ["and"])), "need a wb.TruthTable"),
        (lambda: wb.minimize(CUBIC, wb.Trees(1), algorithm=wb.DE()), "wb.Linear"),
        (lambda: wb.minimize(CUBIC, wb.Linear(1), x0="sin(x)"), "Add 'sin'"),
        (lambda: wb.minimize(CUBIC, wb.Linear(1), x0="3*x"), "3 is outside `constants`"),
        (lambda: wb.minimize(CUBIC, wb.Linear(1, instructions=1), x0="x*x+x"), "Raise instr"),
        (lambda: wb.minimize(CUBIC, wb.Linear(1, ["sin"], registers=1), x0="x"), "copied"),
        (lambda: wb.minimize(CUBIC, wb.Trees(1, max_size=2), x0="x*x"), "Raise max_size"),
        (lambda: wb.SymbolicRegressor(representation="graph").fit(X[:, None], X), "cartesian"),
    ],
)
def test_a_mistake_is_explained(mistake, message):
    with pytest.raises(InputError, match=message):
        mistake()
