"""The chance that a row comes from the source, and how its fit moves a weighted mean."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit, logit

from ..data.arrays import FloatArray, IntArray
from ..data.columns import Column
from ..data.errors import InputError
from ..learning.basis import Basis, fit_basis, level_slots
from ..learning.folds import shuffled_order
from ..learning.learners import MAX_INDICATORS, fit_learner, is_classifier
from ..learning.ridge import gram, inverse
from .auditors import Sample
from .starts import fit_start

# A prior standard deviation of 2 for a standardised slope: it matters only under separation.
_PRECISION = 0.25
_SMALL_TARGET = 200
_MAX_STEPS = 50
_CHUNK_VALUES = 2**18
_KEPT_VALUES = 2**22
SCORE_FLOOR = 1e-4


def main_effects(sample: Sample) -> Basis:
    """Each number, gap and level as one term; of very many levels, the commonest."""
    basis = fit_basis(sample.columns, sample.order)
    keep = ~np.isin(basis.indicators[:, 0], basis.tabled)
    indicators, shares = [basis.indicators[keep]], [basis.share[keep]]
    for at in basis.tabled:
        counts = np.bincount(level_slots(sample.columns[at], slice(None)))[1:]
        common = np.argsort(-counts, kind="stable")[: min(MAX_INDICATORS, np.count_nonzero(counts))]
        indicators.append(np.column_stack([np.full(len(common), at), common - 1]))
        shares.append(counts[common] / len(sample.y))
    return replace(basis, indicators=np.concatenate(indicators), share=np.concatenate(shares))


class LinearDesign:
    """Products with one table's design matrix, which is rebuilt in chunks if it is large."""

    def __init__(self, basis: Basis, columns: Sequence[Column]) -> None:
        self._basis, self._columns = basis, columns
        self.count, self.width = len(columns[0].values), basis.width + 1
        self._kept: list[tuple[slice, FloatArray]] = []
        if self.count * self.width <= max(_KEPT_VALUES, 1.25 * self.count * len(columns)):
            self._kept = list(self.chunks())

    def chunks(self) -> Iterable[tuple[slice, FloatArray]]:
        size = max(_CHUNK_VALUES // self.width, 2048)
        spans = (slice(at, min(at + size, self.count)) for at in range(0, self.count, size))
        return self._kept or (
            (rows, self._basis.standardise(self._columns, rows, rows.stop - rows.start))
            for rows in spans
        )

    def times(self, coef: FloatArray) -> FloatArray:
        return np.concatenate([coef @ matrix for _, matrix in self.chunks()])

    def sum(self, weights: FloatArray) -> FloatArray:
        return np.sum([matrix @ weights[rows] for rows, matrix in self.chunks()], axis=0)

    def gram(self, weights: FloatArray) -> FloatArray:
        total = np.zeros((self.width, self.width))
        for rows, matrix in self.chunks():
            total += gram(matrix, weights[rows])
        return total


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
            # The pseudo-likelihood counts source rows, but is as noisy as the target.
            scale *= max(pair.source_weights.sum() / target_rows, 1.0)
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
        scores = fit_start(stacked, learner, seed=seed, role=role, n_jobs=1).on_sample
    link = logit(scores.clip(SCORE_FLOOR, 1 - SCORE_FLOOR / 100))
    return Propensity(pair, link[:count], link[count:])
