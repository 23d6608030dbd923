"""The subgroups that `by=` asks for."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .arrays import BoolArray, FloatArray, IntArray
from .labels import MAX_GROUPS, Labels, read_labels
from .notes import Note, Topic
from .table import find_columns

OVERALL = "all"
# What is published about a set of people rests on at least this many.
MIN_CELL = 5


@dataclass(frozen=True, eq=False)
class Group:
    """The rows with one value of one column."""

    name: str
    labels: Labels
    code: int

    @property
    def column(self) -> Hashable:
        return self.labels.column

    @property
    def mask(self) -> BoolArray:
        return self.labels.codes == self.code


def read_groups(frame: pd.DataFrame, by: Any) -> list[Group]:
    """A group, named "column=value", for each value and for the missing values of each column."""
    groups = []
    for column in find_columns(frame, by, "by"):
        labels = read_labels(frame[column], MAX_GROUPS)
        prefix = f"{column}="
        groups += [Group(prefix + name, labels, code) for code, name in enumerate(labels.names)]
        if np.any(labels.codes < 0):
            groups.append(Group(f"{prefix}(missing)", labels, -1))
    return groups


def is_rare(slots: IntArray, weights: FloatArray, size: int) -> BoolArray:
    """For each slot, whether one row has more than its share of the weight, or it has none."""
    heaviest = np.zeros(size)
    np.maximum.at(heaviest, slots, weights)
    return (heaviest * MIN_CELL > np.bincount(slots, weights, size) * (1 + 1e-9)) | (heaviest == 0)


def too_small(sizes: Mapping[str, tuple[Hashable, int]]) -> set[str]:
    """The groups to withhold, given each one's column and rows.

    Too few rows could be worked out from the column's other groups, so the next smallest go too.
    """
    withheld: set[str] = set()
    for column in {column for column, _ in sizes.values()}:
        hidden = 0
        for rows, name in sorted(
            (n, name) for name, (of, n) in sizes.items() if of == column and n
        ):
            if rows >= MIN_CELL and not 0 < hidden < MIN_CELL:
                break
            withheld.add(name)
            hidden += rows
    return withheld


def withheld_note(count: int) -> Note:
    text = f"Groups withheld, so that no figure rests on fewer than {MIN_CELL} rows: {count}."
    return Note(Topic.WITHHELD, text)
