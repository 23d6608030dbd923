"""What keeps one person's values out of a model that will be published.

Each part of it must rest on `MIN_CELL` rows, so no row may carry more than a fifth of one.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...data.arrays import BoolArray, FloatArray, IntArray, chunks
from ...data.columns import Column
from ...data.groups import MIN_CELL, is_rare
from ...learning.glm.basis import level_slots
from ...learning.glm.flexible import layer_width
from ...learning.glm.model import Model
from ...learning.glm.ridge import inverse_root
from ...learning.glm.term_values import TermValues, squared_lengths
from ...learning.sample import Sample

_PASSES = 6


def fit_together(samples: Sequence[Sample], positions: Sequence[IntArray]) -> list[Sample]:
    """`fit_to_publish` for several outcomes, whose rows have these `positions` in one table.

    Two models whose rows differ in only a few would show those few by subtraction, so they are
    left out of both.
    """
    samples, published = list(samples), list(map(fit_to_publish, samples))
    size = max(rows.max() for rows in positions) + 1
    for _ in range(_PASSES * len(samples)):
        used = np.zeros((len(samples), size), dtype=bool)
        for row, sample, rows in zip(used, published, positions, strict=True):
            row[rows[sample.order]] = True
        contested = np.flatnonzero(used.any(axis=0) & ~used.all(axis=0))
        kept, is_settled = used[:, contested], True
        for at, own in enumerate(kept):
            apart = kept != own
            exposed = contested[apart[apart.sum(axis=1) < MIN_CELL].any(axis=0) & own]
            if len(exposed):
                samples[at] = _without(samples[at], np.isin(positions[at], exposed))
                published[at], is_settled = fit_to_publish(samples[at]), False
        if is_settled:
            break
    return published


def _without(sample: Sample, rows: BoolArray) -> Sample:
    return replace(sample, weights=sample.weights * ~rows, order=sample.order[~rows[sample.order]])


def fit_to_publish(sample: Sample) -> Sample:
    """The sample with its rare values blurred, and no weight on rows that a fit would follow."""
    original, sample = sample.columns, replace(sample, weights=_capped(sample), publishable=True)
    for _ in range(_PASSES):
        sample = replace(sample, columns=[_blurred(c, sample.weights) for c in original])
        leverage = _leverage(sample, sample.default_model)
        kept = leverage <= 1 / MIN_CELL + np.median(leverage)
        if kept.all():
            break
        sample = _without(sample, ~kept)
    return sample


def _capped(sample: Sample) -> FloatArray:
    """The weights, with none so heavy as to carry a level that has enough rows."""
    weights = sample.weights
    for column in sample.columns if np.ptp(weights) else ():
        if column.levels is not None:
            slots = level_slots(column, slice(None))
            has_enough = np.bincount(slots)[slots] > MIN_CELL
            for _ in range(3):
                others = np.bincount(slots, weights)[slots] - weights
                weights = np.where(has_enough, np.minimum(weights, others / MIN_CELL), weights)
    return weights


def _leverage(sample: Sample, model: Model) -> FloatArray:
    """The weight of each row's own outcome in its least-squares prediction from these terms.

    Only the layers count as shrunk. Each refit draws new patches, and without their penalty
    would find new rows to leave out for ever.
    """
    assert model.penalties is not None
    rows, weights, width = np.arange(len(sample.y)), sample.weights, len(model.coef)
    is_layer = np.arange(width) >= width - layer_width(model.layers)

    def design(part: slice) -> TermValues:
        return model.design(sample.columns, rows[part])

    information = sum(design(part).gram(weights[part]) for part in chunks(len(rows), width))
    root = inverse_root(information + np.diag(np.where(is_layer, model.penalties, 1e-3)))
    return weights * squared_lengths(root, design, len(rows))


def _blurred(column: Column, weights: FloatArray) -> Column:
    return _blur_numbers(column, weights) if column.levels is None else _pool(column, weights)


def _pool(column: Column, weights: FloatArray) -> Column:
    """Rare levels become one unknown level. If that, or missing, is rare, the commonest level."""
    levels, slots = column.levels or (), level_slots(column, slice(None))
    is_named = ~is_rare(slots, weights, len(levels) + 2)[2:]
    slots = np.concatenate([[0, 1], np.where(is_named, np.cumsum(is_named) + 1, 0)])[slots]
    size = int(is_named.sum()) + 2
    slots[is_rare(slots, weights, size)[slots]] = np.bincount(slots, weights).argmax()
    names = tuple(level for level, named in zip(levels, is_named, strict=True) if named)
    return replace(
        column, values=np.where(slots == 1, np.nan, np.maximum(slots - 2.0, -1)), levels=names
    )


def _blur_numbers(column: Column, weights: FloatArray) -> Column:
    """A few missing values become the median; a number that few rows vary in, its usual value."""
    values = column.values
    is_missing = np.isnan(values)
    present = values[~is_missing]
    if len(present) < 2 * MIN_CELL:
        return replace(column, values=np.zeros(len(values)))
    # A value that all but a few rows hold is also the median of any dozen of them.
    usual = np.median(present[: 2 * MIN_CELL + 1])
    if 0 < np.count_nonzero(present != usual) < MIN_CELL:
        values = np.where(is_missing, np.nan, usual)
    if is_missing.any() and is_rare(1 * is_missing, weights, 2)[1]:
        values = np.where(is_missing, np.nanmedian(values), values)
    return column if values is column.values else replace(column, values=values)
