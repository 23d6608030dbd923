"""A column of labels: populations, groups, clusters, classes or levels."""

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import compress, repeat

import numpy as np
import pandas as pd

from .arrays import IntArray
from .errors import InputError, listing
from .notes import Note, Topic
from .text import MISSING_WORDS, label_key, spelling

MAX_GROUPS, MAX_POPULATIONS = 200, 1000
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = re.compile(rf"({'|'.join(_MONTHS)})[a-z]{{0,6}}[ .,-]*(\d*)")
_DIGITS = re.compile(r"(\d+)")
_TIME = re.compile(r"(19|20)\d\d(?!\d)")
_TIME_NAME = re.compile(r"year|quarter|month|week|day|hour|wave|period")
# Marks beside letters, markup and leading zeros. "A+", "1.5" and "<5" are real.
_PUNCTUATION = re.compile(
    r"</?[a-z]+ ?/?>|[*_'\"]|(?<=[^\W\d])(?:[ ./-]+(?=[^\W\d])|[.,;]$)|^0+(?=\d+$)"
)


@dataclass(frozen=True, eq=False)
class Labels:
    """Each row's position in `names`, or -1 if missing. `keys` are the names without spelling."""

    column: Hashable
    codes: IntArray
    names: tuple[str, ...]
    keys: tuple[str, ...]
    notes: tuple[Note, ...] = ()

    def take(self, rows: IntArray) -> Labels:
        """Those of some rows, without the labels that none of them has."""
        codes = self.codes[rows]
        is_used = np.bincount(codes + 1, minlength=len(self.names) + 1)[1:] > 0
        names, keys = (tuple(compress(each, is_used)) for each in (self.names, self.keys))
        renumbered = np.append(np.cumsum(is_used) - 1, -1)[codes]
        return replace(self, codes=renumbered, names=names, keys=keys)

    def find(self, label: object, role: str) -> int:
        key = spelling(label) if spelling(label) in self.keys else label_key(label)
        if key not in self.keys:
            raise InputError(
                f'{role}: column "{self.column}" has no value "{label}". '
                f"It has {listing(self.names, 20)}."
            )
        return self.keys.index(key)


def read_labels(
    series: pd.Series, most: int | None = None, role: str = "groups", by_case: bool = False
) -> Labels:
    """Read labels, in sorted order, with spellings of one label merged.

    The levels of a Categorical, or any read `by_case`, stay apart if their case differs, and an
    ordered one keeps its order. More than `most` labels are refused as a likely identifier.
    """
    try:
        raw_codes, spellings = pd.factorize(series)
    except TypeError as error:
        raise InputError(f'Column "{series.name}" holds lists or other containers.') from error
    if most is not None and len(spellings) > 10 * most:
        raise _too_many(series.name, len(spellings), most, role)
    values = spellings.tolist()
    if spellings.dtype.kind == "f" and len(values) and 2**53 < max(map(abs, values)) < np.inf:
        raise InputError(
            f'Column "{series.name}" holds ids too long for decimal numbers, so different ones may '
            "have become equal. Read that column as text, with dtype=str."
        )
    spelled = [label_key(value) for value in values]
    is_category = isinstance(series.dtype, pd.CategoricalDtype)
    if by_case or is_category:
        spelled = keys_by_case(values, spelled)
    commonest = np.arange(len(values))
    if len(set(spelled)) < len(spelled):
        counts = np.bincount(raw_codes + 1, minlength=len(values) + 1)[1:]
        commonest = np.argsort(-counts, kind="stable")
    variants: dict[str, list[object]] = {}
    for at in commonest.tolist():
        if spelled[at] not in MISSING_WORDS:
            variants.setdefault(spelled[at], []).append(values[at])
    if most is not None and len(variants) > most:
        raise _too_many(series.name, len(variants), most, role)
    keys = tuple(sorted(variants, key=_natural_order))
    if keys and all(map(_MONTH.fullmatch, keys)):
        keys = tuple(sorted(keys, key=_month_order))
    if is_category and series.cat.ordered:
        keys = tuple(sorted(keys, key=lambda key: series.cat.categories.get_loc(variants[key][0])))
    position = {key: at for at, key in enumerate(keys)}
    codes = np.array([*(position.get(key, -1) for key in spelled), -1], dtype=np.int32).take(
        raw_codes
    )
    names = tuple(_display(variants[key][0]) for key in keys)
    merged = [" and ".join(f'"{v}"' for v in same) for same in variants.values() if len(same) > 1]
    text = (
        f'Column "{series.name}": spellings that differ only in case or spaces were read as one '
        f"value ({'; '.join(merged[:5])}). Rename them if they differ in meaning."
    )
    notes = (Note(Topic.SPELLING, text, serious=True),) if merged else ()
    return Labels(series.name, codes, names, keys, notes + _near_misses(series.name, names, keys))


def keys_by_case(values: Sequence[object], keys: Sequence[str]) -> list[str]:
    """The keys, but with their case where it alone tells two values apart."""
    cased = [
        spelling(value) if isinstance(value, str) else key
        for value, key in zip(values, keys, strict=True)
    ]
    forms = Counter(key for key, _ in set(zip(keys, cased, strict=True)))
    return [
        own if forms[key] > 1 and key not in MISSING_WORDS and own.casefold() == key else key
        for key, own in zip(keys, cased, strict=True)
    ]


def _near_misses(column: Hashable, names: Sequence[str], keys: Sequence[str]) -> tuple[Note, ...]:
    """Labels such as "peri-urban" and "peri urban." may be one, but only the user can say."""
    first: dict[str, str] = {}
    for name, key in zip(names, keys, strict=True) if len(keys) <= MAX_POPULATIONS else ():
        if (other := first.setdefault(_PUNCTUATION.sub("", key.casefold()), name)) != name:
            text = (
                f'Column "{column}" holds both "{other}" and "{name}", which were kept apart. '
                "If they mean the same, spell them alike."
            )
            return (Note(Topic.NEAR_MISS, text, serious=True),)
    return ()


def _natural_order(key: str) -> tuple[list[str], str]:
    """Ward 2 before ward 10."""
    parts = _DIGITS.split(key)
    parts[1::2] = map(str.zfill, parts[1::2], repeat(24))
    return parts, key


def _month_order(key: str) -> tuple[str, int]:
    return "".join(filter(str.isdecimal, key)), _MONTHS.index(key[:3])


def is_in_order(series: pd.Series, labels: Labels) -> bool:
    """Whether the labels' order means something, as that of months and years does."""
    return bool(
        (isinstance(series.dtype, pd.CategoricalDtype) and series.cat.ordered)
        or all(_MONTH.fullmatch(key) or _TIME.match(key) for key in labels.keys)
        or _TIME_NAME.search(label_key(series.name))
    )


def _display(value: object) -> str:
    if isinstance(value, bytes):
        return spelling(value)
    return label_key(value) if isinstance(value, float) else str(value).strip()


def _too_many(column: Hashable, count: int, most: int, role: str) -> InputError:
    return InputError(
        f'Column "{column}" has {count:,} different values, and the limit is {most:,} {role}. '
        "Is it an identifier or a measurement? Pick another column, or merge its values."
    )
