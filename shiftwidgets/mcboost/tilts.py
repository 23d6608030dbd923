"""Exponential tilts of the features: the class of shifts that universal adaptability is about.

A tilt gives each row the odds c(x), in proportion to exp(b'z) for standardised features z, with
mean 1. Its strength is the standard deviation of b'z. In a target so tilted, the mean of a
prediction p is off by E[c(X) (p - Y)].
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..data.arrays import FloatArray, IntArray
from ..data.columns import Column, take
from ..data.errors import InputError
from ..data.groups import MIN_CELL
from ..data.table import as_list
from ..learning.glm.basis import fit_basis
from ..learning.glm.model import Model
from ..learning.glm.term_values import gram
from .rounds import LARGEST_LOG_ODDS, odds_of

STRENGTHS = (0.5, 1.0, 2.0)
_MOST_STRENGTH = 3.0
_ROWS = 50_000
_STEPS = 30
_NOISE_DRAWS = 3
_NAMED = 3


def check_strength(strength: Any) -> float:
    if not isinstance(strength, Real) or not 0 < float(strength) <= _MOST_STRENGTH:
        raise InputError(
            f"strength must be a number above 0 and at most {_MOST_STRENGTH:g}; got {strength!r}."
        )
    return float(strength)


class WorstTilt(NamedTuple):
    """The log odds of the worst tilt found, and the mean residual under it."""

    log_odds: Model
    residual: float


@dataclass(frozen=True, eq=False)
class Tilts:
    """The tilts of some rows, which are in random order and have the given residuals."""

    columns: Sequence[Column]
    residuals: FloatArray
    weights: FloatArray

    @classmethod
    def of(
        cls, columns: Sequence[Column], rows: IntArray, residuals: FloatArray, weights: FloatArray
    ) -> Tilts:
        rows = rows[:_ROWS]
        return cls(take(columns, rows), residuals[rows], weights[rows] / weights[rows].sum())

    @cached_property
    def _space(self) -> tuple[Model, FloatArray, FloatArray]:
        """A line with no coefficients yet, whitened features, and the map from those to it."""
        rows = np.arange(len(self.weights))
        basis = fit_basis(self.columns, rows)
        matrix = basis.standardise(self.columns, rows, len(rows))
        centred = matrix - (matrix @ self.weights)[:, None]
        sizes, axes = np.linalg.eigh(gram(centred, self.weights))
        to_line = axes[:, sizes > 1e-6] / np.sqrt(sizes[sizes > 1e-6])
        to_line[0] = -(matrix @ self.weights)[1:] @ to_line[1:]
        tables = tuple(np.zeros(basis.table_size(self.columns, at)) for at in basis.tabled)
        return Model(basis, (), (), np.empty(0), tables, False), to_line.T @ matrix, to_line

    def worst(self, strength: float, residuals: FloatArray | None = None) -> WorstTilt:
        """By gradient ascent, from the directions in which the residuals rise and bend most."""
        line, features, to_line = self._space
        residuals = self.residuals if residuals is None else residuals
        weighted = self.weights * (residuals - self.weights @ residuals)
        bends = np.linalg.eigh(features * weighted @ features.T)[1].T
        starts = _unit(np.vstack([features @ weighted, bends[:1], bends[-1:]]))
        best = _climbed(np.vstack([starts, -starts]), strength, features, self.weights, residuals)
        residual = np.average(residuals, weights=odds_of(best @ features) * self.weights)
        log_odds = Model(line.basis, (), (), to_line @ best, line.tables, False)
        return WorstTilt(log_odds, float(residual))

    def table(self, strength: Any) -> pd.DataFrame:
        """The worst bias at each strength, and the worst with the residuals' signs drawn anew."""
        rng, found = np.random.default_rng(0), []
        flipped = self.residuals * rng.choice([-1.0, 1.0], (_NOISE_DRAWS, len(self.residuals)))
        for each in map(check_strength, as_list(strength)):
            worst = self.worst(each)
            noise = math.fsum(abs(self.worst(each, row).residual) for row in flipped) / len(flipped)
            found.append((each, -worst.residual, noise, self._toward(worst.log_odds)))
        return pd.DataFrame(found, columns=["strength", "bias", "noise", "toward"])

    def _toward(self, log_odds: Model) -> str:
        """The features that a tilt moves most, in words."""
        basis, matrix = (
            log_odds.basis,
            log_odds.design(self.columns, np.arange(len(self.weights))).whole(),
        )
        shares = odds_of(log_odds.coef @ matrix) * self.weights
        moves = (
            matrix[1:] @ (shares / shares.sum() - self.weights) / matrix[1:].std(axis=1).clip(0.1)
        )
        words: dict[int, str] = {}
        for row in np.argsort(-np.abs(moves), kind="stable").tolist():
            column, rises = self.columns[owner := basis.owners[row + 1]], moves[row] > 0
            text = f"{'higher' if rises else 'lower'} {column.name}"
            if row >= len(basis.numeric):
                at, level = basis.indicators[row - len(basis.numeric)]
                name = "missing" if level < 0 else column.levels[level] if column.levels else ""
                text = f"{'more' if rises else 'less'} {column.name}={name}"
                is_named = at >= 0 and np.count_nonzero(matrix[row + 1] > 0) >= MIN_CELL
                text = text if is_named else f"other values of {column.name}"
            if abs(moves[row]) > np.abs(moves).max() / 2 and len(words) < _NAMED:
                words.setdefault(owner, text)
        return ", ".join(words.values()) or "no shift"


def _climbed(
    starts: FloatArray,
    strength: float,
    features: FloatArray,
    weights: FloatArray,
    residuals: FloatArray,
) -> FloatArray:
    """The slopes with the largest mean residual, going up and down from each start."""
    slopes, signs = strength * np.vstack([starts, starts]), np.repeat([1, -1], len(starts))[:, None]
    features, weights, residuals = (
        each.astype(np.float32)
        for each in (features, weights, residuals / (np.abs(residuals).max() or 1))
    )
    best, largest = np.zeros(len(features)), abs(weights @ residuals)
    for step in range(_STEPS):
        links = slopes.astype(np.float32) @ features
        shares = odds_of(links) * weights
        means = shares @ residuals / shares.sum(axis=1)
        if abs(means[at := int(np.abs(means).argmax())]) > largest:
            best, largest = slopes[at], abs(means[at])
        shares *= residuals - means[:, None]
        shares[links >= LARGEST_LOG_ODDS] = 0
        slopes = slopes + strength * 0.85**step * signs * _unit((shares @ features.T).astype(float))
        slopes /= np.maximum(np.linalg.norm(slopes, axis=1, keepdims=True) / strength, 1)
    return best


def _unit(vectors: FloatArray) -> FloatArray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-300)
