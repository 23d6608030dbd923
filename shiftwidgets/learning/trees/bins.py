"""Features cut into a few bins each, for the histograms of the trees."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...data.arrays import BoolArray, FloatArray, IntArray
from ...data.columns import Column
from ..glm.basis import level_slots
from .conditions import Condition

WIDTH = 32
MISSING_BIN = WIDTH - 1
_RARE_BIN = WIDTH - 2
_ROWS_FOR_QUANTILES = 5000


@dataclass(frozen=True, eq=False)
class Bins:
    """`marks[j]` holds a number's upper bin edges, or the level codes with a bin of their own."""

    codes: IntArray
    categorical: BoolArray
    marks: tuple[np.ndarray, ...]

    @classmethod
    def cut(cls, columns: Sequence[Column], order: IntArray) -> Bins:
        """`order` lists the rows at random."""
        codes = np.empty((len(columns[0].values), len(columns)), dtype=np.uint8)
        marks = []
        for at, column in enumerate(columns):
            codes[:, at], found = (
                _cut_numbers(column.values, order) if column.levels is None else _cut_levels(column)
            )
            marks.append(found)
        return cls(codes, np.array([column.levels is not None for column in columns]), tuple(marks))

    def beside(self, other: Bins) -> Bins:
        return Bins(
            np.hstack([self.codes, other.codes]),
            np.append(self.categorical, other.categorical),
            self.marks + other.marks,
        )

    def condition(self, feature: int, chosen: BoolArray) -> Condition:
        """The question that the rows in the `chosen` bins answer with yes."""
        marks = self.marks[feature]
        if self.categorical[feature]:
            # Rare levels cannot be listed, so they must fall on the side that says no.
            negated = bool(chosen[_RARE_BIN])
            listed = chosen != negated
            levels = tuple(sorted(marks[listed[: len(marks)]].tolist()))
            return Condition(feature, None, levels, bool(listed[MISSING_BIN]), negated)
        filled = chosen[: len(marks) + 1]
        if filled.all() or not filled.any():
            return Condition(feature, missing=True, negated=bool(filled.all()))
        return Condition(
            feature, float(marks[np.argmax(filled) - 1]), missing=bool(chosen[MISSING_BIN])
        )


def cut_points(values: FloatArray, order: IntArray, pieces: int) -> FloatArray:
    """Round numbers near the quantiles: easy to read, and no one row's value."""
    sample = values[order[:_ROWS_FOR_QUANTILES]]
    sample = np.sort(sample[~np.isnan(sample)])
    if len(sample) == 0 or sample[0] == sample[-1]:
        return np.empty(0)
    # A column that is nearly always at its top value still needs a cut below that value.
    below_top = sample[np.searchsorted(sample, sample[-1]) - 1]
    points = np.minimum(sample[np.arange(1, pieces) * len(sample) // pieces], below_top)
    spread = (points[-1] - points[0]) or (sample[-1] - sample[0])
    # Where a skewed column's points crowd, they need more digits to stay apart.
    points = np.unique(points)
    room = np.minimum(spread / 30, 3 * np.diff(points, append=np.inf))
    digits = (-np.floor(np.log10(room))).astype(int).tolist()
    # Upward, so that the rows tied at a quantile stay on its lower side.
    rounded = np.array(list(map(round, points.tolist(), digits, strict=True)))
    raised = rounded + 0.1 ** np.array(digits) * (rounded < points)
    return np.unique(list(map(round, raised.tolist(), digits, strict=True)))


def _cut_numbers(values: FloatArray, order: IntArray) -> tuple[IntArray, FloatArray]:
    values = np.ascontiguousarray(values)
    edges = cut_points(values, order, MISSING_BIN)
    codes = np.zeros(len(values), dtype=np.uint8)
    # Thirty vector comparisons beat a binary search for each row.
    for edge in edges:
        codes += (values > edge).view(np.uint8)
    codes[np.isnan(values)] = MISSING_BIN
    return codes, edges


def _cut_levels(column: Column) -> tuple[IntArray, IntArray]:
    slots = level_slots(column, slice(None))
    counts = np.bincount(slots, minlength=2)[2:]
    common = np.argsort(-counts, kind="stable")[: min(_RARE_BIN, np.count_nonzero(counts))]
    bin_of = np.full(len(counts) + 2, _RARE_BIN, dtype=np.uint8)
    bin_of[1] = MISSING_BIN
    bin_of[common + 2] = np.arange(len(common))
    return bin_of[slots], common
