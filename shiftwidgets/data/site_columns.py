"""Columns that only say which site a row is from."""

from collections.abc import Hashable, Sequence

import numpy as np

from .arrays import BoolArray, IntArray
from .columns import Column
from .errors import listing
from .notes import Note, Topic

_BETWEEN_SITES = 0.95
_SITES_A_VALUE, _ROWS_A_VALUE = 5, 5


def names_sites(column: Column, sites: IntArray, in_target: BoolArray) -> bool:
    """Whether a fit could tell the sources apart by this column, and so soak up their deviations.

    Such are a hospital's number, and the date where the sites are months. A trait that many sites
    share is not, nor a column in which the target is as varied as the sources together.
    """
    known = ~np.isnan(column.values)
    values, sites, in_target = column.values[known], sites[known], in_target[known]
    x, site = values[~in_target], sites[~in_target]
    sizes = np.bincount(site)
    count = np.count_nonzero(sizes)
    if count < 2 or x.min() == x.max() or len(x) < 2 * count:
        return False
    within = x - (np.bincount(site, x) / sizes.clip(1))[site]
    is_apart = column.levels is None and within.var() < (1 - _BETWEEN_SITES) * x.var()
    if is_apart or not within.any():
        is_narrow = not in_target.any() or values[in_target].var() < 0.1 * x.var()
        return bool(is_narrow and len(np.unique(x)) * _SITES_A_VALUE > count)
    # Or each value belongs to one site, as wards do.
    glance = slice(None, None, len(values) // 2000 + 1)
    if len(np.unique(values[glance])) > 0.9 * len(values[glance]):
        return False
    distinct, first, codes = np.unique(values, return_index=True, return_inverse=True)
    return bool(
        len(distinct) * _ROWS_A_VALUE <= len(values)
        and np.mean(sites == sites[first][codes]) > 0.99
    )


def site_columns_note(names: Sequence[Hashable]) -> Note:
    text = (
        f"The fits leave out {listing(names)}, which all but names each row's site and would hide "
        "how far the sites differ. With spread=0 it is used."
    )
    return Note(Topic.FEATURES, text)
