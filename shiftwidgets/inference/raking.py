"""Raking: the smallest change of weights, by an exponential tilt, that meets some totals.

The weights are w = d exp(x'b), cut off at any bounds, and b solves sum w x + penalty b = totals.
That minimises a convex function, so Newton's steps are halved until they lower it.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ..data.arrays import FloatArray, IntArray

_MOST_STEPS = 100
_TOLERANCE = 1e-11
_LONGEST_STEP = 4.0
# A row at a bound does not follow the tilt; a trace of it keeps a step from having no direction.
_TRACE = 1e-6
_VALUES_FOR_LEVERAGE = 2**22

Limits = tuple[FloatArray, FloatArray]


@dataclass(frozen=True, eq=False)
class RakingTerms:
    """Each row's x: an indicator of its one of `size` strata, then `patterns` times `loadings`.

    The strata may be thousands, since their block of the equations is diagonal. Sparse patterns
    let a row stand for many margins at the cost of a few.
    """

    strata: IntArray
    size: int
    patterns: Any
    loadings: FloatArray

    @classmethod
    def of(cls, matrix: FloatArray) -> RakingTerms:
        """A constant, then the columns of `matrix`."""
        return cls(np.zeros(len(matrix), dtype=np.intp), 1, matrix, np.eye(matrix.shape[1]))

    @property
    def width(self) -> int:
        return self.size + self.loadings.shape[1]

    def times(self, coef: FloatArray) -> FloatArray:
        values = self.patterns @ (self.loadings @ coef[self.size :])
        values += coef[self.strata]
        return values

    def sum(self, weights: FloatArray) -> FloatArray:
        rest = (self._transposed @ weights) @ self.loadings
        return np.concatenate([np.bincount(self.strata, weights, self.size), rest])

    @cached_property
    def _transposed(self) -> Any:
        return self.patterns.T

    @cached_property
    def _by_term(self) -> Any:
        return self._transposed.tocsr() if sparse.issparse(self.patterns) else self._transposed

    @cached_property
    def _indicators(self) -> sparse.csr_array:
        count = len(self.strata)
        parts = np.ones(count), self.strata, np.arange(count + 1)
        return sparse.csc_array(parts, (self.size, count)).tocsr()

    def products(self, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The weighted sums of the later terms by stratum, and of their products."""
        patterns, loadings = self.patterns, self.loadings
        if not sparse.issparse(patterns):
            weighted = patterns * weights[:, None]
        else:
            data = patterns.data * np.repeat(weights, np.diff(patterns.indptr))
            weighted = sparse.csr_array((data, patterns.indices, patterns.indptr), patterns.shape)
        by_stratum, gram = self._indicators @ weighted, self._by_term @ weighted
        return by_stratum @ loadings, loadings.T @ (gram @ loadings)


class Projection:
    """Weighted least squares on the terms. Terms that repeat others do no harm."""

    def __init__(self, terms: RakingTerms, weights: FloatArray, penalty: Any = 0.0) -> None:
        self._terms, penalty = terms, np.broadcast_to(penalty, terms.width)
        mass = np.bincount(terms.strata, weights, terms.size) + penalty[: terms.size]
        self._inverse_mass = np.divide(1, mass, out=np.zeros(len(mass)), where=mass > 0)
        by_stratum, gram = terms.products(weights)
        self._means = by_stratum * self._inverse_mass[:, None]
        scale = np.sqrt(gram.diagonal() + penalty[terms.size :]).clip(1e-150)
        within = gram - by_stratum.T @ self._means + np.diag(penalty[terms.size :])
        sizes, axes = np.linalg.eigh(within / scale / scale[:, None])
        axes, is_real = axes / scale[:, None], sizes > 1e-10
        self._root, self.repeats = axes[:, is_real] / np.sqrt(sizes[is_real]), axes[:, ~is_real]

    def within(self, sums: FloatArray) -> FloatArray:
        """The later terms' sums, less what the strata's account for."""
        return sums[self._terms.size :] - sums[: self._terms.size] @ self._means

    def solve(self, sums: FloatArray) -> FloatArray:
        later = self._root @ (self.within(sums) @ self._root)
        first = sums[: self._terms.size] * self._inverse_mass - self._means @ later
        return np.concatenate([first, later])

    def fitted(self, weighted: FloatArray) -> FloatArray:
        """The fit of some values, given each times its weight."""
        return self._terms.times(self.solve(self._terms.sum(weighted)))

    def reach(self) -> FloatArray:
        """Each row's leverage for a unit of weight. With very many, a part is averaged."""
        terms, own = self._terms, self._inverse_mass[self._terms.strata]
        if len(own) * self._root.shape[1] > _VALUES_FOR_LEVERAGE:
            return own + self._root.shape[1] / np.sum(
                1 / self._inverse_mass[self._inverse_mass > 0]
            )
        scores = terms.patterns @ (terms.loadings @ self._root)
        scores -= (self._means @ self._root)[terms.strata]
        return own + np.einsum("ij,ij->i", scores, scores)


class Raked(NamedTuple):
    """`free` are the weights of the rows that are not at a bound, and 0 for the rest."""

    weights: FloatArray
    free: FloatArray
    tilt: FloatArray
    is_met: bool


def raked(
    weights: FloatArray,
    terms: RakingTerms,
    totals: FloatArray,
    penalty: Any = 0.0,
    limits: Limits | None = None,
    start: FloatArray | None = None,
    projection: Projection | None = None,
) -> Raked:
    """`limits` are each row's lowest and highest weight. A like `projection` saves time."""
    mass = float(totals[: terms.size].sum())

    def tried(tilt: FloatArray, link: FloatArray) -> tuple[float, FloatArray, FloatArray]:
        tilted = np.exp(link.clip(-200, 200))
        tilted *= weights
        rest = float((penalty * tilt / 2 - totals) @ tilt)
        if limits is None:
            return float(tilted.sum()) + rest, tilted, tilted
        bounded = tilted.clip(*limits)
        beyond = np.log(np.divide(tilted, bounded, out=np.ones(len(link)), where=bounded > 0))
        return float(bounded @ (1 + beyond)) + rest, bounded, bounded * (bounded == tilted)

    tilt = np.zeros(terms.width) if start is None else start
    link = terms.times(tilt)
    (lowest, current, free), last = tried(tilt, link), np.inf
    for _ in range(_MOST_STEPS):
        gradient = totals - terms.sum(current) - penalty * tilt
        if (miss := np.abs(gradient).max()) <= _TOLERANCE * mass:
            break
        # While the misses fall this fast, the last curvature serves.
        if projection is None or miss > last / 8:
            curvature = current if limits is None else free + _TRACE * current
            projection = Projection(terms, curvature, penalty)
        step, last = projection.solve(gradient), miss
        if step @ gradient <= 1e-30 * mass:
            break
        move = terms.times(step)
        size = min(1.0, _LONGEST_STEP / np.abs(move[weights > 0]).max())
        while (trial := tried(tilt + size * step, link + size * move))[0] > lowest + 1e-12 * mass:
            size /= 2
        tilt, link, (lowest, current, free) = tilt + size * step, link + size * move, trial
    return Raked(current, free, tilt, bool(miss <= 1e-8 * mass))
