"""The textbook classifier, multinomial logistic regression, as short formulas.

Choosing a few columns by how well they fit the labels would overfit. So a ridge regression is
fitted to all, and the formulas are fitted to its probabilities, which is the projection of
Piironen, Paasiniemi and Vehtari. Terms are dropped as long as that changes next to nothing.
"""

import numpy as np

from warpbreed.expressions.formula import Column, Formula
from warpbreed.fitness.forward_selection import forward_select
from warpbreed.symbolic.multiclass.logits import INTERCEPT, LogitSpace, Terms, terms_of
from warpbreed.symbolic.multiclass.softmax import (
    FIRST_WIDTH,
    Labels,
    SoftmaxFit,
    fit_softmax,
    softmax,
)

_MAX_COEFFICIENTS, _MIN_COLUMNS = 640, 8  # of the ridge regression; and for each class
_WIDER = 3.0  # the prior of a projection, as the probabilities that it follows are shrunken already
_NEGLIGIBLE_NATS = 0.2  # for each class, over all rows
_TERMS_PER_DROP = 16  # of so many terms, one is dropped between two fits


def linear_fit(space: LogitSpace, labels: Labels) -> SoftmaxFit | None:
    """The projection, which costs what the ridge regression does and what it loses of that."""
    terms = _column_terms(space)
    if not terms:
        return None
    count = max(_MAX_COEFFICIENTS // len(labels.chances), _MIN_COLUMNS)
    chosen = _likeliest(terms, count, space, labels)
    sums = (dict.fromkeys([*each, INTERCEPT], 0.0) for each in chosen)
    ridge = fit_softmax(list(map(space.of_terms, sums)), labels, FIRST_WIDTH)
    fit, lost = _projection(ridge, space)
    if count < len(terms) or space.prior.columns > space.features.shape[1]:
        lost += sum(space.prior.surcharge(each.formula) for each in fit.logits)
    return fit._replace(nats=ridge.nats + lost)


def _column_terms(space: LogitSpace) -> list[Formula]:
    terms: list[Formula] = [("*", 1.0, Column(k)) for k in range(space.features.shape[1])]
    return [term for term in terms if space.may_add(term)]


def _likeliest(
    terms: list[Formula], count: int, space: LogitSpace, labels: Labels
) -> list[list[Formula]]:
    """For each class, up to `count` of the terms."""
    if len(terms) <= count:
        return [terms] * len(labels.chances)
    roots = np.sqrt(labels.weights)
    columns = (space.standardized(terms) * roots).T
    each = (forward_select(columns, roots, own * roots, count) for own in labels.chances)
    return [[terms[k] for k in sorted(chosen)] for chosen in each]


def _projection(ridge: SoftmaxFit, space: LogitSpace) -> tuple[SoftmaxFit, float]:
    """Short formulas with nearly the same probabilities, and their divergence from those."""
    labels = ridge.labels._replace(chances=softmax(ridge.outputs))
    entropy, width = labels.total_loss(ridge.outputs), _WIDER * ridge.width
    fit, found, limit = fit_softmax(ridge.logits, labels, width, keeps_width=True), [], np.inf
    while (lost := labels.total_loss(fit.outputs) - entropy) <= limit:
        sums = [terms_of(each.formula) for each in fit.logits]
        if all(map(space.allows_sum, sums)):
            found.append((fit, lost))
            limit = found[0][1] + _NEGLIGIBLE_NATS * len(sums)
        if all(len(each) == 1 for each in sums):
            break
        logits = list(map(space.of_terms, _pruned(sums, fit, space)))
        fit = fit_softmax(logits, labels, width, keeps_width=True)
    return found[-1]


def _pruned(sums: list[Terms], fit: SoftmaxFit, space: LogitSpace) -> list[Terms]:
    """Drop the terms that the others can best make up for, from the sums that are too long."""
    places = [(each, term) for each in sums for term in each]
    values, covariance, owners = fit.values * fit.units, fit.covariance, fit.owners
    may_go = np.array([term != INTERCEPT for _, term in places])
    is_long = np.array([not space.allows_sum(each) for each in sums])
    for _ in range(max(1, int(may_go.sum()) // _TERMS_PER_DROP)):
        numbers = np.flatnonzero(may_go & (is_long[owners] | ~is_long.any()))
        variances = covariance.diagonal().clip(1e-300)
        k = numbers[np.argmin(np.square(values[numbers]) / variances[numbers])]
        regression = covariance[k] / variances[k]
        values = values - regression * values[k]
        covariance = covariance - np.outer(regression, covariance[k])
        terms, term = places[k]
        del terms[term]
        may_go[k], is_long[owners[k]] = False, not space.allows_sum(terms)
    for (terms, term), value in zip(places, (values / fit.units).tolist(), strict=True):
        if term in terms:
            terms[term] = value
    return sums
