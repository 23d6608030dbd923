"""How one table's features were read, so that another table can be read the same way."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from .columns import Column, read_numbers
from .errors import listing
from .labels import read_labels
from .notes import Note, Topic
from .table import find_column
from .text import label_key


@dataclass(frozen=True)
class Field:
    """A feature's name, and its levels unless it holds numbers."""

    name: Hashable
    levels: tuple[str, ...] | None = None
    is_probability: bool = False

    def read(self, series: pd.Series) -> Column:
        """A level that is not one of `levels` gets -1, and a note."""
        if self.levels is None:
            values = read_numbers(series, "features")
            return Column(self.name, values, is_probability=self.is_probability)
        labels = read_labels(series)
        position = {label_key(level): at for at, level in enumerate(self.levels)}
        lookup = np.array([*(position.get(key, -1) for key in labels.keys), np.nan])
        values = lookup[labels.codes]
        unseen = [name for name, at in zip(labels.names, lookup, strict=False) if at < 0]
        notes = labels.notes
        if unseen:
            notes = (*notes, new_levels_note(self.name, unseen, float(np.mean(values < 0))))
        return Column(self.name, values, self.levels, notes)


def schema_of(columns: Sequence[Column]) -> tuple[Field, ...]:
    return tuple(Field(column.name, column.levels, column.is_probability) for column in columns)


def read_like(frame: pd.DataFrame, schema: Sequence[Field], role: str = "features") -> list[Column]:
    return [field.read(frame[find_column(frame, field.name, role)]) for field in schema]


def new_levels_note(column: Hashable, levels: Sequence[str], share: float) -> Note:
    text = (
        f'Poor overlap: column "{column}" has {listing(levels, 3)} in {share:.1%} of the target, '
        "and the source has too few such rows, or none."
    )
    return Note(Topic.OVERLAP, text, serious=True)
