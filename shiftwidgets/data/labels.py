"""A column of labels: populations, groups, clusters, classes or levels."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from .arrays import IntArray
from .errors import InputError, listing
from .notes import Note, Topic
from .text import MISSING_WORDS, label_key

MAX_GROUPS = 200
# Marks beside letters, and markup. Not signs or marks among digits: "A+", "1.5" and "<5" are real.
_PUNCTUATION = re.compile(r"</?[a-z]+ ?/?>|[*_'\"]|(?<=[^\W\d])(?:[ ./-]+(?=[^\W\d])|[.,;]$)")


@dataclass(frozen=True, eq=False)
class Labels:
    """Each row's position in `names`, or -1 if missing. `keys` are the names without spelling."""

    column: Hashable
    codes: IntArray
    names: tuple[str, ...]
    keys: tuple[str, ...]
    notes: tuple[Note, ...] = ()

    def find(self, label: object, role: str) -> int:
        key = label_key(label)
        if key not in self.keys:
            raise InputError(
                f'{role}: column "{self.column}" has no value "{label}". '
                f"It has {listing(self.names, 20)}."
            )
        return self.keys.index(key)


def read_labels(series: pd.Series, most: int | None = None, role: str = "groups") -> Labels:
    """Read labels, in sorted order, with spellings of one label merged.

    More than `most` labels are refused, as the column is then likely an identifier.
    """
    try:
        raw_codes, spellings = pd.factorize(series)
    except TypeError as error:
        raise InputError(f'Column "{series.name}" holds lists or other containers.') from error
    if most is not None and len(spellings) > 10 * most:
        raise _too_many(series.name, len(spellings), most, role)
    values = spellings.tolist()
    spelled = [label_key(value) for value in values]
    counts = np.bincount(raw_codes + 1, minlength=len(values) + 1)[1:]
    variants: dict[str, list[object]] = {}
    for at in np.argsort(-counts, kind="stable").tolist():
        if spelled[at] not in MISSING_WORDS:
            variants.setdefault(spelled[at], []).append(values[at])
    if most is not None and len(variants) > most:
        raise _too_many(series.name, len(variants), most, role)
    keys = tuple(sorted(variants, key=_natural_order))
    position = {key: at for at, key in enumerate(keys)}
    codes = np.array([*(position.get(key, -1) for key in spelled), -1], dtype=np.int32)[raw_codes]
    names = tuple(_display(variants[key][0]) for key in keys)
    merged = [" and ".join(f'"{v}"' for v in same) for same in variants.values() if len(same) > 1]
    text = (
        f'Column "{series.name}": spellings that differ only in case or spaces were read as one '
        f"value ({'; '.join(merged[:5])}). Rename them if they differ in meaning."
    )
    notes = (Note(Topic.SPELLING, text, serious=True),) if merged else ()
    return Labels(series.name, codes, names, keys, notes + _near_misses(series.name, names, keys))


def _near_misses(column: Hashable, names: Sequence[str], keys: Sequence[str]) -> tuple[Note, ...]:
    """Labels such as "peri-urban" and "peri urban." may be one, but only the user can say."""
    first: dict[str, str] = {}
    for name, key in zip(names, keys, strict=True) if len(keys) <= MAX_GROUPS else ():
        if (other := first.setdefault(_PUNCTUATION.sub("", key), name)) != name:
            text = (
                f'Column "{column}" holds both "{other}" and "{name}", which were kept apart. '
                "If they mean the same, spell them alike."
            )
            return (Note(Topic.NEAR_MISS, text, serious=True),)
    return ()


def _natural_order(key: str) -> tuple[bool, int, str]:
    return not key.isdecimal(), len(key) if key.isdecimal() else 0, key


def _display(value: object) -> str:
    return label_key(value) if isinstance(value, float) else str(value).strip()


def _too_many(column: Hashable, count: int, most: int, role: str) -> InputError:
    return InputError(
        f'Column "{column}" has {count:,} different values, and the limit is {most:,} {role}. '
        "Is it an identifier or a measurement? Pick another column, or merge its values."
    )
