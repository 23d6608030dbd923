"""A Dask table as a target: each partition is summed where it lies, and only sums travel."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd
from narwhals.dependencies import is_dask_dataframe
lazy import dask

from ...data.labels import read_labels
from ...data.text import label_key
from ...runtime.parallel import one_thread
from ..outcome.sums import TargetSums

_NOTHING = TargetSums({}, {}, Counter(), ())

Count = Callable[[Any], list[TargetSums]]


def sum_table(table: Any, columns: Sequence[Any], count: Count) -> list[TargetSums]:
    """Each model's `count`; for Dask, added up in a fixed order on the current scheduler."""
    if not is_dask_dataframe(table):
        return count(table)
    wanted = {label_key(name) for name in columns if name is not None}
    # Parquet then reads no other column. With none to keep, the reader names what is missing.
    kept = [name for name in table.columns if label_key(name) in wanted] or list(table.columns)
    parts = [dask.delayed(partial(_count, count))(part) for part in table[kept].to_delayed()]
    while len(parts) > 1:
        parts = [dask.delayed(_total)(parts[at : at + 16]) for at in range(0, len(parts), 16)]
    return [_in_order(total) for total in parts[0].compute() or [_NOTHING]]


def _in_order(total: TargetSums) -> TargetSums:
    columns_in_order = list(dict.fromkeys(at for at, _ in total.groups))
    ranks = read_labels(pd.Series([key for _, key in total.groups], dtype=object)).codes.tolist()
    places = {
        key: (columns_in_order.index(key[0]), rank < 0, rank)
        for key, rank in zip(total.groups, ranks, strict=True)
    }
    order = sorted(places, key=places.__getitem__)
    return replace(total, groups={key: total.groups[key] for key in order})


def _count(count: Count, partition: pd.DataFrame) -> list[TargetSums]:
    with one_thread():
        return count(partition) if len(partition) else []


def _total(parts: Sequence[list[TargetSums]]) -> list[TargetSums]:
    return [sum(of_model, _NOTHING) for of_model in zip(*filter(None, parts), strict=True)]
