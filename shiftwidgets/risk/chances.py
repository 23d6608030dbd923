"""The chances with which rows were labelled, where those are known."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..data.arrays import BoolArray, FloatArray
from ..data.columns import read_numbers
from ..data.errors import InputError
from .sample import PooledSample

_FLUKE = 1e-6


def read_chances(series: pd.Series, sample: PooledSample) -> FloatArray:
    """NaN where none is given, as in a source that has only zeros."""
    chances = read_numbers(series, "label_probability")
    if outside := np.count_nonzero((chances < 0) | (chances > 1)):
        raise InputError(
            f'label_probability: column "{series.name}" lies outside [0, 1] in {outside:,} rows. '
            "Give each row's chance, not its weight."
        )
    has_any = np.bincount(sample.labels.codes, chances > 0)[sample.labels.codes] > 0
    return np.where(has_any, chances, np.nan)


def target_chances(
    sample: PooledSample, given: FloatArray | None, labelled: BoolArray, calls: Sequence[BoolArray]
) -> FloatArray | None:
    """Those of the target's rows, and 1 for the others.

    With none given, they are still known if just the rows that a model `calls` have labels.
    """
    target, own = sample.in_target, labelled[sample.in_target]
    if own.all() or not own.any():
        return None
    if given is None or np.isnan(given[target]).all():
        is_fluke = own.mean() ** own.sum() * (1 - own.mean()) ** (~own).sum() > _FLUKE
        is_rule = any(np.ptp(1 * (called[target] == own)) == 0 for called in calls)
        return 1.0 * (labelled | ~target) if is_rule and not is_fluke else None
    chances = given[target]
    if impossible := np.count_nonzero(chances[own] == 0):
        raise InputError(
            f"label_probability is 0 in {impossible:,} target rows that have a label. Give each "
            "row's chance over all rounds of labelling."
        )
    # Where far fewer rows have a label than the chances say, those do not tell the whole story.
    noise = np.sqrt(chances @ (1 - chances))
    if not abs(chances.sum() - own.sum()) <= 4 * noise + 0.02 * own.sum():
        return None
    return np.where(target, given, 1.0)
