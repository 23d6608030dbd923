"""The terms of the default learner: bounded columns, their hinges and steps, and products."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ...data.arrays import BoolArray, FloatArray, IntArray
from ...data.columns import FEW_LEVELS, Column
from ...data.groups import MIN_CELL
from .views import Codes, Rescaled, Rows, View, slots_of, standing_views

LINEAR, ABOVE, BELOW, STEP = range(4)
# A category with more levels keeps indicators for its commonest, and gets a shrunken table.
DENSE_LEVELS = 24
_COMMONEST = 6
_TAIL = 0.005
# In half ranges: how far from the median a long tail ends, and how far its trend may go on.
_LONG_TAIL, _LONG_REACH = 1.4, 60


def level_slots(column: Column, rows: Rows) -> IntArray:
    return slots_of(column.values[rows])


@dataclass(frozen=True, eq=False)
class Basis:
    """The standardised columns: first the numbers, then indicators of missing values and levels.

    `indicators` holds (column, level) pairs, with level -1 for a missing value. `tabled` lists the
    categories with too many levels for indicators. Column -1 is the first of `views`, -2 the
    second, and so on. `smooth` lists the one row of the matrix that stands for each measurement.
    """

    numeric: IntArray
    centre: FloatArray
    scale: FloatArray
    low: FloatArray
    high: FloatArray
    indicators: IntArray
    share: FloatArray
    tabled: IntArray
    views: tuple[View, ...] = ()
    smooth: tuple[int, ...] = ()

    @property
    def width(self) -> int:
        return len(self.numeric) + len(self.indicators)

    def read(self, columns: Sequence[Column], at: int, rows: Rows) -> FloatArray:
        return self.views[-1 - at].of(columns, rows) if at < 0 else columns[at].unbounded[rows]

    def slots(self, columns: Sequence[Column], rows: Rows) -> list[IntArray]:
        """Each row's place in each table."""
        return [slots_of(self.read(columns, at, rows)) for at in self.tabled]

    def table_size(self, columns: Sequence[Column], at: int) -> int:
        view = self.views[-1 - at] if at < 0 else None
        return view.size if isinstance(view, Codes) else len(columns[at].levels or ()) + 2

    def with_table(self, codes: Codes) -> Basis:
        views = (*self.views, codes)
        return replace(self, views=views, tabled=np.append(self.tabled, -len(views)))

    @property
    def owners(self) -> IntArray:
        """The feature behind each row of the matrix; -1 for the first."""
        places = [*self.numeric.tolist(), *self.indicators[:, 0].tolist()]
        return np.array([-1, *(self.views[-1 - at].at if at < 0 else at for at in places)])

    @property
    def has_ranks(self) -> BoolArray:
        """For each number, whether a later row holds its normal scores."""
        owners = self.owners[1 : 1 + len(self.numeric)]
        return np.append(owners[:-1] == owners[1:], False)[: len(owners)]

    @cached_property
    def _levels(self) -> list[tuple[int, slice, FloatArray]]:
        """Each column that has indicators, their places, and their levels."""
        owners, levels = self.indicators.T
        edges = [0, *(np.flatnonzero(np.diff(owners)) + 1).tolist(), len(owners)]
        runs = [slice(*run) for run in pairwise(edges) if run[0] < run[1]]
        return [(int(owners[run.start]), run, 1.0 * levels[run, None]) for run in runs]

    def standardise(self, columns: Sequence[Column], rows: Rows, n_rows: int) -> FloatArray:
        """One row for each standardised column, under a first row of ones."""
        matrix = np.empty((1 + self.width, n_rows))
        matrix[0] = 1
        numbers, flags = matrix[1 : 1 + len(self.numeric)], matrix[1 + len(self.numeric) :]
        for row, at in zip(numbers, self.numeric, strict=True):
            row[:] = self.read(columns, at, rows)
        numbers.clip(self.low[:, None], self.high[:, None], out=numbers)
        numbers -= self.centre[:, None]
        numbers /= self.scale[:, None]
        np.copyto(numbers, 0, where=np.isnan(numbers))
        for at, own, levels in self._levels:
            values = self.read(columns, at, rows)
            np.equal(values, levels, out=flags[own])
            if levels[0, 0] < 0:
                flags[own.start] = np.isnan(values)
        flags -= self.share[:, None]
        flags *= 2
        return matrix


def fit_basis(
    columns: Sequence[Column], rows: IntArray, y: FloatArray | None = None, plain: bool = False
) -> Basis:
    """`y`, which follows `rows`, is a measurement whose trend may go on into a long tail.

    A `plain` basis takes each column as it stands, with no views.
    """
    parts = _Parts(y)
    for at, column in enumerate(columns):
        values = column.unbounded[rows]
        if column.levels is not None:
            parts.add_levels(at, values)
            continue
        ordered = _sorted_present(values)
        if 0 < len(ordered) < len(rows):
            parts.indicators.append((at, -1))
            parts.shares.append(1 - len(ordered) / len(rows))
        views = [] if plain else standing_views(columns, at, rows, ordered)
        if not any(isinstance(view, Rescaled) and len(view.blanks) for view in views):
            parts.add_number(at, values, ordered)
        for view in views:
            parts.add_view(view, view.of(columns, rows))
        if np.count_nonzero(ordered[1:] > ordered[:-1]) >= FEW_LEVELS:
            parts.smooth.append(len(parts.numeric))
    return parts.basis()


def _sorted_present(values: FloatArray) -> FloatArray:
    ordered = np.sort(values)
    return ordered[: ordered.searchsorted(np.nan)]


@dataclass(eq=False)
class _Parts:
    y: FloatArray | None
    numeric: list[int] = field(default_factory=list)
    ranges: list[tuple[float, float, float, float]] = field(default_factory=list)
    indicators: list[tuple[int, int]] = field(default_factory=list)
    shares: list[float] = field(default_factory=list)
    tabled: list[int] = field(default_factory=list)
    views: list[View] = field(default_factory=list)
    smooth: list[int] = field(default_factory=list)

    def add_number(self, at: int, values: FloatArray, ordered: FloatArray) -> None:
        if len(ordered) and ordered[0] < ordered[-1]:
            self.numeric.append(at)
            self.ranges.append(_describe(ordered, None if self.y is None else (values, self.y)))

    def add_levels(self, at: int, codes: FloatArray) -> None:
        counts = np.bincount(slots_of(codes), minlength=2)[1:]
        levels = np.flatnonzero((counts > 0) & (counts < len(codes)))
        if len(levels) > DENSE_LEVELS:
            self.tabled.append(at)
            levels = np.sort(np.argsort(-counts, kind="stable")[:_COMMONEST])
        elif len(levels) == 2 and counts[levels].sum() == len(codes):
            levels = levels[1:]
        self.indicators += [(at, level - 1) for level in levels.tolist()]
        self.shares += list(counts[levels] / len(codes))

    def add_view(self, view: View, values: FloatArray) -> None:
        self.views.append(view)
        if isinstance(view, Codes):
            self.add_levels(-len(self.views), values)
        else:
            self.add_number(-len(self.views), values, _sorted_present(values))

    def basis(self) -> Basis:
        centre, scale, low, high = np.reshape(self.ranges, (-1, 4)).T
        return Basis(
            np.array(self.numeric, dtype=int),
            centre,
            scale,
            low,
            high,
            np.array(self.indicators, dtype=int).reshape(-1, 2),
            np.array(self.shares, dtype=float),
            np.array(self.tabled, dtype=int),
            tuple(self.views),
            tuple(self.smooth),
        )


def _trend_goes_on(x: FloatArray, y: FloatArray, first: float, last: float) -> bool:
    """Whether the line through the rows from `first` to `last` beats a flat end beyond them."""
    inside, beyond = (x >= first) & (x <= last), (x < first) | (x > last)
    within, seen = x[inside], y[inside]
    centre = within.sum() / len(within)
    slope = (within - centre) @ seen / ((within - centre) @ (within - centre))
    level = seen.sum() / len(seen) - slope * centre
    on_line, flat = (
        y[beyond] - level - slope * v for v in (x[beyond], x[beyond].clip(first, last))
    )
    return bool(on_line @ on_line < flat @ flat / 2)


def _describe(
    ordered: FloatArray, fitted: tuple[FloatArray, FloatArray] | None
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
    is_flag = ordered.searchsorted(first, "right") == ordered.searchsorted(last)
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
    factors = {factor: factor.of(matrix) for factor in {*term for term in terms}}
    values = np.empty((len(terms), matrix.shape[1]), dtype=matrix.dtype)
    for row, term in zip(values, terms, strict=True):
        row[:] = factors[term[0]]
        for factor in term[1:]:
            row *= factors[factor]
    return values
