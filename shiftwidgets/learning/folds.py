"""Folds that depend on what the rows hold and on the seed, never on the order of the rows."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ..data.arrays import FloatArray, IntArray
from ..data.errors import check_count

# An irrational step keeps round values off the edges of the bins.
_BINS = 2**24 * 0.7853981633974483


def as_seed(random_state: Any) -> int:
    """A seed that can be stated in a report; None draws a fresh one."""
    if random_state is None or isinstance(random_state, np.random.Generator):
        return int(np.random.default_rng(random_state).integers(2**31))
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    return check_count("random_state", random_state, 0, 2**32 - 1)


def _mix(bits: IntArray) -> IntArray:
    for multiplier in (0xFF51AFD7ED558CCD, 0xC4CEB9FE1A85EC53):
        bits ^= bits >> np.uint64(33)
        bits *= np.uint64(multiplier)
    return bits


def shuffled_order(
    columns: Iterable[FloatArray], n_rows: int, seed: int, partitions: Iterable[IntArray] = ()
) -> IntArray:
    """Row numbers in a random order that is the same for any order or units of the table.

    `partitions`, such as populations, tell equal rows apart by what their part holds.
    """
    total = np.zeros(n_rows, dtype=np.uint64)
    for values in columns:
        low, high = np.fmin.reduce(values), np.fmax.reduce(values)
        if low == high and not np.isnan(values).any():
            continue
        scaled = (values - low) * (_BINS / (high - low) if high > low else 0.0) + 1.5
        bits = _mix(np.fmax(scaled, 0).astype(np.uint64))
        # The column's own sum tells (0, 1) from (1, 0) without reading its name or position.
        total += _mix(bits + bits.sum())
    for codes in partitions:
        total += _mix(np.bincount(codes, total >> np.uint64(40)).astype(np.uint64))[codes]
    return np.argsort(total, kind="stable")[np.random.default_rng(seed).permutation(n_rows)]


def assign_folds(
    order: IntArray, count: int, strata: IntArray, clusters: IntArray | None = None
) -> IntArray:
    """Deal the rows, in `order`, into folds, evenly within each stratum.

    A cluster stays whole, and is dealt with the lowest stratum among its rows.
    """
    if clusters is None:
        return _deal(order, strata, count)
    _, first = np.unique(clusters[order], return_index=True)
    cluster_strata = np.full(clusters.max() + 1, strata.max())
    np.minimum.at(cluster_strata, clusters, strata)
    return _deal(clusters[order[np.sort(first)]], cluster_strata, count)[clusters]


def _deal(order: IntArray, strata: IntArray, count: int) -> IntArray:
    # Each stratum starts at its own fold, so that many tiny ones do not all fill the first.
    by_stratum = np.argsort(strata[order].astype(np.int16), kind="stable")
    sorted_strata = strata[order[by_stratum]]
    starts = np.searchsorted(sorted_strata, np.arange(strata.max() + 1))[sorted_strata]
    folds = np.zeros(len(strata), dtype=np.int16)
    folds[order[by_stratum]] = (np.arange(len(order)) - starts + by_stratum[starts]) % count
    return folds
