"""Weights under which no few rows decide a direction of the closing audit.

A row whose leverage h is over the limit c has its weight multiplied by c (1 - h) / (h (1 - c)),
which brings it to c. That can unmask others, so it is repeated.
"""

from functools import partial

import numpy as np

from ...data.arrays import BoolArray, FloatArray
from ...data.columns import take
from ...data.groups import MIN_CELL
from ...learning.glm.basis import level_slots
from ...learning.glm.ridge import inverse_root
from ...learning.glm.term_values import squared_lengths
from ...learning.sample import Sample
from .terms import Terms

_REWEIGHTINGS, _MOST_LEVERAGE = 3, 0.85 / MIN_CELL


def capped_weights(
    sample: Sample, terms: Terms, slope: FloatArray, information: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """The weights, and each row's leverage under them. `information` includes the prior's."""
    weights, root = sample.weights.copy(), inverse_root(information)
    design = partial(terms.design, sample.columns)
    reach, bread = squared_lengths(root, design, len(weights)), root.T @ root
    for _ in range(_REWEIGHTINGS):
        # With an outcome that has no noise, rounding can take a leverage past 1.
        leverage = np.minimum(weights * slope * reach, 1 - 1e-9)
        limit = float(np.clip(3 * np.median(leverage), _MOST_LEVERAGE, 0.9))
        is_over = leverage > 1.02 * limit
        if is_over.any() and not sample.publishable:
            # Nothing else speaks for a rare level.
            is_over &= ~_in_rare_level(sample)
        if not len(over := np.flatnonzero(is_over)):
            break
        kept = weights[over] * limit * (1 - leverage[over]) / (leverage[over] * (1 - limit))
        lost = terms.design(take(sample.columns, over), slice(0, len(over))).whole()
        lost *= np.sqrt((weights[over] - kept) * slope[over])
        weights[over] = kept
        # Woodbury's identity: the inverse grows in one direction for each of these rows.
        moved = lost.T @ bread
        growth = inverse_root(np.eye(len(over)) - moved @ lost) @ moved
        reach += squared_lengths(growth, design, len(weights))
        bread += growth.T @ growth
    return weights, weights * slope * reach


def _in_rare_level(sample: Sample) -> BoolArray:
    slots = (
        1 * np.isnan(column.values) if column.levels is None else level_slots(column, slice(None))
        for column in sample.columns
    )
    return np.logical_or.reduce([np.bincount(each)[each] < MIN_CELL for each in slots])
