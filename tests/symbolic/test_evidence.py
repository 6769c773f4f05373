"""The parts of the statistical model, against SciPy and numerical integration."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp

from warpbreed.expressions.parsing import parse_formula
from warpbreed.symbolic.data.dataset import Dataset
from warpbreed.symbolic.data.linearization import parameters_of
from warpbreed.symbolic.evidence.likelihood import Likelihood, NoiseAssumptions
from warpbreed.symbolic.evidence.neighbours import NearestRows
from warpbreed.symbolic.evidence.noise import fit_noise, noise_shapes
from warpbreed.symbolic.evidence.prior import FormPrior
from warpbreed.symbolic.evidence.table_traits import TableTraits
from warpbreed.symbolic.refine.constant_optimization import fit_constants
from warpbreed.symbolic.refine.uncertainty import left_out_predictions

X = np.linspace(1, 40, 400)
NORMAL = np.random.default_rng(0).normal(size=400)


def parsed(text):
    return parse_formula("A formula", text, ["x"])


def sample_of(x, y):
    return Dataset(x[:, None], y, 0).sample()


def noise_of(errors):
    sample = sample_of(X, X + errors)
    return fit_noise(sample, X, 0, noise_shapes(sample))[0]


def evidence(text, x, y):
    sample, formula = sample_of(x, y), parsed(text)
    formula, linear = fit_constants(sample, formula, parameters_of(formula), tolerance=1e-9)
    likelihood = Likelihood(sample, TableTraits(sample), NoiseAssumptions())
    return likelihood(formula, parameters_of(formula), linear), formula


def test_constant_normal_noise_has_scipys_likelihood():
    noise = noise_of(0.3 * NORMAL)
    expected = -stats.norm(0, 0.3 * np.sqrt(np.mean(NORMAL**2))).logpdf(0.3 * NORMAL).sum()
    assert (noise.shape.knee, noise.is_heavy_tailed, noise.wild_rows.size) == (None, False, 0)
    assert noise.nats == pytest.approx(expected)


def test_heavy_tails_have_scipys_likelihood_and_no_wild_rows():
    errors = 0.1 * np.random.default_rng(1).standard_t(4, 400)
    noise, fitted = noise_of(errors), stats.t(*stats.t.fit(errors, fdf=4, floc=0))
    assert (noise.is_heavy_tailed, noise.wild_rows.size) == (True, 0)
    assert noise.nats == pytest.approx(-fitted.logpdf(errors).sum() + 3, abs=0.05)


def test_proportional_and_mixed_noise_are_told_apart():
    assert noise_of(0.05 * X * NORMAL).shape.is_proportional
    assert 5 < noise_of(np.hypot(0.6, 0.05 * X) * NORMAL).shape.knee < 25


@pytest.mark.parametrize("size", [3.0, -1e4, 9.9e37, 1e300])
def test_wild_rows_of_any_size_are_found(size):
    errors = 0.3 * NORMAL
    errors[[7, 100, 333]] = size, 4.0, -3.5
    with np.errstate(all="ignore"):
        noise = noise_of(errors)
    assert noise.wild_rows.tolist() == [7, 100, 333]


def test_normal_noise_seldom_has_a_wild_row():
    tables = 0.3 * np.random.default_rng(2).normal(size=(200, 400))
    assert sum(noise_of(errors).wild_rows.size > 0 for errors in tables) <= 2


@pytest.mark.parametrize("rows", [6, 400])
def test_laplaces_approximation_is_near_the_integral(rows):
    """The integral is over the slope's normal prior, and the logarithm of the noise."""
    x = X[:: 400 // rows][:rows]
    y = 2.7 * x + NORMAL[:rows]
    found, (_, slope, _) = evidence("2.6*x", x, y)
    slopes = slope + np.linspace(-12, 12, 801)[:, None] / np.linalg.norm(x)
    sigmas = np.exp(np.linspace(-4, 4, 801))
    squares = np.square(y - slopes * x).sum(axis=1, keepdims=True)
    logs = -squares / (2 * sigmas**2) - rows * np.log(sigmas * np.sqrt(2 * np.pi))
    logs += stats.norm(slope, slope).logpdf(slopes) - 2  # the noise's range costs 2 nats
    integral = logsumexp(logs) + np.log((slopes[1] - slopes[0]).item() * 0.01)
    assert found.nats == pytest.approx(-integral, abs=0.1)


def test_the_evidence_does_not_depend_on_the_units():
    y = 5 * np.exp(-X / 9) + 0.05 * NORMAL
    usual = evidence("4.9*exp(-0.11*x)", X, y)[0].nats
    other = evidence("4.9e6*exp(-1.1e8*x)", X * 1e-9, y * 1e6)[0].nats
    assert other == pytest.approx(usual + 400 * np.log(1e6), abs=1e-3)


def test_neighbours_tell_misfit_from_noise():
    features = np.random.default_rng(3).uniform(size=(400, 2))
    correlation = NearestRows(features).correlation
    assert correlation(np.sin(6 * features.sum(axis=1)), [0, 1]) > 0.9
    assert correlation(NORMAL * np.exp(5 * features[:, 0]), [0, 1]) == 0


def test_rows_that_one_column_singles_out_are_not_scattered():
    features = np.random.default_rng(3).uniform(size=(400, 5))
    are_scattered = NearestRows(features).are_scattered
    assert are_scattered(np.arange(10), [0])
    assert not are_scattered(np.argsort(features[:, 4])[:10], [0])


@pytest.mark.parametrize(
    ("likely", "unlikely"),
    [
        ("2.7*sin(1.3*x) + sin(x)", "2.7*sin(1.3*x + sin(x))"),
        ("2.7*exp(-0.13*x) + exp(x)", "2.7*exp(-0.13*x + exp(x))"),
        ("2.7*sin(0.61*x)", "2.7*sin(0.061*x)"),
        ("2.7*sin(0.61*x)", "2.7*sin(61.1*x)"),
        ("0.11*x + sin(1.3*x)", "2.7*x + sin(1.3*x)"),
    ],
)
def test_the_prior_is_a_scientists(likely, unlikely):
    prior = FormPrior(X[:, None], {}, 1, is_curve=True)
    assert prior.nats(parsed(likely)) + 2 < prior.nats(parsed(unlikely))


def test_left_out_predictions_are_those_of_refitting_without_each_row():
    x, y = X[::40], (2.7 * X + 1.3 + NORMAL)[::40]
    formula = evidence("2.6*x + 1.1", x, y)[1]
    refits = [np.polyval(np.polyfit(np.delete(x, i), np.delete(y, i), 1), x[i]) for i in range(10)]
    np.testing.assert_allclose(left_out_predictions(formula, sample_of(x, y), 0), refits, 1e-6)


@pytest.mark.parametrize(
    ("values", "resolution"),
    [
        (NORMAL.round(2), 0.01),
        ((3 * NORMAL).round(), 1),
        ((7 * NORMAL).round() / 7, 1 / 7),
        (np.append(NORMAL[1:].round(1), 9.9e37), 0.1),
        (NORMAL, 0),
        (1e6 + NORMAL, 0),
    ],
)
def test_the_rounding_of_a_target_is_found(values, resolution):
    assert TableTraits(sample_of(X, values)).resolution == pytest.approx(resolution)
