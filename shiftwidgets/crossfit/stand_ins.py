"""Rows that stand in for others, which were censored or not measured.

A row with weight d that was measured with chance p takes on the extra weight e = d (1 - p) / p,
raked so that the extra weights have the absent rows' totals of some terms h. With g the fit of the
rows' influence f on h, under the weights e, a measured row's influence is then d g + (d + e)(f -
g), and an absent row's d g.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ..data.arrays import BoolArray, FloatArray, IntArray
from ..data.columns import Column
from ..data.survey import effective_size, kish_scaled
from ..inference.raking import Projection, RakingTerms, raked
from ..learning.glm.basis import fit_basis
from ..learning.glm.model import fit_glm

_ROWS_A_TERM, _MOST_TERMS = 15, 30
# A prior standard deviation of 1 for a standardised term, so that a solution always exists.
_PENALTY = 1.0
_ROWS_TO_FIT, _LOOSENESS = 30, 3.0

Spread = Callable[[FloatArray], FloatArray]


@dataclass(frozen=True, eq=False)
class StandIns:
    """Among `rows`, those with weight `after` stand in for the rest.

    `fitted` moves influence as the fit of the chances does, where that is known.
    """

    rows: IntArray
    before: FloatArray
    after: FloatArray
    terms: RakingTerms
    penalty: FloatArray
    fitted: Spread | None = None

    @classmethod
    def of(
        cls,
        rows: IntArray,
        before: FloatArray,
        measured: BoolArray,
        odds: FloatArray,
        terms: FloatArray,
        fitted: Spread | None = None,
    ) -> StandIns:
        """`odds` are those against being measured. The first of `terms` is constant."""
        absent: FloatArray = before * ~measured
        extra: FloatArray = before * measured * odds
        extra = extra if extra.any() else before * measured
        extra = extra * (absent.sum() / extra.sum())
        rows_worth = min(effective_size(extra), effective_size(absent))
        terms = terms[: 1 + min(int(rows_worth / _ROWS_A_TERM), _MOST_TERMS)]
        penalty = np.append(0, np.full(len(terms) - 1, _PENALTY * absent.sum() / rows_worth))
        raking = RakingTerms.of(terms[1:].T)
        extra = raked(extra, raking, terms @ absent, penalty).weights
        return cls(rows, before, before * measured + extra, raking, penalty, fitted)

    def spread(self, influence: FloatArray) -> FloatArray:
        measured = self.after > 0
        extra = self.after - self.before * measured
        pull = influence * extra / np.where(measured, self.after, 1)
        expected = Projection(self.terms, extra, self.penalty).fitted(pull)
        left = influence - self.after * expected
        return self.before * expected + (self.fitted(left) if self.fitted else left)


@dataclass(frozen=True, eq=False)
class Reweighting:
    """Each row's weight after some steps of standing in, one after another."""

    weights: FloatArray
    steps: tuple[StandIns, ...] = ()

    def then(self, steps: Sequence[StandIns]) -> Reweighting:
        """With further steps, on rows that differ from each other's."""
        weights = self.weights.copy()
        for step in steps:
            weights[step.rows] = step.after
        return Reweighting(weights, (*self.steps, *steps))

    def counted_as_rows(self, sides: Sequence[BoolArray]) -> Reweighting:
        """Scaled so that, on each side, the weights sum to what they are now worth."""
        weights = self.weights.copy()
        for side in sides:
            weights[side] = kish_scaled(weights[side]) if weights[side].any() else 0
        return Reweighting(weights, self.steps)

    def spread(self, influence: FloatArray) -> FloatArray:
        """The influence of every row, from that of the rows that are left."""
        influence = influence.copy()
        for step in reversed(self.steps):
            influence[step.rows] = step.spread(influence[step.rows])
        return influence


def raking_terms(columns: Sequence[Column], rows: IntArray, guide: FloatArray) -> FloatArray:
    """A constant, then the columns' terms in order of how closely they follow the `guide`."""
    matrix = fit_basis(columns, rows, plain=True).standardise(columns, rows, len(rows))
    known = np.flatnonzero(~np.isnan(guide))
    if len(known) < 2:
        return matrix[:1]
    centred = matrix[1:, known] - matrix[1:, known].mean(axis=1, keepdims=True)
    closeness = np.abs(centred @ guide[known]) / (np.linalg.norm(centred, axis=1) + 1e-9)
    return matrix[np.append(0, 1 + np.argsort(-closeness, kind="stable"))]


def odds_against(
    columns: Sequence[Column], rows: IntArray, measured: BoolArray, weights: FloatArray
) -> FloatArray:
    """The odds against being measured, by the default learner. `rows` are in random order."""
    if len(rows) < _ROWS_TO_FIT or not columns:
        return np.ones(len(rows))
    model = fit_glm(
        columns, rows, 1.0 * measured, kish_scaled(weights), logistic=True, looseness=_LOOSENESS
    )
    return np.exp(-model.link(columns, rows).clip(-20, 20))
