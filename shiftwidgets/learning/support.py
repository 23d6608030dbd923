"""Whether a source covers a target, judged from summaries of the source alone."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from ..data.arrays import FloatArray, IntArray
from ..data.columns import FEW_LEVELS, Column
from ..data.schema import Field
from .disclosure import MIN_CELL
from .sample import Sample

_ROWS_FOR_SPREAD = 5000
_LARGEST_SCORE = 2.5
# One feature alone, once its score is capped, cannot put a target this far from the source.
_FAR_SQUARED = 6.5
_WORTH_A_WORD = 0.02

_KINDS = ("beyond the source's range of", "missing, unlike the source, in", "new to the source in")


@dataclass(frozen=True)
class Uncovered:
    """The share of a group that the source says nothing about, and where it lies."""

    share: float = 0.0
    text: str = ""


@dataclass(frozen=True, eq=False)
class Support:
    """The rounded range of each feature, and the joint spread of the continuous ones.

    `allowed` holds, for each feature, the share of the source's own rows that are out of range,
    missing, or of an unlisted level.
    """

    low: FloatArray
    high: FloatArray
    allowed: FloatArray
    continuous: IntArray
    centre: FloatArray
    scale: FloatArray
    precision: FloatArray
    rows: int

    def sums(self, columns: Sequence[Column], rows: slice, weights: FloatArray) -> FloatArray:
        """For each row of `weights`: the weight out of range, missing and unknown, then scores."""
        values = np.array([column.values[rows] for column in columns])
        outside = (values < self.low[:, None]) | (values > self.high[:, None])
        gaps = np.isnan(values)
        scores = (values[self.continuous] - self.centre[:, None]) / self.scale[:, None]
        np.clip(scores, -_LARGEST_SCORE, _LARGEST_SCORE, out=scores)
        scores[gaps[self.continuous]] = 0
        return np.hstack([weights @ part.T for part in (outside, gaps, scores)])

    def split(self, means: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
        """The outside shares, gap shares and mean scores in a row of `sums` over its weight."""
        count = len(self.low)
        return means[:count], means[count : 2 * count], means[2 * count :]

    def gap(self, means: FloatArray, target_rows: float, fields: Sequence[Field]) -> Uncovered:
        outside, gaps, scores = self.split(means)
        # A gap is a value like any other once the source has a few.
        excess = np.concatenate([outside, gaps]) - self.allowed
        excess -= 2 * np.sqrt(self.allowed / target_rows)
        worst = int(excess.argmax())
        share, text = max(float(excess[worst]), 0.0), ""
        if share >= _WORTH_A_WORD:
            is_gap, at = divmod(worst, len(outside))
            kind = _KINDS[1 if is_gap else 0 if fields[at].levels is None else 2]
            seen = (gaps if is_gap else outside)[at]
            text = f'not covered: {seen:.0%} of the rows are {kind} "{fields[at].name}"'
        distance = scores @ self.precision @ scores - len(scores) / target_rows
        if distance > _FAR_SQUARED:
            beyond = float(ndtr(math.sqrt(distance) + ndtri(min(MIN_CELL / self.rows, 0.5))))
            if beyond > max(share, _WORTH_A_WORD):
                where = f"{math.sqrt(distance):.1f} standard deviations from the source"
                return Uncovered(beyond, f"not covered: the rows lie {where}")
        return Uncovered(share, text)


def fit_support(sample: Sample) -> Support:
    columns, count = sample.columns, len(sample.y)
    ranges = np.array([_range(column) for column in columns])
    allowed = np.zeros((2, len(columns)))
    for at, (column, (low, high)) in enumerate(zip(columns, ranges, strict=True)):
        outside = sample.weights @ ((column.values < low) | (column.values > high))
        allowed[0, at] = outside / sample.weights.sum() + (column.levels is None) / count
        allowed[1, at] = np.count_nonzero(np.isnan(column.values)) >= MIN_CELL
    some = sample.order[:_ROWS_FOR_SPREAD]
    continuous = [
        at
        for at, column in enumerate(columns)
        if column.levels is None and len(np.unique(column.values[some])) > FEW_LEVELS
    ]
    values = np.array([columns[at].values[some] for at in continuous]).reshape(-1, len(some))
    centre, scale = np.nanmean(values, axis=1), np.nanstd(values, axis=1)
    scores = np.nan_to_num((values - centre[:, None]) / scale[:, None])
    precision = np.linalg.inv(0.9 * scores @ scores.T / len(some) + 0.1 * np.eye(len(scores)))
    indices = np.array(continuous, dtype=int)
    return Support(
        ranges[:, 0], ranges[:, 1], allowed.ravel(), indices, centre, scale, precision, count
    )


def _range(column: Column) -> tuple[float, float]:
    """Round numbers just outside all but the few most extreme values."""
    if column.levels is not None:
        return 0.0, float(len(column.levels))
    present = column.values[~np.isnan(column.values)]
    if not len(present):
        return 0.0, 0.0
    rank = min(MIN_CELL - 1, (len(present) - 1) // 2)
    low, high = np.partition(present, [rank, -1 - rank])[[rank, -1 - rank]].tolist()
    if low == high:
        return low, high
    grid = 2.0 ** math.floor(math.log2((high - low) / 12))
    return (math.ceil(low / grid) - 1) * grid, (math.floor(high / grid) + 1) * grid
