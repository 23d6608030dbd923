"""Subgroups to watch: the levels of named columns, or simple cuts of every feature."""

from collections.abc import Iterable, Sequence

import numpy as np

from ...data.arrays import IntArray
from ...data.columns import Column
from ...data.errors import InputError
from ...data.labels import MAX_GROUPS
from .bins import cut_points
from .conditions import Condition


def level_conditions(columns: Sequence[Column], at: int) -> list[Condition]:
    """One condition for each value of a column, the commonest first, and one for missing."""
    values = columns[at].values
    missing = np.isnan(values)
    distinct, counts = np.unique(values[~missing], return_counts=True)
    codes = distinct[np.argsort(-counts, kind="stable")].tolist()
    if columns[at].levels is not None:
        conditions = [Condition(at, levels=(code,)) for code in codes if code >= 0]
    elif set(codes) == {0, 1}:
        conditions = [Condition(at, 0.5), Condition(at, 0.5, missing=True, negated=True)]
    else:
        conditions = [Condition(at, levels=(code,)) for code in codes]
    return conditions + [Condition(at, missing=True)] * bool(missing.any())


def named_groups(columns: Sequence[Column], positions: Iterable[int]) -> dict[str, Condition]:
    conditions = []
    for at in positions:
        found = level_conditions(columns, at)
        if len(found) > MAX_GROUPS:
            raise InputError(
                f'Column "{columns[at].name}" has {len(found):,} different values, and the limit '
                f"is {MAX_GROUPS} groups. Pick another column, or merge its values."
            )
        conditions += sorted(found, key=lambda condition: (not condition.levels, condition.levels))
    return {condition.describe(columns): condition for condition in conditions}


def simple_conditions(
    columns: Sequence[Column], at: int, order: IntArray, pieces: int, levels: int
) -> list[Condition]:
    """A category's commonest levels, or both sides of a number's cuts into `pieces`."""
    if columns[at].levels is not None:
        return level_conditions(columns, at)[:levels]
    values = columns[at].values
    conditions = []
    for cut in cut_points(values, order, pieces).tolist():
        conditions += [Condition(at, cut, missing=True, negated=True), Condition(at, cut)]
    return conditions + [Condition(at, missing=True)] * bool(np.isnan(values).any())
