"""Other readings of a number: its ranks, its special values, its calendar, itself as a code."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np
from scipy.special import ndtr, ndtri

from ...data.arrays import FloatArray, IntArray
from ...data.calendar import UTC, calendar_part
from ...data.columns import FEW_LEVELS, Column
from ...data.groups import MIN_CELL, is_rare

Rows = IntArray | slice

VALUE = "value"
_LEAST_ROWS = 30
_SCORES = np.arange(-16, 17) / 4
# A column whose normal scores correlate with it more than this gains nothing from them.
_NEARLY_NORMAL = 0.95
_MOST_SPECIAL, _SPECIAL_SHARE, _STANDS_OUT = 3, 0.005, 5
# Each cycle's levels, and the days that a column must span to show it.
_CYCLES = {"hour": (24, 1), "weekday": (7, 14), "month": (12, 90)}
_ROWS_A_LEVEL = 12
_MOST_ALONE = 0.2
# Seconds and milliseconds since 1970, from 1985 to 2065.
_EPOCHS = {86_400.0: (4.7e8, 3e9), 86_400_000.0: (4.7e11, 3e12)}


def _nothing() -> FloatArray:
    return np.empty(0)


@dataclass(frozen=True, eq=False)
class Rescaled:
    """Column `at` with its `blanks` missing; with `knots`, the line through their `scores`."""

    at: int
    blanks: FloatArray
    knots: FloatArray = field(default_factory=_nothing)
    scores: FloatArray = field(default_factory=_nothing)

    def of(self, columns: Sequence[Column], rows: Rows) -> FloatArray:
        values = columns[self.at].unbounded[rows]
        if len(self.blanks):
            values = np.where(np.isin(values, self.blanks), np.nan, values)
        return np.interp(values, self.knots, self.scores) if len(self.knots) else values


@dataclass(frozen=True, eq=False)
class Codes:
    """Column `at`, or a `part` of its calendar, as positions in `listed`; -1 for any other."""

    at: int
    listed: FloatArray = field(default_factory=_nothing)
    part: str = VALUE
    zone: str = UTC
    units_a_day: float = 1.0

    @property
    def size(self) -> int:
        """The length of its table of levels."""
        return len(self.listed) + 2

    def _codes(self, columns: Sequence[Column], rows: Rows) -> FloatArray:
        values = columns[self.at].unbounded[rows]
        if self.part == VALUE:
            return values
        return calendar_part(values / self.units_a_day, self.part, self.zone)

    def of(self, columns: Sequence[Column], rows: Rows) -> FloatArray:
        codes = self._codes(columns, rows)
        places = np.searchsorted(self.listed, codes)
        return np.where(np.append(self.listed, np.nan)[places] == codes, places, -1.0)

    def slots(self, columns: Sequence[Column], rows: Rows, matrix: object = None) -> IntArray:
        return slots_of(self.of(columns, rows))

    def listing(self, columns: Sequence[Column], rows: IntArray, least: int = 1) -> Codes:
        """With the codes that at least so many of the rows have."""
        codes, counts = np.unique(self._codes(columns, rows), return_counts=True)
        return replace(self, listed=codes[(counts >= least) & ~np.isnan(codes)])

    def repeated(self, columns: Sequence[Column], rows: IntArray) -> Codes:
        """With the codes that repeat; with none, if another sample would have many new ones."""
        codes, counts = np.unique(self._codes(columns, rows), return_counts=True)
        is_dense = np.count_nonzero(counts == 1) <= _MOST_ALONE * len(rows)
        return replace(self, listed=codes[(counts > 1) & ~np.isnan(codes) & is_dense])

    def without_rare(self, columns: Sequence[Column], rows: IntArray, weights: FloatArray) -> Codes:
        """So that no row can be told from the effect of its code, or of the unlisted ones."""
        slots = self.slots(columns, rows)
        kept, mass = ~is_rare(slots, weights, self.size), np.bincount(slots, weights, self.size)
        kept[0] = False
        while kept.any() and not kept[slots].all() and is_rare(1 * kept[slots], weights, 2)[0]:
            kept[np.where(kept, mass, np.inf).argmin()] = False
        return replace(self, listed=self.listed[kept[2:]])


View = Rescaled | Codes


def slots_of(codes: FloatArray) -> IntArray:
    """Each row's place in a table of level effects: unknown level, missing, then the levels."""
    slots = np.fmax(codes + 2, 1).astype(np.intp)
    slots[codes < 0] = 0
    return slots


def standing_views(
    columns: Sequence[Column], at: int, rows: IntArray, ordered: FloatArray
) -> list[View]:
    """The readings that a column gets whatever the outcome; `ordered` holds its sorted values."""
    if len(ordered) < _LEAST_ROWS:
        return []
    views: list[View] = []
    special, blanks = (_nothing(),) * 2 if columns[at].is_prediction else _special_values(ordered)
    if len(special):
        views.append(Codes(at, special))
    if len(blanks):
        views.append(Rescaled(at, blanks))
        ordered = ordered[~np.isin(ordered, blanks)]
    if len(ordered) >= _LEAST_ROWS and (ranks := _normal_scores(ordered)):
        views.append(Rescaled(at, blanks, *ranks))
    if columns[at].zone is not None:
        for part, (levels, days) in _CYCLES.items():
            if ordered[-1] - ordered[0] >= days and len(ordered) >= _ROWS_A_LEVEL * levels:
                cycle = Codes(at, part=part, zone=columns[at].zone or UTC)
                views.append(cycle.listing(columns, rows, MIN_CELL))
    return views


def _special_values(ordered: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The values that stand apart, such as 0 among costs, and those so far off as to be codes."""
    if not (ordered[MIN_CELL - 1 :] == ordered[: 1 - MIN_CELL]).any():
        return _nothing(), _nothing()
    starts = np.flatnonzero(np.append(True, ordered[1:] > ordered[:-1]))
    values, counts = ordered[starts], np.diff(starts, append=len(ordered))
    if len(values) <= _MOST_SPECIAL:
        return _nothing(), _nothing()
    is_far = np.zeros(len(values), dtype=bool)
    for _ in range(2):
        for step in (1, -1):
            near = np.flatnonzero(~is_far)[::step]
            for count in range(1, min(_MOST_SPECIAL, len(near) - 3) + 1):
                gap = abs(values[near[count - 1]] - values[near[count]])
                # The other end is passed over, since it may hold codes too.
                if gap > 2 * abs(values[near[count]] - values[near[-1 - len(near) // 20]]):
                    is_far[near[:count]] = True
    is_far &= counts >= MIN_CELL
    stands_out = np.zeros(len(values), dtype=bool)
    if len(values) > FEW_LEVELS:
        padded = np.pad(counts, 1)
        stands_out = counts > _STANDS_OUT * np.maximum(padded[2:], padded[:-2])
        stands_out[[0, -1]] |= np.diff(values)[[0, -1]] > _STANDS_OUT * np.diff(values)[[1, -2]]
        stands_out &= counts >= max(_SPECIAL_SHARE * len(ordered), MIN_CELL)
        stands_out[np.argsort(-counts * stands_out, kind="stable")[_MOST_SPECIAL:]] = False
    return values[is_far | stands_out], values[is_far]


@lru_cache(maxsize=64)
def _knot_windows(count: int) -> tuple[IntArray, FloatArray]:
    """The ranks whose mean makes each knot, and the share of the rows that it stands for."""
    first = (ndtr(_SCORES) * count).astype(int).clip(MIN_CELL - 1, count - 2 * MIN_CELL + 1)
    mass = np.exp(-(_SCORES**2) / 2)
    return first[:, None] + np.arange(MIN_CELL), mass / mass.sum()


def _normal_scores(ordered: FloatArray) -> tuple[FloatArray, FloatArray] | None:
    """Knots and their normal scores, unless a line does as well. No knot is one row's value."""
    ranks, mass = _knot_windows(len(ordered))
    windows = ordered[ranks]
    knots = np.minimum(np.maximum(windows.sum(axis=1) / MIN_CELL, windows[:, 0]), windows[:, -1])
    below = ordered.searchsorted(knots) + ordered.searchsorted(knots, "right")
    scores = ndtri(below / (2 * len(ordered)))
    x, z = knots - mass @ knots, scores - mass @ scores
    if knots[0] == knots[-1] or (mass @ (x * z)) ** 2 >= _NEARLY_NORMAL**2 * (mass @ x**2) * (
        mass @ z**2
    ):
        return None
    distinct = np.append(True, knots[1:] > knots[:-1])
    return knots[distinct], scores[distinct]


def possible_codes(columns: Sequence[Column], rows: IntArray, of_levels: bool) -> list[Codes]:
    """The readings as codes that are worth a test: values that repeat, and parts of a calendar."""
    found = []
    for at, column in enumerate(columns):
        if column.levels is None or of_levels:
            found += [each.repeated(columns, rows) for each in _readings(column, at, rows)]
    return [codes for codes in found if len(codes.listed) > 2]


def _readings(column: Column, at: int, rows: IntArray) -> list[Codes]:
    ordered = np.sort(column.values[rows])
    repeats = np.count_nonzero(ordered[1:] == ordered[:-1]) > len(rows) / 3
    found = [Codes(at)] if repeats and not column.is_prediction else []
    low, high = ordered[0], np.fmax.reduce(ordered)
    units = [units for units, (first, last) in _EPOCHS.items() if first < low < high < last]
    for each in [1.0] if column.zone else units:
        parts = (*_CYCLES, "hour of the week", "day", "week")
        found += [Codes(at, part=p, zone=column.zone or UTC, units_a_day=each) for p in parts]
    return found
