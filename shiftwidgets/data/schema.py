"""How one table's features were read, so that another table can be read the same way."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from .columns import FEW_LEVELS, Column, read_numbers
from .errors import listing
from .labels import keys_by_case, read_labels
from .notes import Note, Topic
from .table import find_column
from .text import MISSING_AMONG_NUMBERS, label_key, parse_truths, spelling


@dataclass(frozen=True)
class Field:
    """A feature's name, and its levels unless it holds numbers.

    One that `is_optional` was constant in its table, so another table may lack it.
    """

    name: Hashable
    levels: tuple[str, ...] | None = None
    is_probability: bool = False
    is_optional: bool = False

    def read(self, series: pd.Series) -> Column:
        """A level that is not one of `levels` gets -1, and a note."""
        if self.levels is None:
            return self._read_numbers(series)
        keys = keys_by_case(self.levels, [label_key(level) for level in self.levels])
        labels = read_labels(series, by_case=any(key != key.casefold() for key in keys))
        # A reader of CSV files drops the leading zeros of a code.
        position = {key.lstrip("0") or "0": at for at, key in enumerate(keys) if key.isdecimal()}
        position |= {key: at for at, key in enumerate(keys)}
        exact = {spelling(level): at for at, level in enumerate(self.levels)}
        found = [
            exact.get(spelling(name), position.get(key.casefold(), -1))
            for name, key in zip(labels.names, labels.keys, strict=True)
        ]
        values = np.array([*found, np.nan])[labels.codes]
        unseen = [name for name, at in zip(labels.names, found, strict=True) if at < 0]
        notes = [new_levels_note(self.name, unseen, float(np.mean(values < 0)))] if unseen else []
        return Column(self.name, values, self.levels, (*labels.notes, *notes))

    def _read_numbers(self, series: pd.Series) -> Column:
        """Beside yes and no, another word is like a missing value."""
        if series.dtype.kind == "O" and series.iloc[:1000].nunique() <= FEW_LEVELS:
            labels = read_labels(series)
            truths = parse_truths(labels.keys)
            others = [name for name, x in zip(labels.names, truths, strict=True) if np.isnan(x)]
            if others and len(others) < len(truths) and not any(map(str.isdecimal, labels.keys)):
                values = np.append(truths, np.nan)[labels.codes]
                share = float(np.mean(np.isnan(values) & (labels.codes >= 0)))
                is_new = not set(map(label_key, others)) <= MISSING_AMONG_NUMBERS
                notes = [new_levels_note(self.name, others, share)] if is_new else []
                return Column(
                    self.name, values, notes=tuple(replace(n, kind=Topic.LEVELS) for n in notes)
                )
        values = read_numbers(series, "features")
        return Column(self.name, values, is_probability=self.is_probability)


def schema_of(columns: Sequence[Column], optional: Sequence[Hashable] = ()) -> tuple[Field, ...]:
    return tuple(Field(c.name, c.levels, c.is_probability, c.name in optional) for c in columns)


def read_like(frame: pd.DataFrame, schema: Sequence[Field], role: str = "features") -> list[Column]:
    return [field.read(frame[find_column(frame, field.name, role)]) for field in schema]


def new_levels_note(column: Hashable, levels: Sequence[str], share: float) -> Note:
    text = (
        f'Poor overlap: column "{column}" has {listing(levels, 3)} in {share:.1%} of the target, '
        "and the source has too few such rows, or none."
    )
    return Note(Topic.OVERLAP, text, serious=True)
