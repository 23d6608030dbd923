"""The subgroups that `by=` asks for."""

from collections.abc import Container, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .arrays import BoolArray, FloatArray, IntArray
from .errors import InputError, listing
from .labels import MAX_GROUPS, Labels, read_labels
from .notes import Note, Topic
from .table import as_list, find_columns
from .text import label_key

OVERALL = "all"
# What is published about a set of people rests on at least this many.
MIN_CELL = 5


class Crossed(tuple[Hashable, ...]):
    """The names of columns whose values together make a group."""


@dataclass(frozen=True, eq=False)
class Group:
    """The rows with one value of one column, or of several crossed ones."""

    name: str
    labels: Labels
    code: int

    @property
    def column(self) -> Hashable:
        return self.labels.column

    @property
    def columns(self) -> tuple[Hashable, ...]:
        return columns_in(self.column)

    @property
    def mask(self) -> BoolArray:
        return self.labels.codes == self.code


def parts_of(entry: Any, columns: Container[Hashable]) -> list[Any]:
    """The columns that an entry of `by` crosses, as a pair or as "a*b"; or else the one."""
    if isinstance(entry, Hashable) and entry in columns:
        return [entry]
    if isinstance(entry, str):
        return list(entry.split("*"))
    return list(entry) if isinstance(entry, list | tuple) else [entry]


def group_columns(frame: pd.DataFrame, by: Any) -> list[Hashable]:
    """Each entry of `by` as the table spells it."""
    found: list[Hashable] = []
    for entry in as_list(by):
        names = find_columns(frame, parts_of(entry, frame.columns), "by")
        found += [Crossed(names)] if len(names) > 1 else names
    return list(dict.fromkeys(found))


def columns_in(entry: Hashable) -> tuple[Hashable, ...]:
    return tuple(entry) if isinstance(entry, Crossed) else (entry,)


def read_groups(frame: pd.DataFrame, by: Any) -> list[Group]:
    """A group, named "column=value", for each value and for the missing values of each column."""
    groups = []
    for column in group_columns(frame, by):
        if isinstance(column, Crossed):
            groups += _crossed(frame, column)
            continue
        labels = read_labels(frame[column], MAX_GROUPS)
        prefix = f"{column}="
        groups += [Group(prefix + name, labels, code) for code, name in enumerate(labels.names)]
        if np.any(labels.codes < 0):
            groups.append(Group(f"{prefix}(missing)", labels, -1))
    return groups


def _crossed(frame: pd.DataFrame, columns: Crossed) -> list[Group]:
    """A group for each combination that some row has, as in "sex=male, region=north"."""
    parts = [read_labels(frame[column], MAX_GROUPS) for column in columns]
    sizes = [len(part.names) + 1 for part in parts]
    cells = np.ravel_multi_index([part.codes for part in parts], sizes, mode="wrap")
    seen, codes = np.unique(cells, return_inverse=True)
    if len(seen) > MAX_GROUPS:
        raise InputError(
            f"by: crossing {listing(columns)} gives {len(seen):,} groups, and the limit "
            f"is {MAX_GROUPS}."
        )
    names, keys = [], []
    for places in np.transpose(np.unravel_index(seen, sizes)):
        pairs = list(zip(parts, places, strict=True))
        names.append(", ".join(f"{p.column}={(*p.names, '(missing)')[at]}" for p, at in pairs))
        keys.append("\n".join((*part.keys, "")[at] for part, at in pairs))
    labels = Labels(columns, codes, tuple(names), tuple(keys))
    return [Group(name, labels, code) for code, name in enumerate(names)]


def find_pair(names: Sequence[Any], pair: Any, role: str) -> tuple[Any, Any]:
    """The two of `names` that a contrast is between."""
    keys = [label_key(name) for name in names]
    asked = [name if name in names else label_key(name) for name in as_list(pair)]
    if len(asked) != 2 or asked[0] == asked[1] or not all(x in names or x in keys for x in asked):
        raise InputError(f"{role} must be two of {listing(names, 20)}; got {pair!r}.")
    first, second = (x if x in names else names[keys.index(x)] for x in asked)
    return first, second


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
