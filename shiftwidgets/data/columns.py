"""A feature column as numbers or as levels."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd
import xxhash
from pandas.api import types

from .arrays import FloatArray, IntArray
from .calendar import UTC, zone_of
from .errors import InputError, listing
from .labels import Labels, read_labels
from .notes import Note, Topic
from .text import (
    MISSING_AMONG_NUMBERS,
    SAS_ZERO,
    TRUTH,
    days_since_1970,
    has_leading_zeros,
    parse_dates,
    parse_numbers,
    parse_truths,
)

# Text with no more values than this may be a set of codes, such as "1", "2", "3+".
FEW_LEVELS = 20
MANY_LEVELS = 100
_PROBABILITY_CLIP = 1e-4


@dataclass(frozen=True, eq=False)
class Column:
    """Numbers, or positions in `levels` (-1 for a level outside them). NaN is a missing value.

    A time is in days since 1970, and has the `zone` in which its hours and weekdays are read.
    """

    name: Hashable
    values: FloatArray
    levels: tuple[str, ...] | None = None
    notes: tuple[Note, ...] = ()
    is_probability: bool = False
    is_prediction: bool = False
    zone: str | None = None
    _fingerprints: dict[int, bytes] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of_labels(cls, labels: Labels) -> Column:
        codes = np.append(np.arange(len(labels.names)), np.nan).take(labels.codes)
        return cls(labels.column, codes, labels.names, labels.notes)

    @cached_property
    def unbounded(self) -> FloatArray:
        """The values, with probabilities as log odds."""
        if not self.is_probability:
            return self.values
        clipped = self.values.clip(_PROBABILITY_CLIP, 1 - _PROBABILITY_CLIP)
        return np.log(clipped / (1 - clipped))

    def fingerprint(self, stop: int) -> bytes:
        """Equal for columns whose rows before `stop` a learner cannot tell apart."""
        if stop not in self._fingerprints:
            kind = self.name, self.levels, self.is_probability, self.is_prediction, self.zone
            self._fingerprints[stop] = fingerprint(*kind, self.values[:stop])
        return self._fingerprints[stop]


def take(columns: Sequence[Column], rows: IntArray | slice) -> list[Column]:
    return [replace(column, values=column.values[rows]) for column in columns]


def stack(ours: Sequence[Column], theirs: Sequence[Column]) -> list[Column]:
    """The columns of one table above those of another that was read like it."""
    stacked = []
    for first, second in zip(ours, theirs, strict=True):
        values, levels = np.append(first.values, second.values), first.levels
        if levels is not None and (second.values < 0).any():
            values[len(first.values) :][second.values < 0] = len(levels)
            levels = (*levels, "(other)")
        stacked.append(replace(first, values=values, levels=levels))
    return stacked


def fingerprint(*parts: object) -> bytes:
    """A digest of arrays and plain values."""
    digest = xxhash.xxh3_128()
    for part in parts:
        if isinstance(part, np.ndarray):
            digest.update(f"{part.dtype}{part.shape}".encode())
            digest.update(np.ascontiguousarray(part).data)
        else:
            digest.update(repr(part).encode())
    return digest.digest()


def read_column(series: pd.Series, as_numbers: bool = False) -> Column:
    """Read a feature. Dates become days, yes and no become 1 and 0, other text becomes levels.

    No two different levels become one value, unless the column is known to hold numbers.
    """
    if (column := _native_numbers(series)) is not None:
        is_whole = series.dtype.kind in "biu"
        return column if is_whole else replace(column, values=_finite(column.values, series.name))
    labels = read_labels(series)
    is_category = isinstance(series.dtype, pd.CategoricalDtype)
    is_coded = not as_numbers and has_leading_zeros(labels.keys)
    if not is_coded and (each := _label_numbers(labels, is_category, as_numbers)) is not None:
        values = np.append(each.values, np.nan)[labels.codes]
        return replace(each, values=_finite(values, series.name))
    column = Column.of_labels(labels)
    if is_coded or len(labels.names) <= MANY_LEVELS:
        return column
    text = (
        f'Column "{series.name}" was read as a category with {len(labels.names):,} levels, such as '
        f"{listing(labels.names[:3])}. If it holds numbers or dates, convert it."
    )
    has_digits = sum(any(map(str.isdigit, key)) for key in labels.keys[:MANY_LEVELS])
    note = Note(Topic.LEVELS, text, serious=has_digits > MANY_LEVELS / 2)
    return Column(column.name, column.values, column.levels, (*column.notes, note))


def read_numbers(series: pd.Series, role: str, finite: bool = True) -> FloatArray:
    """Read a column that must hold numbers."""
    if not finite and (column := _native_numbers(series)) is not None:
        return column.values
    if isinstance(series.dtype, pd.CategoricalDtype):
        series = series.astype(object)
    column = read_column(series, as_numbers=True)
    if column.levels is not None:
        words = np.isnan(parse_numbers([level.casefold() for level in column.levels], series.name))
        examples = listing(np.array(column.levels, dtype=object)[words], 3)
        raise InputError(f'{role}: column "{series.name}" must hold numbers; it holds {examples}.')
    return column.values


def _native_numbers(series: pd.Series) -> Column | None:
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "biuf":
        return Column(series.name, series.to_numpy().astype(float, copy=False))
    if series.dtype == object:
        series = series.infer_objects()
    if types.is_complex_dtype(series):
        raise InputError(f'Column "{series.name}" holds complex numbers.')
    if types.is_numeric_dtype(series) or types.is_bool_dtype(series):
        return Column(series.name, series.to_numpy(dtype=float, na_value=np.nan))
    if isinstance(series.dtype, pd.PeriodDtype):
        series = series.dt.start_time
    if types.is_datetime64_any_dtype(series):
        return Column(series.name, days_since_1970(series), zone=zone_of(series))
    if series.dtype.kind == "m":
        days = series.astype("timedelta64[us]") / pd.Timedelta(days=1)
        return Column(series.name, days.to_numpy(dtype=float, na_value=np.nan))
    return None


def _label_numbers(labels: Labels, as_codes: bool, as_numbers: bool) -> Column | None:
    """The number that each label stands for, or None if the labels are levels."""
    present = np.array([key not in MISSING_AMONG_NUMBERS for key in labels.keys], dtype=bool)
    keys = [key for key in labels.keys if key not in MISSING_AMONG_NUMBERS]
    numbers = np.full(len(present), np.nan)
    # One letter alone ("F", "T") is as likely a sex or a stage as a truth value.
    lone_letter = len(keys) == 1 and keys[0] in ("f", "t", "n")
    absent = len(present) - len(keys)
    truths = parse_truths(keys) if len(keys) <= len(TRUTH) else np.full(1, np.nan)
    if as_numbers and set(keys) <= TRUTH.keys():
        truths = np.array([TRUTH[key] for key in keys])
    is_truth = not np.isnan(truths).any() and not lone_letter
    # Among few values, "none" beside "unknown" or beside "no" is an answer of its own.
    has_none = "none" in labels.keys and len(present) <= FEW_LEVELS and absent + is_truth > 1
    if not as_numbers and (has_none or (as_codes and absent > 1)):
        return None
    if is_truth:
        numbers[present] = truths
        return Column(labels.column, numbers)
    if as_codes:
        return None
    counts = np.bincount(labels.codes + 1, minlength=len(present) + 1)[1:][present]
    for parse, kind in ((parse_numbers, "numbers"), (parse_dates, "dates")):
        parsed = parse(keys, labels.column)
        stray = np.isnan(parsed)
        if not stray.any():
            numbers[present] = parsed
            return Column(labels.column, numbers, zone=UTC if kind == "dates" else None)
        if len(keys) > FEW_LEVELS and counts[stray].sum() < counts.sum() / 2:
            words = np.array(labels.names, dtype=object)[present][stray]
            raise InputError(
                f'Column "{labels.column}" holds {kind}, but also {listing(words, 3)} in '
                f"{counts[stray].sum():,} rows. Correct or empty those cells; if the values are "
                'codes, convert the column with .astype("category").'
            )
    return None


def _finite(values: FloatArray, column: Hashable) -> FloatArray:
    infinite = np.count_nonzero(np.isinf(values))
    if infinite:
        raise InputError(
            f'Column "{column}" is infinite in {infinite:,} rows. Correct or empty those cells.'
        )
    is_zero = values == SAS_ZERO
    return np.where(is_zero, 0.0, values) if is_zero.any() else values
