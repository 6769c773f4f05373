"""Builds models of one input with their rows and an assessment, without a search."""

import dataclasses

import numpy as np
from sklearn.metrics import r2_score

from tests.helpers.exports import model_of
from warpbreed.expressions.formula import evaluate
from warpbreed.symbolic.model import Assessment, NoiseEstimate, PlotSample

ASSESSMENT = Assessment(NoiseEstimate(0.123, 0.0, False, True), [], "row", 0.6789, 0.25, [])


def assessed(model, **changes):
    return dataclasses.replace(model, assessment=ASSESSMENT._replace(**changes))


def with_pick(model, **changes):
    front = [
        entry._replace(**changes) if i == model.pick else entry
        for i, entry in enumerate(model.front)
    ]
    return dataclasses.replace(model, front=front)


def curve_model(text, x, y, wild=(), sigma=None, **changes):
    """A model whose pick is `text`, in the notation of model files, and whose rows are x and y."""
    is_wild = np.isin(np.arange(len(x)), wild)
    sample = PlotSample({0: x}, y, is_wild, sigma)
    given = {"names": ["x"], "target": "y", "loss": "squared", "rows": len(x)} | changes
    model = model_of(text, plot_sample=sample, **given)
    score = r2_score(y[~is_wild], evaluate(model.formula(), x[~is_wild, None]))
    return assessed(with_pick(model, score=score), wild_rows=list(wild))
