"""Which columns could play which role, for defaults and for pickers."""

import re
from collections.abc import Hashable

import pandas as pd
from pandas.api import types

from .labels import MAX_POPULATIONS
from .text import has_leading_zeros, label_key, parse_dates, parse_numbers

_ID_NAME = re.compile(r"(.*[ _.])?(id|seqn|mrn)|index|row ?(name|number)?s?|unnamed: \d+")
_POPULATION_NAME = re.compile(
    r"site|hospital|clinic|cent(er|re)|country|region|population|cohort|survey|sample|study|domain"
)
_OUTCOME_NAME = re.compile(r"^y$|outcome|label|target|event|disease|died|dead|death|response")
_SCORE_NAME = re.compile(r"score|pred|prob|risk|model|p_?hat")
_MIN_ROWS, _MOST_CODES = 30, 50


def is_identifier(series: pd.Series) -> bool:
    """Whether a column numbers or names the rows, and so says nothing about them."""
    if _ID_NAME.fullmatch(label_key(series.name)):
        # A few values that each name many rows are codes, as in "admission_type_id".
        return series.nunique() > min(_MOST_CODES, len(series) / 5)
    first = series.iloc[:2000].dropna()
    if len(first) < _MIN_ROWS or types.is_datetime64_any_dtype(series):
        return False
    if types.is_numeric_dtype(series):
        counts = first.is_unique and bool((first % 1 == 0).all())
        return counts and series.max() - series.min() + 1 == series.count()
    keys = [label_key(value) for value in first]
    if len(set(keys)) < 0.9 * len(keys):
        return False
    parsers = parse_numbers, parse_dates
    return has_leading_zeros(keys) or all(pd.isna(p(keys, series.name)).all() for p in parsers)


def names_populations(name: Hashable) -> bool:
    return bool(_POPULATION_NAME.search(label_key(name)))


def population_candidates(frame: pd.DataFrame) -> list[Hashable]:
    """Columns with few enough values to name populations, the likeliest first."""
    few = [
        name
        for name in frame
        if 2 <= _distinct(frame[name]) <= min(MAX_POPULATIONS, len(frame) / 3)
    ]
    return sorted(
        few,
        key=lambda name: (
            not names_populations(name),
            types.is_numeric_dtype(frame[name]),
        ),
    )


def outcome_candidates(frame: pd.DataFrame) -> list[Hashable]:
    """Every column, the likeliest outcome first."""
    return sorted(
        frame.columns[::-1],
        key=lambda name: (
            bool(_SCORE_NAME.search(label_key(name))),
            not _OUTCOME_NAME.search(label_key(name)),
            _distinct(frame[name]) != 2,
        ),
    )


def score_candidates(frame: pd.DataFrame) -> list[Hashable]:
    """Numeric columns whose names suggest a model's predictions."""
    return [
        name
        for name in frame
        if _SCORE_NAME.search(label_key(name)) and types.is_numeric_dtype(frame[name])
    ]


def _distinct(series: pd.Series) -> int:
    some = series.iloc[:: max(len(series) // 20_000, 1)].dropna()
    # Other cells may be lists, which have no hash.
    return len(set((some if types.is_numeric_dtype(some) else some.astype(str)).tolist()))
