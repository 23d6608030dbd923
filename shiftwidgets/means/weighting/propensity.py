"""The chance that a row comes from the source, and how its fit moves a weighted mean."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit, logit

from ...data.arrays import FloatArray, IntArray
from ...data.columns import Column
from ...data.errors import InputError
from ...learning.folds import shuffled_order
from ...learning.glm.ridge import inverse
from ...learning.initial_model import fit_initial_model
from ...learning.learners import fit_learner, is_classifier
from ...learning.sample import Sample
from .linear_design import LinearDesign

# A prior standard deviation of 2 for a standardised slope: it matters only under separation.
_PRECISION = 0.25
_SMALL_TARGET, _SHAKY_TARGET = 200, 250
_MAX_STEPS = 50
SCORE_FLOOR = 1e-4


@dataclass(frozen=True, eq=False)
class Pair:
    """A source and a target, with the weights under which they are told apart."""

    source: LinearDesign
    target: LinearDesign
    source_weights: FloatArray
    target_weights: FloatArray


@dataclass(frozen=True, eq=False)
class Propensity:
    """The log odds of being a source row, on both sides.

    `pseudo` marks Chen, Li and Wu's equation, in which the target stands for a population that
    includes the source.
    """

    pair: Pair
    source_link: FloatArray
    target_link: FloatArray
    pseudo: bool = False

    def scores(self) -> tuple[FloatArray, FloatArray]:
        """Each row's term in the estimating equation, before its features multiply it."""
        pull = 1.0 if self.pseudo else expit(-self.source_link)
        return self.pair.source_weights * pull, -self.pair.target_weights * expit(self.target_link)

    @cached_property
    def precision(self) -> FloatArray:
        """The penalty, which fades as the target grows."""
        pair = self.pair
        target_rows = pair.target_weights.sum() ** 2 / (pair.target_weights @ pair.target_weights)
        scale = min(_SMALL_TARGET / target_rows, 1.0)
        if self.pseudo:
            # The pseudo-likelihood counts source rows, but is as noisy as the target, and has no
            # maximum at all where a small target cannot match the source's totals.
            shakiness = (_SHAKY_TARGET / target_rows) ** 4 * max(pair.source.width / 10, 1.0)
            scale = max(pair.source_weights.sum() / target_rows, 1.0) * min(shakiness, 50.0)
        return np.append(1e-9, np.full(pair.source.width - 1, _PRECISION * scale))

    def information(self) -> FloatArray:
        pair = self.pair
        total = pair.target.gram(pair.target_weights * _variance(self.target_link))
        if not self.pseudo:
            total += pair.source.gram(pair.source_weights * _variance(self.source_link))
        return total + np.diag(self.precision)

    def objective(self, coef: FloatArray) -> float:
        source = self.source_link if self.pseudo else -np.logaddexp(0, -self.source_link)
        target = np.logaddexp(0, self.target_link)
        fit = self.pair.source_weights @ source - self.pair.target_weights @ target
        return float(fit - self.precision @ coef**2 / 2)


def _variance(link: FloatArray) -> FloatArray:
    chance = expit(link)
    return chance * (1 - chance)


def fit_logistic(pair: Pair, pseudo: bool = False) -> Propensity:
    """Damped Newton steps from equal chances for all rows."""
    share = pair.source_weights.sum() / pair.target_weights.sum()
    coef = np.zeros(pair.source.width)
    coef[0] = logit(share) if pseudo else np.log(share)
    fit = Propensity(pair, pair.source.times(coef), pair.target.times(coef), pseudo)
    for _ in range(_MAX_STEPS):
        source, target = fit.scores()
        gradient = pair.source.sum(source) + pair.target.sum(target) - fit.precision * coef
        step = inverse(fit.information()) @ gradient
        moves = pair.source.times(step), pair.target.times(step)
        size, gain = 1.0, step @ gradient
        floor = fit.objective(coef) if gain > 0.1 else -np.inf
        while True:
            source, target = fit.source_link + size * moves[0], fit.target_link + size * moves[1]
            trial = Propensity(pair, source, target, pseudo)
            if gain <= 0.1 or size < 1e-6 or trial.objective(coef + size * step) >= floor:
                break
            size /= 2
        fit, coef = trial, coef + size * step
        if gain < 1e-4:
            break
    return fit


def fit_with_learner(
    learner: Any, pair: Pair, sample: Sample, target: Sequence[Column], seed: int
) -> Propensity:
    """A linear model is fitted on all rows, and any other is scored out of fold or out of bag."""
    if not is_classifier(learner):
        raise InputError(
            f"propensity_learner must be a classifier with predict_proba; got {learner!r}."
        )
    columns = [
        replace(ours, values=np.concatenate([ours.values, theirs.values]))
        for ours, theirs in zip(sample.columns, target, strict=True)
    ]
    count, weights = len(sample.y), np.concatenate([pair.source_weights, pair.target_weights])
    is_source = (np.arange(len(weights)) < count).astype(float)
    rows: IntArray = np.flatnonzero(weights)
    contents = (values[rows] for values in (is_source, *(column.values for column in columns)))
    order = rows[shuffled_order(contents, len(rows), seed)]
    final = learner.steps[-1][1] if hasattr(learner, "steps") else learner
    role = "propensity_learner"
    if type(final).__module__.startswith("sklearn.linear_model"):
        fitted = fit_learner(
            learner,
            columns,
            order,
            is_source[order],
            weights[order],
            binary=True,
            seed=seed,
            role=role,
        )
        scores = fitted.predict(columns, np.arange(len(weights)))
    else:
        folds = sample.folds if isinstance(sample.folds, int) else None
        stacked = Sample(columns, is_source, weights, order, True, folds=folds)
        scores = fit_initial_model(stacked, learner, seed=seed, role=role, n_jobs=1).on_sample
    link = logit(scores.clip(SCORE_FLOOR, 1 - SCORE_FLOOR / 100))
    return Propensity(pair, link[:count], link[count:])
