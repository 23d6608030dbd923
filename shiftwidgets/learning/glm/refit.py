"""The coefficients of a chosen model, from all its rows, and from all but each fold.

One pass gives each fold's gradient g_k and curvature H_k at the coefficients b. With the prior's
precision P, the coefficients without fold k are one Newton step on the other folds:

    b + (P + sum of H_j)^-1 (sum of g_j - P b),  over j other than k.

For least squares that is the exact refit. Each table of levels then takes such a step in turn.
"""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ...data.arrays import FloatArray, IntArray, chunks
from .ridge import LevelEffects, Ridge, solved, working
from .term_values import TermValues

_MOST_PASSES, _SWEEPS = 4, 2
# A step that moves the links by this mean square leaves a negligible second one.
_SMALL_STEP = 0.02


class Coefficients(NamedTuple):
    coef: FloatArray
    tables: Sequence[FloatArray]


@dataclass(frozen=True, eq=False)
class AllRows:
    """Sorted by fold, which `edges` bound. `design` gives the terms of a slice of them."""

    design: Callable[[slice], TermValues]
    slots: Sequence[IntArray]
    y: FloatArray
    weights: FloatArray
    offset: FloatArray
    edges: Sequence[int]


class Prior(NamedTuple):
    """What a fit settled besides its coefficients. The tables hold no rows."""

    logistic: bool
    dispersion: float
    variance: FloatArray
    tables: Sequence[LevelEffects]

    @classmethod
    def of(cls, fit: Ridge) -> Prior:
        tables = [table.on_rows(np.arange(0)) for table in fit.tables]
        return cls(fit.logistic, fit.dispersion, fit.variance, tables)


class Refit:
    """Goes on from `coef` and the prior's tables."""

    def __init__(self, coef: FloatArray, prior: Prior, rows: AllRows) -> None:
        self.coef, self._rows, self._prior = coef, rows, prior.dispersion / prior.variance
        self._logistic, self._dispersion = prior.logistic, prior.dispersion
        self.tables = list(map(LevelEffects.on_rows, prior.tables, rows.slots, strict=True))
        self._parts = [
            (fold, slice(start + chunk.start, start + chunk.stop))
            for fold, (start, stop) in enumerate(pairwise(rows.edges))
            for chunk in chunks(stop - start, len(coef), 4096)
        ]

    @property
    def _fixed(self) -> FloatArray:
        return self._rows.offset + sum(table.effects[table.slots] for table in self.tables)

    def move_tables(self) -> None:
        rows = self._rows
        if self.tables:
            line = [self.coef @ rows.design(chunk) for _, chunk in self._parts]
            link = self._fixed + np.concatenate(line)
            for table in self.tables:
                link += table.update(
                    *working(link, rows.y, rows.weights, self._logistic), self._dispersion
                )

    def converge(self, is_near: bool) -> None:
        """A fit that `is_near` was already on all the rows."""
        for _ in range(_MOST_PASSES):
            if not is_near:
                self.move_tables()
            self._measure()
            gradient = self._gradients.sum(axis=0) - self._prior * self.coef
            step = solved(self._hessians.sum(axis=0) + np.diag(self._prior), gradient)
            if self._logistic:
                step /= max(np.abs(step).max(), 1.0)
            self.coef = self.coef + step
            is_small = step @ gradient < _SMALL_STEP * self._curvature.sum()
            if is_near or is_small or not self._logistic:
                return

    def _measure(self) -> None:
        rows, fixed, width = self._rows, self._fixed, len(self.coef)
        self._measured_at, count = self.coef, len(rows.edges) - 1
        self._hessians, self._gradients = np.zeros((count, width, width)), np.zeros((count, width))
        self._score, self._curvature = np.empty((2, len(rows.y)))
        for fold, chunk in self._parts:
            design = rows.design(chunk)
            link = fixed[chunk] + self.coef @ design
            score, curvature = working(link, rows.y[chunk], rows.weights[chunk], self._logistic)
            self._hessians[fold] += design.gram(curvature, rough=True)
            self._gradients[fold] += design @ score
            self._score[chunk], self._curvature[chunk] = score, curvature

    def without(self, fold: int) -> Coefficients:
        others, start = np.arange(len(self._gradients)) != fold, self._measured_at
        hessian = self._hessians.sum(axis=0, where=others[:, None, None]) + np.diag(self._prior)
        step = solved(hessian, others @ self._gradients - self._prior * start)
        if tables := [copy(table) for table in self.tables]:
            score, curvature = self._score.copy(), self._curvature.copy()
            held = slice(*self._rows.edges[fold : fold + 2])
            score[held] = curvature[held] = 0
            # The intercept has taken their mean.
            score -= curvature * (score.sum() / curvature.sum())
            for table in tables * (_SWEEPS if tables[1:] else 1):
                effects = table.refitted(score, curvature, self._dispersion)
                score -= curvature * (effects - table.effects)[table.slots]
                table.effects = effects
        return Coefficients(start + step, [table.effects for table in tables])
