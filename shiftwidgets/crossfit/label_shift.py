"""Label shift where the target lacks some or all of its outcomes.

A target mean is sum_y p_y E[L | y]. The shares p answer to the target's mean of some functions h,
so with c the estimate's slope in that mean, it has the usual two steps: c'h on the target's rows,
and L - c'h, less its class's mean, on the labelled rows.
"""

import math
from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from ..data.arrays import FloatArray, IntArray
from ..data.survey import kish_scaled
from ..learning.folds import assign_folds
from .class_shares import ClassMixture, Solution
from .fits import CrossFit, Linearised, OnFold, Term
from .out_of_fold import out_of_fold
from .problem import Problem
from .quantity import Quantity
from .stand_ins import odds_against, raking_terms

_FEATURES_TESTED = 10


class LabelShiftFit(CrossFit):
    """The second block holds the labelled rows, and the columns that tell classes apart."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._found: tuple[ClassMixture, Solution, FloatArray] | None = None

    @property
    def _solved(self) -> tuple[ClassMixture, Solution, FloatArray]:
        self.fit([])
        assert self._found is not None
        return self._found

    def fit(self, terms: Sequence[Term], on_fold: OnFold | None = None) -> None:
        with self._lock:
            if self._found is None:
                self._found = self._solve(on_fold or (lambda repeat, fold: None))

    def _solve(self, on_fold: OnFold) -> tuple[ClassMixture, Solution, FloatArray]:
        mixture, known = self._mixture(), self.layout.members[1]
        prior = np.bincount(mixture.classes[known], self.row_weights[known])
        prior = prior / prior.sum()
        events = 1.0 * (mixture.classes == np.arange(mixture.count)[:, None])
        events = events[1:] if mixture.count == 2 else events
        chances: FloatArray = np.zeros(events.shape)
        columns = self.layout.columns[1]
        # A model's prediction brings its own curves and products, and any h is valid.
        has_model = any(column.is_prediction for column in columns)
        for at, repeat in enumerate(self.repeats):
            split = repeat.order, self._folds(repeat.order, repeat.folds, mixture.classes)
            report = partial(on_fold, at)
            chances += out_of_fold(
                self.problem, columns, list(events), known, split, report, has_model
            )
        chances = (chances / len(self.repeats)).clip(1e-6, 1 - 1e-6)
        chances = (
            np.vstack([1 - chances, chances])
            if mixture.count == 2
            else chances / chances.sum(axis=0)
        )
        solution = mixture.solve(chances, prior)
        shares = mixture.weights(solution.shares)
        weights = np.where(known, shares / self.row_weights, 1 / (self.row_weights @ known))
        for repeat in self.repeats:
            repeat.shares[1][:], repeat.weights[1][:] = shares, weights * self.target_size
        return mixture, solution, chances

    def _folds(self, order: IntArray, folds: IntArray, classes: IntArray) -> IntArray:
        """Each class is dealt evenly, so that no fold's own level passes for a signal."""
        if not isinstance(self.problem.fitting.folds, int):
            return folds
        return assign_folds(
            order, self.problem.n_folds, classes + 1, self.problem.sampling.clusters
        )

    def _mixture(self) -> ClassMixture:
        assert self.layout.outcome is not None
        known, weights = self.layout.members[1], self.row_weights * self.layout.members[1]
        classes = np.full(len(known), -1)
        present, classes[known] = np.unique(self.layout.outcome.values[known], return_inverse=True)
        own = np.zeros(len(known))
        if (labelled := known & self.in_target).any():
            order = self.repeats[0].order
            rows, chances = order[self.in_target[order]], self.problem.chances
            if chances is None:
                odds = odds_against(
                    self.layout.columns[1], rows, labelled[rows], self.row_weights[rows]
                )
                own[rows] = weights[rows] * (1 + odds)
            elif chances[rows].all():
                own[rows] = weights[rows] / chances[rows]
            # Rows with no chance of a label leave the others unable to stand for the target.
            weights[labelled] = kish_scaled(own[labelled]) if own.any() else 0
        totals = np.bincount(classes + 1, weights).clip(1e-300)
        return ClassMixture(
            classes,
            len(present),
            self.target_share,
            own / (own.sum() or 1),
            weights / totals[classes + 1],
            self.problem.sampling,
        )

    @cached_property
    def p_mixture(self) -> float:
        mixture, solution, chances = self._solved
        guide, rows = chances[-1], np.arange(len(self.in_target))
        terms = raking_terms(self.layout.columns[1], rows, guide)[1 : 1 + _FEATURES_TESTED]
        if not len(terms):
            return math.nan
        flags = [chances.argmax(axis=0) == at for at in range(1, mixture.count)]
        if mixture.count == 2:
            flags = [guide > cut for cut in np.quantile(guide[self.in_target], [0.5, 0.2, 0.8])]
        flags += [x > min(np.median(x), x.max() - 1e-9) for x in terms]
        return mixture.test(solution, np.array(flags, dtype=float))

    def _class_means(self, term: Term) -> FloatArray:
        loss, group = term
        return self._solved[0].class_means(
            loss.values if group is None else loss.values * group.mask
        )

    def mean(self, term: Term) -> float:
        return float(self._solved[1].shares @ self._class_means(term))

    def fold_sums(self, quantity: Quantity, repeat: int, fold: int) -> FloatArray:
        """The shares are known only after the last fold, so no fold has a part of its own."""
        return np.zeros((1, 2))

    def _loss_by_class(self, linear: Linearised) -> tuple[FloatArray, FloatArray]:
        parts = zip(linear.terms, linear.gradient, strict=True)
        loss: Any = sum(slope * x.values * (1 if g is None else g.mask) for (x, g), slope in parts)
        return loss, self._solved[0].class_means(loss)

    def loss_variances(self, linear: Linearised, steps: Sequence[FloatArray]) -> list[float]:
        """Between and within classes; the steps also hold the noise of telling classes apart."""
        (mixture, solution, _), (loss, means) = self._solved, self._loss_by_class(linear)
        within = mixture.class_means((loss - means[mixture.classes]) ** 2)
        return [
            float(solution.shares @ x) for x in ((means - solution.shares @ means) ** 2, within)
        ]

    def steps(self, linear: Linearised, repeat: int) -> list[FloatArray]:
        (mixture, solution, _), (loss, means) = self._solved, self._loss_by_class(linear)
        by_h, by_label = np.split(
            (means[1:] - means[0]) @ solution.response, [len(solution.functions)]
        )
        level, labels = by_h @ solution.functions, by_label @ solution.of_labels
        first = level - self.target_share @ level + solution.shares @ means
        first += mixture.own / self.target_share.clip(1e-300) * (labels - mixture.own @ labels)
        rest = loss - level
        return [first, rest - mixture.class_means(rest)[mixture.classes]]

    def doubt(self, linear: Linearised) -> FloatArray | float:
        means, solution = self._loss_by_class(linear)[1], self._solved[1]
        parts = (means[1:] - means[0]) @ solution.doubt
        return np.pad(parts, (0, len(self.in_target) - len(parts)))
