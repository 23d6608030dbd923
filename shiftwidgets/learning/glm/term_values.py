"""The values of a model's terms on some rows, and their products."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
lazy from scipy import sparse

from ...data.arrays import FloatArray, IntArray, chunks

type Sparse = sparse.csr_array

WIDE = 100


def gram(design: FloatArray, weights: FloatArray, rough: bool = False) -> FloatArray:
    """A Newton step corrects its own rounding, so a wide `rough` one is in single precision."""
    precision = np.float32 if rough and len(design) >= WIDE else np.float64
    scaled = np.multiply(design, np.sqrt(weights), dtype=precision)
    return (scaled @ scaled.T).astype(float, copy=False)


def one_a_row(values: FloatArray, slots: IntArray, size: int) -> Sparse:
    return sparse.csr_array((values, slots, np.arange(len(slots) + 1)), (len(slots), size))


@dataclass(frozen=True, eq=False)
class TermValues:
    """Multiplies as a matrix of terms by rows.

    The terms of flexible layers are mostly zeros, and are held apart as `layers`, rows by terms.
    Their place is before the last `n_later` of the `dense` terms.
    """

    dense: FloatArray
    layers: Sparse | None = None
    n_later: int = 0
    # NumPy then leaves `coef @ values` to this class.
    __array_ufunc__ = None

    def __len__(self) -> int:
        return len(self.dense) + (0 if self.layers is None else self.layers.shape[1])

    def __matmul__(self, by_row: FloatArray) -> FloatArray:
        found = self.dense @ by_row
        return found if self.layers is None else self._joined(found, self.layers.T @ by_row)

    def __rmatmul__(self, by_term: FloatArray) -> FloatArray:
        if self.layers is None:
            return by_term @ self.dense
        place = slice(len(self.dense) - self.n_later, len(self) - self.n_later)
        found = np.delete(by_term, place, axis=-1) @ self.dense
        found += (self.layers @ by_term[..., place].T).T
        return found

    def _joined(self, of_dense: FloatArray, of_layers: FloatArray) -> FloatArray:
        at = len(self.dense) - self.n_later
        return np.concatenate([of_dense[:at], of_layers, of_dense[at:]])

    def whole(self) -> FloatArray:
        if self.layers is None:
            return self.dense
        return self._joined(self.dense, self.layers.T.toarray())

    def on(self, rows: slice) -> TermValues:
        layers = None if self.layers is None else self.layers[rows]
        return TermValues(self.dense[:, rows], layers, self.n_later)

    def followed_by(self, *terms: FloatArray) -> TermValues:
        dense = np.concatenate([self.dense, *terms])
        return replace(self, dense=dense, n_later=self.n_later + len(dense) - len(self.dense))

    def gram(
        self, weights: FloatArray, rough: bool = False, known: FloatArray | None = None
    ) -> FloatArray:
        """`known` is that of the leading terms, before others were added."""
        if known is None:
            found = gram(self.dense, weights, rough)
        else:
            old = min(len(known), len(self.dense))
            added = self.dense[old:] * weights @ self.dense.T
            found = np.block([[known[:old, :old], added[:, :old].T], [added]])
        if self.layers is None:
            return found
        weighted = self.layers.copy()
        weighted.data *= weights.repeat(np.diff(weighted.indptr))
        with_layers = self._summed(weighted)
        at = len(self.dense) - self.n_later
        cross = np.delete(with_layers, slice(at, len(self) - self.n_later), axis=0)
        return self._joined(self._joined(found, cross.T).T, with_layers.T)

    def by_level(self, slots: IntArray, size: int, weights: FloatArray) -> FloatArray:
        """Each level's weighted sum of each term."""
        return self._summed(one_a_row(weights, slots, size)).T

    def _summed(self, by_row: Sparse) -> FloatArray:
        found: Any = (by_row.T @ self.dense.T).T
        if self.layers is None:
            return found
        return self._joined(found, (by_row.T @ self.layers).toarray().T)


def squared_lengths(
    axes: FloatArray, design: Callable[[slice], TermValues], rows: int
) -> FloatArray:
    """Of each row's terms along the `axes`: its leverage, if they are an inverse root."""
    along = (axes @ design(part) for part in chunks(rows, axes.shape[1]))
    return np.concatenate([np.einsum("ij,ij->j", part, part) for part in along])
