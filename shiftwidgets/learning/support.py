"""Whether a source covers a target, judged from summaries of the source alone."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from ..data.arrays import FloatArray, IntArray
from ..data.columns import FEW_LEVELS, Column
from ..data.groups import MIN_CELL
from ..data.schema import Field
from ..inference.overlap import Uncovered
from .glm.views import Rows

_ROWS_FOR_SPREAD = 5000
_LARGEST_SCORE = 2.5
# One feature alone, once its score is capped, cannot put a target this far from the source.
_FAR_SQUARED = 6.5
_WORTH_A_WORD = 0.02
_MOST_HOLES, _SUDDEN = 6, 4

_KINDS = ("beyond the source's range of", "missing, unlike the source, in", "new to the source in")


class Reach(NamedTuple):
    """By feature: a group's shares out of range and missing, and its mean scores."""

    outside: FloatArray
    missing: FloatArray
    scores: FloatArray


@dataclass(frozen=True, eq=False)
class Support:
    """The rounded range of each feature, and the joint spread of the continuous ones.

    `allowed` holds, for each feature, the share of the source's own rows that are out of range,
    missing, or of an unlisted level. `holes` holds, by feature, the ends of the stretches inside
    its range that have no rows.
    """

    low: FloatArray
    high: FloatArray
    allowed: FloatArray
    continuous: IntArray
    centre: FloatArray
    scale: FloatArray
    precision: FloatArray
    rows: int
    holes: Mapping[int, FloatArray]

    def sums(self, columns: Sequence[Column], rows: Rows, weights: FloatArray) -> FloatArray:
        """For each row of `weights`: the weight out of range, missing and unknown, then scores."""
        values = np.array([column.values[rows] for column in columns])
        outside = (values < self.low[:, None]) | (values > self.high[:, None])
        for at, ends in self.holes.items():
            outside[at] |= np.searchsorted(ends, values[at]) % 2 == 1
        missing = np.isnan(values)
        scores = (values[self.continuous] - self.centre[:, None]) / self.scale[:, None]
        np.clip(scores, -_LARGEST_SCORE, _LARGEST_SCORE, out=scores)
        scores[missing[self.continuous]] = 0
        return np.hstack([weights @ part.T for part in (outside, missing, scores)])

    def split(self, means: FloatArray) -> Reach:
        """The parts of a row of `sums` over its weight."""
        count = len(self.low)
        return Reach(means[:count], means[count : 2 * count], means[2 * count :])

    def uncovered(
        self, means: FloatArray, target_rows: float, fields: Sequence[Field]
    ) -> Uncovered:
        outside, missing, scores = self.split(means)
        # A missing value is a value like any other once the source has a few.
        excess = np.concatenate([outside, missing]) - self.allowed
        excess -= 2 * np.sqrt(self.allowed / target_rows)
        worst = int(excess.argmax())
        share, text = max(float(excess[worst]), 0.0), ""
        if share >= _WORTH_A_WORD:
            is_missing, at = divmod(worst, len(outside))
            kind = _KINDS[1 if is_missing else 0 if fields[at].levels is None else 2]
            if at in self.holes and kind == _KINDS[0]:
                kind = f"in a stretch without source rows, or {kind}"
            seen = (missing if is_missing else outside)[at]
            text = f'{seen:.0%} of the rows are {kind} "{fields[at].name}"'
        distance = scores @ self.precision @ scores - len(scores) / target_rows
        if distance > _FAR_SQUARED:
            beyond = float(ndtr(math.sqrt(distance) + ndtri(min(MIN_CELL / self.rows, 0.5))))
            if beyond > max(share, _WORTH_A_WORD):
                where = f"{math.sqrt(distance):.1f} standard deviations from the source"
                return Uncovered(beyond, f"the rows lie {where}")
        return Uncovered(share, text)


def fit_support(columns: Sequence[Column], order: IntArray, weights: FloatArray) -> Support:
    """The support of the rows that `order` lists at random."""
    count, rows, some = len(order), np.sort(order), order[:_ROWS_FOR_SPREAD]
    shares = weights[rows] / weights[rows].sum()
    ranges, allowed = np.zeros((2, 2, len(columns)))
    holes: dict[int, FloatArray] = {}
    continuous = []
    for at, column in enumerate(columns):
        values = column.values[rows]
        present = values[~np.isnan(values)]
        low, high = ranges[:, at] = _range(present, column.levels)
        outside = (values < low) | (values > high)
        glance = np.sort(column.values[some]) if column.levels is None else np.empty(0)
        for ends in _holes(glance[~np.isnan(glance)], low, high):
            inside = (values > ends[0]) & (values <= ends[1])
            if np.count_nonzero(inside) < MIN_CELL:
                holes[at], outside = np.sort([*holes.get(at, ()), *ends]), outside | inside
        allowed[:, at] = shares @ outside, count - len(present) >= MIN_CELL
        if column.levels is None:
            # Another sample of the same population has about two more rows outside, give or take.
            expected = allowed[0, at] * count + 2 + len(holes.get(at, ()))
            allowed[0, at] = (expected + 3 * math.sqrt(expected)) / count
            if np.count_nonzero(np.diff(glance) > 0) >= FEW_LEVELS:
                continuous.append(at)
        else:
            counts = np.bincount(present.astype(int) + 1, minlength=len(column.levels) + 1)[1:]
            if not counts.all():
                holes[at] = (np.flatnonzero(counts == 0)[:, None] + np.array([-0.5, 0.5])).ravel()
    values = np.array([columns[at].values[some] for at in continuous]).reshape(-1, len(some))
    centre, scale = np.nanmean(values, axis=1), np.nanstd(values, axis=1)
    scores = np.nan_to_num((values - centre[:, None]) / scale[:, None])
    precision = np.linalg.inv(scores @ scores.T * (0.9 / len(some)) + 0.1 * np.eye(len(scores)))
    indices = np.array(continuous, dtype=int)
    return Support(
        ranges[0], ranges[1], allowed.ravel(), indices, centre, scale, precision, count, holes
    )


def _holes(ordered: FloatArray, low: float, high: float) -> list[tuple[float, float]]:
    """The widest stretches inside the range that hold at most a few rows, with round ends."""
    if len(ordered) < 10 * MIN_CELL:
        return []
    widths = ordered[MIN_CELL:] - ordered[:-MIN_CELL]
    least = (ordered[-len(ordered) // 10] - ordered[len(ordered) // 10]) / 4
    # A long tail thins out by degrees, and is no hole.
    beside = np.pad(widths, MIN_CELL)
    widths *= widths > _SUDDEN * np.maximum(beside[: -2 * MIN_CELL], beside[2 * MIN_CELL :])
    holes: list[tuple[float, float]] = []
    while len(holes) < _MOST_HOLES and widths[at := int(widths.argmax())] > least > 0:
        grid = 2.0 ** math.floor(math.log2(widths[at] / 8))
        first = (math.floor(ordered[at] / grid) + 1) * grid
        last = (math.ceil(ordered[at + MIN_CELL] / grid) - 1) * grid
        holes += [(first, last)] if low < first and last < high else []
        widths[max(at - MIN_CELL + 1, 0) : at + MIN_CELL] = 0
    return holes


def _range(present: FloatArray, levels: Sequence[str] | None) -> tuple[float, float]:
    """Round numbers just outside all but the few most extreme values."""
    if levels is not None:
        return 0.0, float(len(levels))
    if not len(present):
        return 0.0, 0.0
    rank, ordered = min(MIN_CELL - 1, (len(present) - 1) // 2), np.sort(present)
    low, high, middle = ordered[[rank, -1 - rank, len(ordered) // 2]].tolist()
    if low == high:
        return low, high

    def grid(end: float, inner: float) -> float:
        """Where half the rows crowd at one end, a coarse grid would hide what lies past it."""
        step = (high - low) / 12
        step = abs(inner - end) / 4 if abs(middle - end) < step and inner != end else step
        return 2.0 ** math.floor(math.log2(step))

    inner = min(3 * rank, len(ordered) // 2)
    below, above = grid(low, ordered[inner]), grid(high, ordered[-1 - inner])
    return (math.ceil(low / below) - 1) * below, (math.floor(high / above) + 1) * above
