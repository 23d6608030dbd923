"""The main effects of a table, as a matrix that is never held whole if it is large."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from ...data.arrays import FloatArray, chunks
from ...data.columns import Column
from ...learning.glm.basis import Basis, fit_basis, level_slots
from ...learning.glm.term_values import gram

MAX_LEVELS = 100
_VALUES_KEPT = 2**22


def main_effects(columns: Sequence[Column]) -> Basis:
    """Each number, missing and level as one term. Of very many levels, the commonest come last."""
    basis = fit_basis(columns, np.arange(len(columns[0].values)), plain=True)
    keep = ~np.isin(basis.indicators[:, 0], basis.tabled)
    indicators, shares = [basis.indicators[keep]], [basis.share[keep]]
    for at in basis.tabled:
        counts = np.bincount(level_slots(columns[at], slice(None)))[1:]
        common = np.argsort(-counts, kind="stable")[: min(MAX_LEVELS, np.count_nonzero(counts))]
        indicators.append(np.column_stack([np.full(len(common), at), common - 1]))
        # Left uncentred, so that they stay sparse.
        shares.append(np.zeros(len(common)))
    return replace(basis, indicators=np.concatenate(indicators), share=np.concatenate(shares))


class LinearDesign:
    """Products with the matrix of `main_effects`: a dense part, then a sparse one."""

    def __init__(self, basis: Basis, columns: Sequence[Column]) -> None:
        self.count, self.width = len(columns[0].values), basis.width + 1
        is_sparse = np.isin(basis.indicators[:, 0], basis.tabled)
        self._columns = columns
        self._basis = replace(
            basis, indicators=basis.indicators[~is_sparse], share=basis.share[~is_sparse]
        )
        self._split = self._basis.width + 1
        self._levels = (
            _indicators(basis.indicators[is_sparse], columns) if is_sparse.any() else None
        )
        self._kept: list[tuple[slice, FloatArray]] = []
        if self._split <= 3 * len(columns) or self._split * self.count <= _VALUES_KEPT:
            self._kept = list(self._chunks())

    def _chunks(self) -> Iterable[tuple[slice, FloatArray]]:
        return self._kept or (
            (rows, self._basis.standardise(self._columns, rows, rows.stop - rows.start))
            for rows in chunks(self.count, self._split)
        )

    def times(self, coef: FloatArray) -> FloatArray:
        values = np.concatenate([coef[: self._split] @ matrix for _, matrix in self._chunks()])
        return values if self._levels is None else values + self._levels @ coef[self._split :]

    def sum(self, weights: FloatArray, power: int = 1) -> FloatArray:
        total = sum(
            (part if power == 1 else part**power) @ weights[rows] for rows, part in self._chunks()
        )
        rest = [] if self._levels is None else weights @ self._levels * 2 ** (power - 1)
        return np.append(total, rest)

    def gram(self, weights: FloatArray) -> FloatArray:
        total, split = np.zeros((self.width, self.width)), self._split
        for rows, matrix in self._chunks():
            total[:split, :split] += gram(matrix, weights[rows])
            if self._levels is not None:
                levels = self._levels[rows]
                weighted = levels.multiply(weights[rows, None]).T
                total[split:, :split] += weighted @ matrix.T
                total[split:, split:] += (weighted @ levels).toarray()
        total[:split, split:] = total[split:, :split].T
        return total


def _indicators(pairs: np.ndarray, columns: Sequence[Column]) -> sparse.csr_array:
    """One column for each (feature, level), on the scale of `Basis.standardise`."""
    rows, places = [], []
    for at in np.unique(pairs[:, 0]):
        place_of = np.full(len(columns[at].levels or ()) + 2, -1)
        own = np.flatnonzero(pairs[:, 0] == at)
        place_of[pairs[own, 1] + 2] = own
        found = place_of[level_slots(columns[at], slice(None))]
        rows.append(np.flatnonzero(found >= 0))
        places.append(found[rows[-1]])
    where = np.concatenate(rows), np.concatenate(places)
    shape = len(columns[0].values), len(pairs)
    return sparse.csr_array((np.full(len(where[0]), 2.0), where), shape=shape)
