"""Folds that depend on what the rows hold and on the seed, never on the order of the rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..data.arrays import BoolArray, FloatArray, IntArray
from ..data.columns import Column
from ..data.errors import check_count
from .glm.basis import level_slots

# An irrational step keeps round values off the edges of the bins.
_BINS = 2**24 * 0.7853981633974483
_TIE_BITS = np.uint64(2**20 - 1)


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


def _numbers_hash(values: FloatArray) -> IntArray | int:
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    if np.isnan(low) or (low == high and not np.isnan(values).any()):
        return 0
    scaled = (values - low) * (_BINS / (high - low) if high > low else 0.0) + 1.5
    bits = _mix(np.fmax(scaled, 0).astype(np.uint64))
    # The column's own sum tells (0, 1) from (1, 0) without reading its name or position.
    return _mix(bits + bits.sum())


def _partitions_hash(total: IntArray, partitions: Sequence[IntArray]) -> IntArray:
    """Each row's hash, with that of all the rows which share a part with it."""
    bits = (_mix(total + np.uint64(1)) >> np.uint64(40)).astype(float)
    for codes in partitions:
        total = total + _mix(np.bincount(codes, bits).astype(np.uint64))[codes]
    return total


def shuffled_order(
    columns: Sequence[Column],
    rows: IntArray,
    seed: int,
    weights: FloatArray | None = None,
    partitions: Sequence[IntArray | None] = (),
    marked: BoolArray | None = None,
) -> IntArray:
    """`rows` in a random order, the same for any order, units or level names of the table.

    Being `marked`, and after that `weights` and `partitions` such as clusters, only tell otherwise
    equal rows apart.
    """
    total: IntArray = np.zeros(len(rows), dtype=np.uint64)
    levels = [level_slots(column, rows) for column in columns if column.levels is not None]
    for column in columns:
        total += 0 if column.levels is not None else _numbers_hash(column.values[rows])
    for _ in range(2 if levels else 0):
        total = _partitions_hash(total, levels)
    ties: IntArray = total + (0 if weights is None else _numbers_hash(weights[rows]))
    ties = _partitions_hash(ties, [codes[rows] for codes in partitions if codes is not None])
    # Two levels may hold just the same, and then only their names can order them.
    for codes in levels:
        ties += _numbers_hash(codes.astype(float))
    keys = (total & ~_TIE_BITS) | ((ties >> np.uint64(24)) & (_TIE_BITS >> np.uint64(1)))
    if marked is not None:
        keys[marked[rows]] |= _TIE_BITS - (_TIE_BITS >> np.uint64(1))
    ranked = rows[np.argsort(keys, kind="stable")]
    return ranked[np.random.default_rng(seed).permutation(len(rows))]


def interleaved(orders: Sequence[IntArray]) -> IntArray:
    """One order, of which any first part holds the same share of each of these."""
    if len(orders) == 1:
        return orders[0]
    ranks = np.concatenate([(np.arange(len(each)) + 0.5) / len(each) for each in orders])
    return np.concatenate(orders)[np.argsort(ranks, kind="stable")]


def assign_folds(
    order: IntArray, count: int, strata: IntArray, clusters: IntArray | None = None
) -> IntArray:
    """Deal the rows, in `order`, into folds, evenly within each of a few strata.

    A cluster stays whole, and is dealt with the lowest stratum among its rows.
    """
    if clusters is None:
        return _deal(order, strata, count)
    _, first = np.unique(clusters[order], return_index=True)
    cluster_strata = np.full(clusters.max() + 1, strata.max())
    np.minimum.at(cluster_strata, clusters, strata)
    return _deal(clusters[order[np.sort(first)]], cluster_strata, count)[clusters]


def _deal(order: IntArray, strata: IntArray, count: int) -> IntArray:
    folds, ordered = np.zeros(len(strata), dtype=np.int16), strata[order]
    for stratum in range(strata.max() + 1):
        members = order[ordered == stratum]
        # Each stratum starts at its own fold, so that tiny ones do not all fill the first.
        folds[members] = (np.arange(len(members)) + stratum) % count
    return folds
