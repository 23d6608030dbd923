"""Small regression trees grown from histograms, and held as plain lists of splits."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ...data.arrays import FloatArray, IntArray, chunks
from ...data.columns import Column
from .bins import MISSING_BIN, WIDTH, Bins
from .conditions import Condition

# A weaker split is not worth trying even as the way to an interaction below it.
_LEAST_TRIAL_GAIN = 5.0


@dataclass(frozen=True, eq=False)
class Tree:
    """Split k moves the rows of leaf `parents[k]` that meet `conditions[k]` to leaf k + 1."""

    parents: tuple[int, ...]
    conditions: tuple[Condition, ...]
    values: FloatArray

    def leaves(self, columns: Sequence[Column]) -> np.ndarray:
        leaf = np.zeros(len(columns[0].values), dtype=np.uint8)
        for index, (parent, condition) in enumerate(
            zip(self.parents, self.conditions, strict=True)
        ):
            moved = condition.holds(columns) & (leaf == parent)
            leaf += moved.view(np.uint8) * np.uint8(index + 1 - parent)
        return leaf

    def predict(self, columns: Sequence[Column]) -> FloatArray:
        return self.values.take(self.leaves(columns))

    def path(self, leaf: int) -> list[Condition]:
        """The conditions that the rows of a leaf meet, from the root down."""
        path = []
        for index in reversed(range(len(self.parents))):
            if leaf == index + 1:
                path.append(self.conditions[index])
                leaf = self.parents[index]
            elif leaf == self.parents[index]:
                path.append(self.conditions[index].opposite())
        return path[::-1]


@dataclass(frozen=True, eq=False)
class _Leaf:
    rows: np.ndarray
    histogram: FloatArray
    gain: float = 0.0
    feature: int = 0
    moved_bins: np.ndarray | None = None


def grow_tree(
    bins: Bins,
    rows: IntArray,
    gradient: FloatArray,
    curvature: FloatArray,
    *,
    max_leaves: int,
    min_rows: int,
    split_cost: float,
) -> Tree:
    """Grow best first, then keep the first splits whose gains pay `split_cost` each.

    `gradient` and `curvature` are scaled so that a useless split's gain is chi-squared on one
    degree of freedom. A leaf's value is its Newton step. Only `rows` are used.
    """
    terms = np.column_stack([gradient, curvature, np.ones_like(gradient)])
    leaves = [_best_split(bins, rows, _histogram(bins, terms, rows), min_rows)]
    parents: list[int] = []
    conditions: list[Condition] = []
    profit, best_profit, best = 0.0, 0.0, Tree((), (), _newton_steps(leaves))
    while len(leaves) < max_leaves:
        index = max(range(len(leaves)), key=lambda position: leaves[position].gain)
        leaf = leaves[index]
        if leaf.moved_bins is None or leaf.gain < min(split_cost, _LEAST_TRIAL_GAIN):
            break
        moved = leaf.moved_bins.take(bins.codes[leaf.rows, leaf.feature])
        sides = [leaf.rows[~moved], leaf.rows[moved]]
        small = int(len(sides[1]) < len(sides[0]))
        counted = _histogram(bins, terms, sides[small])
        leaves[index], added = (
            _best_split(
                bins, part, counted if side == small else leaf.histogram - counted, min_rows
            )
            for side, part in enumerate(sides)
        )
        leaves.append(added)
        parents.append(index)
        conditions.append(bins.condition(leaf.feature, leaf.moved_bins))
        profit += leaf.gain - split_cost
        if profit > best_profit:
            best_profit = profit
            best = Tree(tuple(parents), tuple(conditions), _newton_steps(leaves))
    return best


def _newton_steps(leaves: list[_Leaf]) -> FloatArray:
    gradient, curvature, _ = np.array([leaf.histogram[0].sum(axis=0) for leaf in leaves]).T
    return gradient / (curvature + 1)


def _histogram(bins: Bins, terms: FloatArray, rows: np.ndarray) -> FloatArray:
    """Sums of `terms` by feature and bin, as one sparse product a chunk of rows."""
    width = bins.codes.shape[1]
    offsets = np.arange(width, dtype=np.int32) * WIDTH
    total = np.zeros((width * WIDTH, terms.shape[1]))
    for chunk in (rows[part] for part in chunks(len(rows), width, 1)):
        cells = (bins.codes.take(chunk, axis=0) + offsets).ravel()
        pointers = np.arange(0, len(cells) + 1, width, dtype=np.int32)
        members = sparse.csc_array(
            (np.ones(len(cells)), cells, pointers), shape=(len(total), len(chunk))
        )
        total += members @ terms.take(chunk, axis=0)
    return total.reshape(width, WIDTH, -1)


def _best_split(bins: Bins, rows: np.ndarray, histogram: FloatArray, min_rows: int) -> _Leaf:
    if len(rows) < 2 * min_rows:
        return _Leaf(rows, histogram)
    step = histogram[..., 0] / (histogram[..., 1] + 1)
    # Levels are ordered by their residual. Numbers keep their order, and a missing value goes to
    # the end whose rows it resembles.
    rank = np.where(bins.categorical[:, None], step, np.arange(WIDTH))
    if histogram[:, MISSING_BIN, 2].any():
        rank[~bins.categorical & _missing_resembles_low_end(histogram, step), MISSING_BIN] = -1
    order = np.argsort(rank, axis=1, kind="stable")
    left = np.cumsum(histogram[np.arange(len(order))[:, None], order], axis=1)
    whole = left[:, -1:]
    right = whole - left
    gains = _fit(left) + _fit(right) - _fit(whole)
    # Sorting many levels by their residual finds a large gain in pure noise.
    filled = (histogram[..., 2] > 0).sum(axis=1)
    gains = gains - np.where(bins.categorical, np.maximum(filled - 2, 0), 0)[:, None]
    gains[np.minimum(left[..., 2], right[..., 2]) < min_rows] = 0
    feature, cut = divmod(int(np.argmax(gains)), WIDTH)
    if gains[feature, cut] <= 0:
        return _Leaf(rows, histogram)
    moved_bins = np.zeros(WIDTH, dtype=bool)
    moved_bins[order[feature, cut + 1 :]] = True
    return _Leaf(rows, histogram, float(gains[feature, cut]), feature, moved_bins)


def _fit(sums: FloatArray) -> FloatArray:
    return sums[..., 0] ** 2 / (sums[..., 1] + 1)


def _missing_resembles_low_end(histogram: FloatArray, step: FloatArray) -> np.ndarray:
    gradient, curvature = histogram[:, :MISSING_BIN, 0], histogram[:, :MISSING_BIN, 1]
    mean_step = gradient.sum(axis=1) / (curvature.sum(axis=1) + 1)
    rising = (gradient - curvature * mean_step[:, None]) @ np.arange(MISSING_BIN) > 0
    return rising == (step[:, MISSING_BIN] < mean_step)
