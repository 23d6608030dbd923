"""The chance that a row comes from the source, and how its fit moves a weighted mean."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit, logit

from ...data.arrays import FloatArray, IntArray
from ...data.columns import Column
from ...data.design import Design
from ...data.errors import InputError
from ...data.survey import effective_size
from ...inference.overlap import unmatched_rows
from ...learning.folds import shuffled_order
from ...learning.glm.ridge import inverse
from ...learning.initial_model import fit_initial_model
from ...learning.learners import final_step, fit_learner, is_classifier
from ...learning.sample import Sample
from .linear_design import LinearDesign

# A prior standard deviation of 2 for a standardised slope: it matters only under separation.
_PRECISION = 0.25
_SMALL_TARGET, _SHAKY_TARGET = 200, 250
_MAX_STEPS = 50
# Of the chi-squared imbalance that a learner's scores leave.
_UNMET = 0.5
_SCORE_FLOOR = 1e-4
_LARGEST_LOG_ODDS = 30.0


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
    includes the source. `is_learnt` marks a user's learner.
    """

    pair: Pair
    source_link: FloatArray
    target_link: FloatArray
    pseudo: bool = False
    is_learnt: bool = False

    @cached_property
    def odds(self) -> FloatArray:
        """The source's weights, times each row's odds of being a target row."""
        return self.pair.source_weights * _against(self.source_link)

    @cached_property
    def unmatched(self) -> FloatArray:
        weights = self.pair.target_weights
        return unmatched_rows(_against(self.target_link), weights, self.odds.sum() / weights.sum())

    def scores(self) -> tuple[FloatArray, FloatArray]:
        """Each row's term in the estimating equation, before its features multiply it."""
        pull = 1.0 if self.pseudo else expit(-self.source_link)
        return self.pair.source_weights * pull, -self.pair.target_weights * expit(self.target_link)

    @cached_property
    def precision(self) -> FloatArray:
        """The penalty, which fades as the target grows."""
        pair = self.pair
        target_rows = effective_size(pair.target_weights)
        scale = min(_SMALL_TARGET / target_rows, 1.0)
        if self.pseudo:
            scale = pseudo_penalty(pair.source_weights.sum(), target_rows, pair.source.width)
        return np.append(1e-9, np.full(pair.source.width - 1, _PRECISION * scale))

    def information(self) -> FloatArray:
        pair = self.pair
        total = pair.target.gram(pair.target_weights * _variance(self.target_link))
        if not self.pseudo:
            total += pair.source.gram(pair.source_weights * _variance(self.source_link))
        return total + np.diag(self.precision)

    @cached_property
    def is_logistic(self) -> bool:
        """Whether the scores solve the logistic equation, so that its variance correction holds."""
        source, target = self.scores()
        gradient = self.pair.source.sum(source) + self.pair.target.sum(target)
        return not self.is_learnt or float(gradient @ self.bread @ gradient) < _UNMET

    @cached_property
    def bread(self) -> FloatArray:
        return inverse(self.information())

    def objective(self, coef: FloatArray) -> float:
        source = self.source_link if self.pseudo else -np.logaddexp(0, -self.source_link)
        target = np.logaddexp(0, self.target_link)
        fit = self.pair.source_weights @ source - self.pair.target_weights @ target
        return float(fit - self.precision @ coef**2 / 2)


def pseudo_penalty(source_rows: float, target_rows: float, terms: int) -> float:
    """The pseudo-likelihood counts source rows but is as noisy as the target, and has no maximum
    at all where a small target cannot match the source's totals."""
    shakiness = (_SHAKY_TARGET / target_rows) ** 4 * max(terms / 10, 1.0)
    return max(source_rows / target_rows, 1.0) * min(shakiness, 50.0)


def _against(link: FloatArray) -> FloatArray:
    return np.exp(-link.clip(-_LARGEST_LOG_ODDS, _LARGEST_LOG_ODDS))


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
    learner: Any,
    pair: Pair,
    columns: Sequence[Column],
    clusters: IntArray | None,
    folds: int | None,
    seed: int,
) -> Propensity:
    """A linear model is fitted on all rows, and any other is scored out of fold or out of bag."""
    if not is_classifier(learner):
        raise InputError(
            f"propensity_learner must be a classifier with predict_proba; got {learner!r}."
        )
    count, weights = pair.source.count, np.concatenate([pair.source_weights, pair.target_weights])
    is_source = (np.arange(len(weights)) < count).astype(float)
    order = shuffled_order([Column("source", is_source), *columns], np.flatnonzero(weights), seed)
    final = final_step(learner)[0]
    role = "propensity_learner"
    if type(final).__module__.startswith("sklearn.linear_model"):
        y, scaled = is_source[order], weights[order]
        fitted = fit_learner(learner, columns, order, y, scaled, binary=True, seed=seed, role=role)
        scores = fitted.predict(columns, np.arange(len(weights)))
    else:
        stacked = Sample(columns, is_source, weights, order, True, Design(clusters), folds)
        scores = fit_initial_model(stacked, learner, seed=seed, role=role, n_jobs=1).on_sample
    link = logit(scores.clip(_SCORE_FLOOR, 1 - _SCORE_FLOOR / 100))
    return Propensity(pair, link[:count], link[count:], is_learnt=True)
