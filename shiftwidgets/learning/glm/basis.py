"""The terms of the default learner: bounded columns, their hinges and steps, and products."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...data.arrays import FloatArray, IntArray
from ...data.columns import Column
from ...data.groups import MIN_CELL

Rows = IntArray | slice

LINEAR, ABOVE, BELOW, STEP = range(4)
# A category with more levels keeps indicators for its commonest, and gets a shrunken table.
DENSE_LEVELS = 24
_COMMONEST = 6
_TAIL = 0.005
# In half ranges: how far from the median a long tail ends, and how far its trend may go on.
_LONG_TAIL, _LONG_REACH = 1.4, 60


def level_slots(column: Column, rows: Rows) -> IntArray:
    """Each row's place in a table of level effects: unknown level, missing, then the levels."""
    values = column.values[rows]
    return np.where(np.isnan(values), 1, np.where(values < 0, 0, values + 2)).astype(np.intp)


@dataclass(frozen=True, eq=False)
class Basis:
    """The standardised columns: first the numbers, then indicators of missing values and levels.

    `indicators` holds (column, level) pairs, with level -1 for a missing value. `tabled` lists the
    categories with too many levels for indicators.
    """

    numeric: IntArray
    centre: FloatArray
    scale: FloatArray
    low: FloatArray
    high: FloatArray
    indicators: IntArray
    share: FloatArray
    tabled: IntArray

    @property
    def width(self) -> int:
        return len(self.numeric) + len(self.indicators)

    def standardise(self, columns: Sequence[Column], rows: Rows, n_rows: int) -> FloatArray:
        """One row for each standardised column, under a first row of ones."""
        matrix = np.empty((1 + self.width, n_rows))
        matrix[0] = 1
        numbers, flags = matrix[1 : 1 + len(self.numeric)], matrix[1 + len(self.numeric) :]
        for row, at in zip(numbers, self.numeric, strict=True):
            row[:] = columns[at].unbounded[rows]
        np.clip(numbers, self.low[:, None], self.high[:, None], out=numbers)
        numbers -= self.centre[:, None]
        numbers /= self.scale[:, None]
        np.copyto(numbers, 0, where=np.isnan(numbers))
        last = -1
        for row, (at, level) in zip(flags, self.indicators.tolist(), strict=True):
            if at != last:
                values, last = columns[at].values[rows], at
            row[:] = np.isnan(values) if level < 0 else values == level
        flags -= self.share[:, None]
        flags *= 2
        return matrix


def fit_basis(columns: Sequence[Column], rows: IntArray, y: FloatArray | None = None) -> Basis:
    """`y`, which follows `rows`, is a measurement whose trend may go on into a long tail."""
    numeric, ranges, indicators, shares, tabled = [], [], [], [], []
    for at, column in enumerate(columns):
        if column.levels is None:
            values = np.sort(column.unbounded[rows])
            present = int(np.searchsorted(values, np.nan))
            if present and values[0] < values[present - 1]:
                numeric.append(at)
                ranges.append(_describe(values[:present], None if y is None else (column, rows, y)))
            if 0 < present < len(rows):
                indicators.append((at, -1))
                shares.append(1 - present / len(rows))
            continue
        counts = np.bincount(level_slots(column, rows), minlength=2)[1:]
        levels = np.flatnonzero((counts > 0) & (counts < len(rows)))
        if len(levels) > DENSE_LEVELS:
            tabled.append(at)
            levels = np.sort(np.argsort(-counts, kind="stable")[:_COMMONEST])
        elif len(levels) == 2 and counts[levels].sum() == len(rows):
            levels = levels[1:]
        indicators += [(at, level - 1) for level in levels.tolist()]
        shares += list(counts[levels] / len(rows))
    centre, scale, low, high = np.reshape(ranges, (-1, 4)).T
    numbers, tables = np.array(numeric, dtype=int), np.array(tabled, dtype=int)
    flags = np.array(indicators, dtype=int).reshape(-1, 2)
    return Basis(numbers, centre, scale, low, high, flags, np.array(shares, dtype=float), tables)


def _trend_goes_on(
    column: Column, rows: IntArray, y: FloatArray, first: float, last: float
) -> bool:
    """Whether the line through the rows from `first` to `last` beats a flat end beyond them."""
    x = column.unbounded[rows]
    inside, beyond = (x >= first) & (x <= last), (x < first) | (x > last)
    slope, level = np.polyfit(x[inside], y[inside], 1)
    on_line, flat = (
        y[beyond] - level - slope * v for v in (x[beyond], x[beyond].clip(first, last))
    )
    return bool(on_line @ on_line < flat @ flat / 2)


def _describe(
    ordered: FloatArray, fitted: tuple[Column, IntArray, FloatArray] | None
) -> tuple[float, float, float, float]:
    """Centre, scale and bounds. The bounds let a trend continue, but not without end."""
    tail = max(int(_TAIL * len(ordered)), min(MIN_CELL - 1, len(ordered) // 40))
    first, last = ordered[tail], ordered[-1 - tail]
    if first == last:
        first, last = ordered[0], ordered[-1]
    reach, middle = (last - first) / 2, ordered[len(ordered) // 2]
    low, high = first - reach, last + reach
    is_long = max(last - middle, middle - first) > _LONG_TAIL * reach
    if is_long and fitted and _trend_goes_on(*fitted, first, last):
        far = _LONG_REACH * reach
        low, high = (low, last + far) if last - middle > reach else (first - far, high)
    bounded = ordered.clip(low, high)
    centre = bounded.sum() / len(bounded)
    bounded -= centre
    # A rare 0/1 column has a tiny spread, and dividing by that would let it escape the penalty.
    is_flag = np.searchsorted(ordered, first, "right") == np.searchsorted(ordered, last)
    spread = (last - first) / 2 if is_flag else np.sqrt(bounded @ bounded / len(bounded))
    return centre, spread, low, high


class Factor(NamedTuple):
    """A centred function of row `row` of the standardised matrix."""

    row: int
    shape: int = LINEAR
    cut: float = 0.0
    centre: float = 0.0

    def of(self, matrix: FloatArray) -> FloatArray:
        values = matrix[self.row]
        if self.shape == LINEAR:
            return values
        return bend(values, self.shape, self.cut) - self.centre


Term = tuple[Factor, ...]


def bend(values: FloatArray, shape: int, cut: float | FloatArray) -> FloatArray:
    if shape == STEP:
        return (values > cut).astype(values.dtype)
    return np.maximum(values - cut if shape == ABOVE else cut - values, 0)


def evaluate(terms: Sequence[Term], matrix: FloatArray) -> FloatArray:
    """One row for each term."""
    factors = {factor: factor.of(matrix) for factor in {f for term in terms for f in term}}
    values = np.empty((len(terms), matrix.shape[1]), dtype=matrix.dtype)
    for row, term in zip(values, terms, strict=True):
        row[:] = factors[term[0]]
        for factor in term[1:]:
            row *= factors[factor]
    return values
