"""Coefficients that solve E[x (y - m(x'b))] = 0 in the target, for a linear or logistic m.

The engine estimates that mean, U, at the pilot's coefficients b0. The estimate then solves
G(b) = G(b0) + U, with G(b) the mean of x m(x'b), and its gradient in U is the inverse of G's. Where
x lies in the first block, that is the exact root.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from ...crossfit.quantity import Build, Guards, Loss, Pilot, Quantity, undefined, zero_missing
from ...data.arrays import FloatArray
from ...data.columns import Column
from ...data.outcome import Outcome

_MOST_STEPS = 25
_ALIASED = 1e-10
_NO_INFORMATION = 1e7
_MOST_LEVERAGE = 0.75


@dataclass(frozen=True, eq=False)
class Regressors:
    """`terms` has a row for each coefficient, made from `columns`."""

    outcome: Outcome
    terms: FloatArray
    columns: Sequence[Column]
    offset: FloatArray | float = 0.0

    def combination(self, weights: FloatArray) -> Build:
        """The sum of the coefficients, each times its weight."""

        def build(pilot: Pilot) -> Quantity:
            if self not in pilot.shared:
                pilot.shared[self] = _Equation(self, pilot) if pilot.weights.any() else None
            equation = pilot.shared[self]
            return equation.quantity(weights) if equation else undefined(self.terms.shape[1])

        return build

    def coefficient(self, at: int) -> Build:
        return self.combination(np.eye(len(self.terms))[at])


class _Root(NamedTuple):
    """`drift` is the last Newton step, which stays large where a coefficient has no end."""

    coef: FloatArray
    bread: FloatArray
    drift: FloatArray


class _Equation:
    """In orthonormal terms; one that earlier terms already give is left out, and has no value."""

    def __init__(self, regressors: Regressors, pilot: Pilot) -> None:
        y, self._is_logistic = regressors.outcome.values, regressors.outcome.kind == "binary"
        terms = zero_missing(regressors.terms)
        offset = zero_missing(np.broadcast_to(regressors.offset, y.shape))
        labelled, every = pilot.weights, pilot.weights_for(regressors.columns)
        self._to_terms = _orthonormal(terms, labelled / labelled.sum())
        terms = self._to_terms.T @ terms

        def rows_under(weights: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
            rows = np.flatnonzero(weights)
            return terms[:, rows], offset[rows], weights[rows] / weights.sum()

        totals = terms @ (labelled * zero_missing(y)) / labelled.sum()
        first = self._solve(*rows_under(labelled), totals, np.zeros(len(terms)))
        fitted = self._mean(first.coef @ terms + offset)
        self.losses = tuple(Loss.of_event(y, -x * fitted, x * (1 - fitted)) for x in terms)
        self._rows, self._base = rows_under(every), terms @ (every * fitted) / every.sum()
        self._start = first.coef * (np.abs(first.drift).max() < 1e-3)
        leverage = 0.0 if self._is_logistic else leverage_of(terms, pilot.first * (every > 0))
        self._guards = Guards(jumps=not self._is_logistic, leverage=leverage)
        self._last: tuple[bytes, _Root] | None = None

    def _mean(self, link: FloatArray) -> FloatArray:
        return special.expit(link) if self._is_logistic else link

    def _solve(
        self,
        x: FloatArray,
        offset: FloatArray,
        weights: FloatArray,
        totals: FloatArray,
        coef: FloatArray,
    ) -> _Root:
        def objective(coef: FloatArray) -> float:
            return float(weights @ np.logaddexp(0, coef @ x + offset) - coef @ totals)

        for _ in range(_MOST_STEPS):
            mean = self._mean(coef @ x + offset)
            slope = weights * mean * (1 - mean) if self._is_logistic else weights
            gradient, bread = totals - x @ (weights * mean), np.linalg.pinv(x * slope @ x.T, 1e-14)
            step, size = bread @ gradient, 1.0
            if not self._is_logistic or np.abs(step).max() < 1e-9:
                return _Root(coef + step, bread, 0 * step)
            while np.abs(size * step).max() > 0.3 and objective(coef + size * step) > objective(
                coef
            ):
                size /= 2
            coef = coef + size * step
        # Totals that no logistic curve can meet leave every coefficient without a value.
        return _Root(coef, bread, step if np.abs(gradient).max() < 1e-7 else np.nan * step)

    def quantity(self, weights: FloatArray) -> Quantity:
        direction, is_aliased = weights @ self._to_terms, ~self._to_terms.any(axis=1)

        def combine(means: FloatArray) -> tuple[float, FloatArray]:
            last = self._last
            if last is None or last[0] != means.tobytes():
                last = means.tobytes(), self._solve(*self._rows, self._base + means, self._start)
            self._last, root = last, last[1]
            size = direction @ direction
            is_settled = (direction @ root.drift) ** 2 < 1e-6 * size
            # Where every row is fitted exactly, as with no events, nothing informs any coefficient.
            is_settled &= direction @ root.bread @ direction < _NO_INFORMATION * size
            if weights[is_aliased].any() or not is_settled:
                return np.nan, np.zeros(len(means))
            return float(direction @ root.coef), direction @ root.bread

        return Quantity(self.losses, combine, guards=self._guards)


def leverage_of(terms: FloatArray, weights: FloatArray) -> FloatArray:
    """Each row's in a least-squares fit; a row that a term singles out is capped."""
    bread = np.linalg.pinv(terms * weights @ terms.T, hermitian=True)
    return np.minimum(weights * np.einsum("ij,ij->j", bread @ terms, terms), _MOST_LEVERAGE)


def _orthonormal(terms: FloatArray, weights: FloatArray) -> FloatArray:
    """By Gram and Schmidt: each column combines the terms into one of an orthonormal set."""
    rows = np.flatnonzero(weights)
    scaled = terms[:, rows] * np.sqrt(weights[rows])
    axes, mixes = np.zeros((0, len(rows))), np.zeros((0, len(terms)))
    for term, own in zip(scaled, np.eye(len(terms)), strict=True):
        overlap = axes @ term
        rest = term - overlap @ axes
        if (length := np.linalg.norm(rest)) > _ALIASED * np.linalg.norm(term):
            axes = np.vstack([axes, rest / length])
            mixes = np.vstack([mixes, (own - overlap @ mixes) / length])
    return mixes.T
