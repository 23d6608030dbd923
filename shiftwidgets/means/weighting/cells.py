"""Rows that no constraint tells apart, and the terms on which such cells are raked."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ...data.arrays import FloatArray, IntArray, combined
from ...data.errors import NotApplicable
from ...inference.raking import RakingTerms
from .constraints import GAP, Constraint

MAX_TERMS = 2000
_PATTERNS = 1024
_DENSE_VALUES = 2**15


class Cells:
    """`constraints` are given by cell. Rows that differ in `apart` are in different cells."""

    def __init__(self, constraints: Sequence[Constraint], apart: FloatArray | None) -> None:
        constraints = _with_shared_gaps(constraints)
        self._codes: IntArray | None = None
        self.count = rows = len(constraints[0].values)
        measured = [each.values for each in constraints if each.label is None]
        measured += [] if apart is None else [apart]
        if all(len(pd.unique(values[:1000])) < 500 for values in measured):
            parts = [each.values + 1 for each in constraints if each.label is not None]
            codes, count = combined(parts + [pd.factorize(values)[0] + 1 for values in measured])
            if count < rows / 2:
                one_row = np.empty(count, dtype=np.intp)
                one_row[codes] = np.arange(rows)
                self._codes, self.count = codes, count
                constraints = [each.take(one_row) for each in constraints]
        self.constraints = constraints

    def sum(self, rows: IntArray | slice, values: FloatArray) -> FloatArray:
        """Each cell's sum of the values of these rows."""
        if self._codes is not None:
            return np.bincount(self._codes[rows], values, self.count).astype(float, copy=False)
        if len(values) == self.count:
            return values
        sums = np.zeros(self.count)
        sums[rows] = values
        return sums

    def of(self, rows: IntArray | slice, values: FloatArray) -> FloatArray:
        """Each of these rows' cell's value."""
        return values[rows if self._codes is None else self._codes[rows]]


def _with_shared_gaps(constraints: Sequence[Constraint]) -> list[Constraint]:
    """Margins that share a column are met among the same rows, since one implies the other."""
    found = list(constraints)
    for at, each in enumerate(constraints):
        linked = [other for other in constraints if {*each.columns} & {*other.columns}]
        if linked[1:]:
            gaps = np.logical_or.reduce([other.gaps for other in linked])
            values = np.where(gaps, np.nan if each.label is None else GAP, each.values)
            found[at] = replace(each, values=values)
    return found


def strata_first(constraints: Sequence[Constraint]) -> list[Constraint]:
    """The largest margin with no gaps, or else one that everybody is in; then the others."""
    whole = [each for each in constraints if each.label is not None and not each.gaps.any()]
    everybody = Constraint((), np.ones(1), np.zeros(len(constraints[0].values), np.intp), str)
    first = max(whole, key=lambda each: len(each.goal), default=everybody)
    others = [each for each in constraints if each is not first]
    if (count := sum(len(each.goal) for each in others)) > MAX_TERMS:
        raise NotApplicable(
            f"Beside the largest margin there are {count:,} levels, and the limit is "
            f"{MAX_TERMS:,}. Use fewer margins, or merge levels."
        )
    return [first, *others]


def terms_for(constraints: Sequence[Constraint]) -> RakingTerms:
    """The first gives the strata. The others' terms are less their goals, and 0 in a gap."""
    first, *others = constraints
    count, ends = len(first.values), np.cumsum([0, *(len(each.goal) for each in others)])
    places: list[Any] = []
    values: list[Any] = []
    loadings = [np.zeros((0, ends[-1]))]
    for bundle in _bundles(others):
        sizes = [1 if others[at].label is None else len(others[at].goal) + 1 for at in bundle]
        block, place, value = np.zeros((int(np.prod(sizes)), ends[-1])), 0, 1.0
        for at, size, levels in zip(bundle, sizes, np.indices(sizes), strict=True):
            each = others[at]
            if each.label is None:
                value = np.nan_to_num(each.values - each.goal[0])
                value /= np.sqrt(value @ value / count) or 1.0
                block[0, ends[at]] = 1
            else:
                place = place * size + each.values + 1
                own = np.vstack([0 * each.goal, np.eye(size - 1) - each.goal])
                block[:, ends[at] : ends[at + 1]] = own[levels.ravel()]
        places.append(np.broadcast_to(place + sum(map(len, loadings)), count))
        values.append(np.broadcast_to(value, count))
        loadings.append(block)
    matrix = np.vstack(loadings)
    if count * ends[-1] <= _DENSE_VALUES:
        parts = (
            matrix[place] * value[:, None] for place, value in zip(places, values, strict=True)
        )
        dense = sum(parts, np.zeros((count, ends[-1])))
        return RakingTerms(first.values, len(first.goal), dense, np.eye(ends[-1]))
    starts = np.arange(count + 1, dtype=np.int32) * len(places)
    stored = np.column_stack(values).ravel(), np.column_stack(places).ravel().astype(np.int32)
    patterns = sparse.csr_array((*stored, starts), (count, len(matrix)))
    return RakingTerms(first.values, len(first.goal), patterns, matrix)


def _bundles(constraints: Sequence[Constraint]) -> list[list[int]]:
    """Margins whose levels together have few patterns, so that a cell needs one entry for all."""
    bundles = [[at] for at, each in enumerate(constraints) if each.label is None]
    most, room = min(_PATTERNS, len(constraints[0].values) // 16) if constraints else 0, 0
    for at, each in enumerate(constraints):
        if each.label is not None:
            if (room := room // (len(each.goal) + 1)) < 1:
                bundles.append([])
                room = most // (len(each.goal) + 1)
            bundles[-1].append(at)
    return bundles
