"""The user's operators, shapes of formulas, and units."""

import json
import math
import pickle
from math import exp

import numpy as np
import pandas as pd
import pint
import pytest
import sympy
from scipy import special

import warpbreed as wb
from warpbreed.expressions.formula import Column, evaluate
from warpbreed.expressions.parsing import parse_formula
from warpbreed.expressions.tracing import trace_function
from warpbreed.machine.operators import OPERATORS, Operator
from warpbreed.symbolic.constraints.structure import StructureConstraints
from warpbreed.symbolic.constraints.units import Dimensions

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.uniform(0.5, 3, (300, 3)), columns=["x", "t", "m"])
NOISE = RNG.normal(size=300)
ARITHMETIC = ["+", "-", "*", "/"]
UNITS = {"x": "km", "t": "s", "m": "kg"}


def fit(values, device="cpu", features=X, **settings):
    given = {"max_generations": 20, "population": 4096, "random_state": 0, "device": device}
    return wb.SymbolicRegressor(**given | settings).fit(features, values)


def expressions(model):
    return [model.sympy(index) for index in model.front_.index]


def softplus(z):
    return math.log(1 + exp(z))


def ramp(a, b):
    if a > b:
        return a - b
    return 0.1 * (a - b) if b <= 2 else 0


@pytest.mark.parametrize(
    "function",
    [
        softplus,
        ramp,
        lambda a: max(a, 1.5) - min(a, 1) + abs(a - 2) ** 3,
        lambda a, b: np.where((a > 1) & (b >= 2), np.float64(2) * a, np.hypot(a, b)),
        lambda a: np.arctan(a - 2) + np.tan(a) + math.cosh(a) + np.log10(a) + 2**a,
        lambda a, b, c: np.clip(a, b / 2, c) * np.sign(a - b) + np.arccos(a / 3),
        np.sinh,
    ],
)
def test_a_traced_function_gives_what_python_gives(function):
    count, body = trace_function(function)
    expected = [function(*row[:count]) for row in X.to_numpy()]
    np.testing.assert_allclose(evaluate(body, X.to_numpy()), expected, 1e-10, 1e-12)


def test_custom_operators_are_found_saved_and_exported(device_name, tmp_path):
    values = 3 * np.log1p(np.exp(1.7 * X.x - 2 * X.t)) + np.vectorize(ramp, [float])(X.t, X.m)
    model = fit(values, device_name, operators=["+", "-", "*", softplus, ramp], max_generations=60)
    assert "softplus(" in model.formula_
    assert "ramp(" in model.formula_  # it can be scaled in several exact ways
    model.save(tmp_path / "model.json")
    for copy in (wb.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_allclose(copy.predict(X), values, rtol=1e-4)
    exec(model.export("numpy"), scope := {})
    np.testing.assert_allclose(scope["predict"](**X), model.predict(X))
    np.testing.assert_allclose(sympy.lambdify(list(X), model.sympy())(**X), model.predict(X))


def test_limits_on_nesting_and_arguments_hold_on_the_whole_front(device_name):
    shape = wb.Shape(
        nesting={"sin": {"sin": 0}}, argument_sizes={"^": (None, "constant"), "sin": 3}
    )
    values, operators = np.sin(2 * np.sin(3 * X.x)) + X.t**X.m / 9, [*ARITHMETIC, "sin", "pow"]

    def faults(model):
        for each in expressions(model):
            sines = [call.args[0] for call in each.atoms(sympy.sin)]
            yield from (a for a in sines if a.has(sympy.sin) or len(a.free_symbols) > 2)
            yield from (power for power in each.atoms(sympy.Pow) if not power.exp.is_number)

    assert list(faults(fit(values, device_name, operators=operators)))
    model = fit(values, device_name, operators=operators, shape=shape)
    assert not list(faults(model))
    assert model.score(X, values) > 0.8


def test_an_expensive_operator_is_avoided():
    values = np.sin(X.x / 2) + 0.01 * NOISE
    operators = [*ARITHMETIC, "sin"]
    assert "sin" in fit(values, operators=operators).formula_
    assert "sin" not in fit(values, operators=operators, shape=wb.Shape(costs={"sin": 50})).formula_


def test_a_guess_has_its_constants_fitted(device_name):
    values = 2.3 * np.sin(31.4 * X.x + X.t**2) * np.exp(-0.7 * X.m)
    shape = wb.Shape(guesses=["2*sin(31.3*x + t^2)*exp(-0.5*Symbol('m'))"])
    assert fit(values, device_name, max_generations=1).score(X, values) < 0.5
    assert fit(values, device_name, max_generations=1, shape=shape).score(X, values) > 1 - 1e-9


def test_each_printed_formula_parses_back():
    features = X.set_axis(["E", "Mass (g)", "a^b"], axis=1)
    operators = [*ARITHMETIC, "abs", "min", "greater", "if", "pow"]
    model = fit(X.x * (X.t > X.m) + NOISE / 5, features=features, operators=operators)
    for index, text in enumerate(model.front_.formula):
        found = evaluate(parse_formula("It", text, list(features)), X.to_numpy())
        np.testing.assert_allclose(found, model.predict(features, index))


@pytest.mark.parametrize(
    ("template", "law"),
    [
        ("f(x) * exp(-g(t))", "(3*x**2 + 1)*exp(-0.4*t**2)"),
        ("0.5*m*f(x, t) + k()", "0.5*m*(x/t)**2 + 7.3"),
        ("tanh(f(x)) + f(x)/m", "tanh(0.8*x - 1) + (0.8*x - 1)/m"),
    ],
)
def test_a_template_is_filled_in(device_name, template, law):
    model = fit(X.eval(law), device_name, shape=wb.Shape(template=template), max_generations=40)
    np.testing.assert_allclose(model.predict(X), X.eval(law), rtol=1e-4, atol=1e-4)


def test_every_formula_has_the_form_of_the_template():
    model = fit(X.x + X.t + X.m, shape=wb.Shape(template="f(x) * exp(-g(t))"))
    grid = pd.DataFrame([(x, t) for x in (1, 2) for t in (1, 2)], columns=["x", "t"])
    for index in model.front_.index:  # a product of two factors has rank 1
        a, b, c, d = model.predict(grid, index)
        assert a * d == pytest.approx(b * c)


@pytest.mark.parametrize("loss", ["squared", "absolute"])
def test_every_formula_has_the_unit_of_the_target(device_name, loss):
    features = X.assign(h=X.x[::-1].to_numpy())
    values = X.m * (X.x + features.h) / X.t**2 + 0.3 + NOISE / 10
    units = wb.Units(UNITS | {"h": "km"}, "N")
    model = fit(values, device_name, features, units=units, loss=loss)
    assert model.score(features, values) > 0.98
    # If it is dimensionally right, a change of units only multiplies it.
    other = features * [7, 3, 5, 7]
    for index in model.front_.index:
        expected = model.predict(features, index) * 5 * 7 / 9
        np.testing.assert_allclose(model.predict(other, index), expected, rtol=1e-6)


def test_constants_may_have_units(tmp_path):
    values, second = X.x + 4.9 * X.t**2, pint.UnitRegistry().second
    model = fit(values, units=wb.Units(["m", second, "kg"], "m", constants="any"))
    assert model.formula_ == "x + 4.9*t**2"
    model.save(tmp_path / "model.json")
    assert wb.load(tmp_path / "model.json").units == wb.Units(["m", "second", "kg"], "m", "any")
    mixed = fit(X.x + X.t, units=wb.Units(UNITS, "m", constants="any"))
    assert "x + t" not in mixed.front_.formula.tolist()


@pytest.mark.parametrize(
    ("define", "allowed", "forbidden"),
    [
        (lambda m, a, b: a * a / b, (2, 3), (3, 2)),
        (lambda m, a, b: m.sqrt(a * a + b * b), (1, 1), (1, 2)),
        (lambda m, a, b: m.if_greater(a, b, a, b * m.constant(2)), (1, 1), (0, 1)),
    ],
)
def test_a_new_built_in_operator_gets_its_units_from_its_definition(
    define, allowed, forbidden, monkeypatch
):
    monkeypatch.setitem(OPERATORS, "new", Operator("new", define, "new({}, {})"))
    lengths = Dimensions(np.arange(4.0)[:, None], np.ones(1), False)  # column k is in m**k
    constraints = StructureConstraints({}, {}, lengths, ())
    assert constraints.allows(("new", *map(Column, allowed)))
    assert not constraints.allows(("new", *map(Column, forbidden)))


def test_a_custom_operator_carries_units():
    values, length = np.hypot(X.x, X.t), {"norm": lambda a, b: np.sqrt(a * a + b * b)}
    model = fit(values, operators=["+", length], units=wb.Units(["m", "m", "s"], "m"))
    assert model.formula_ in ("norm(x, t)", "norm(t, x)")


def loops(a):
    while a > 1:
        a = a / 2
    return a


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"operators": [lambda a: a]}, "needs a name"),
        ({"operators": [special.erf]}, "erf cannot be compiled: it calls erf"),
        ({"operators": [{"g": lambda a: math.gamma(a)}]}, "g cannot be compiled"),
        ({"operators": [loops]}, "over 8 choices"),
        ({"operators": ["sin(a) = a"]}, "is taken"),
        ({"operators": ["f(a, b, c, d) = a"]}, "needs 1, 2 or 3"),
        ({"operators": ["f(a) = a + q"]}, "no column 'q'"),
        ({"shape": {"costs": {}}}, "must be a wb.Shape"),
        ({"shape": wb.Shape(costs={"tanh": 2})}, "not among the operators"),
        ({"shape": wb.Shape(argument_sizes={"sin": (1, 2)})}, "needs 1"),
        ({"shape": wb.Shape(guesses=["2 x"])}, "cannot be read"),
        ({"shape": wb.Shape(guesses=["__import__('os').getcwd()"])}, "not arithmetic"),
        ({"shape": wb.Shape(guesses=["(" * 5000 + "x" + ")" * 5000])}, "cannot be read"),
        ({"shape": wb.Shape(guesses=["x+" * 9000 + "x"])}, "cannot be read"),
        ({"shape": wb.Shape(guesses=["9**9**9**9*z"])}, "no column 'z'"),
        ({"shape": wb.Shape(guesses=["tanh(x)"])}, "uses tanh"),
        ({"shape": wb.Shape(guesses=["x*t*m"]), "max_size": 3}, "Raise max_size"),
        ({"shape": wb.Shape(guesses=["sin(sin(x))"], nesting={"sin": {"sin": 0}})}, "breaks"),
        ({"shape": wb.Shape(guesses=["x + t"]), "units": wb.Units(UNITS, "m")}, "wrong units"),
        ({"shape": wb.Shape(guesses=["x"], template="f(x)")}, "cannot be combined"),
        ({"shape": wb.Shape(template="x + t")}, "unknown functions"),
        ({"shape": wb.Shape(template="f(x + t)")}, "must be columns"),
        ({"shape": wb.Shape(template="f(x) + f(t)")}, "two lists of arguments"),
        ({"shape": wb.Shape(template="x*t*f(m)"), "max_size": 3}, "the template needs 5"),
        ({"shape": wb.Shape(template="sin(sin(f(x)))", nesting={"sin": {"sin": 0}})}, "breaks"),
        ({"shape": wb.Shape(template="f(x) + x + t"), "units": wb.Units(UNITS, "m")}, "units"),
        ({"units": wb.Units(UNITS | {"x": "smoots"}, "m")}, "'smoots' of 'x' is unknown"),
        ({"units": wb.Units(UNITS | {"x": "m**9**9**9"}, "m")}, "of 'x' is unknown"),
        ({"units": wb.Units(UNITS | {"x": "degC"}, "K")}, "does not start at zero"),
        ({"units": wb.Units({"x": "m"}, "m")}, "No unit is given for 't', 'm'"),
        ({"units": wb.Units(UNITS | {"q": "m"}, "m")}, "given for 'q'"),
        ({"units": wb.Units(UNITS, "volt")}, "No product of the columns"),
    ],
)
def test_a_bad_setting_is_refused_before_the_search(settings, message, monkeypatch):
    monkeypatch.setattr("warpbreed.engine.driver.choose_device", None)
    with pytest.raises(ValueError, match=message):
        fit(NOISE, **settings)


def test_the_command_takes_a_shape_and_resumes(command, table, tmp_path):
    path = table(X.assign(y=X.m * X.x**3 / X.t + NOISE / 9).to_csv(index=False))
    flags = [
        *("fit", path, "--seed=0", "--population=2048", "--device=cpu", "--json"),
        *("--operators=+,*,/,sin", "--define=cube(a) = a^3", "--template=m*f(x)/g(t)"),
        *("--cost=sin=4", "--nesting=sin:sin=0", "--argument-size=cube=1", "--loss=huber(1)"),
        *("--unit=x=m", "--unit=t=s", "--unit=m=kg", "--unit=y=kg*m^3/s"),
    ]
    whole = json.loads(command(*flags, "--generations=8")[1])
    assert whole["formula"] == "m*cube(x)/t"
    for count in (4, 8):
        output = command(*flags, f"--generations={count}", "--checkpoint", tmp_path / "run")[1]
    assert json.loads(output)["front"] == whole["front"]
    assert "the loss was" in command(*flags, "--loss=absolute", "--checkpoint", tmp_path / "run")[2]


def test_a_function_of_a_long_dimensionless_group_is_found(device_name):
    rows = pd.DataFrame(np.random.default_rng(1).uniform(1, 3, (300, 6)), columns=list("nmghkT"))
    units = wb.Units(["1/m**3", "kg", "m/s**2", "m", "J/K", "K"], "1/m**3")
    values = rows.eval("n*exp(-m*g*h/(k*T))")
    assert (
        fit(values, device_name, rows, units=units, max_generations=3).score(rows, values)
        > 1 - 1e-9
    )
