"""Values that mean "no answer": those that the user names, and those that look like it."""

import re
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from .arrays import FloatArray
from .errors import InputError
from .table import as_list, find_column
from .text import TRUTH, label_key

# For each column that `missing=` names, the keys of its values that mean no answer.
NonAnswers = Mapping[Hashable, tuple[str, ...]]

_NON_ANSWER = re.compile(
    r"refus|declin|prefer|do(n.?t| not) know|\bdk\b|un(known|sure)|missing|lost to|no (answer|resp)"
    r"|not (stated|asked|applicable|ascertained|answered|available|known|recorded|reported|sure)"
)
_CODE = re.compile(r"9*[6-9]|77+|88+")
_MOST_CODES = 3
_FEW_ROWS, _MANY_ROWS = 3, 10


def read_missing(frame: pd.DataFrame, missing: Any, *outcomes: Hashable) -> NonAnswers:
    """A `missing` argument by column. A plain list is each outcome's."""
    if missing is None:
        return {}
    named = missing if isinstance(missing, Mapping) else dict.fromkeys(outcomes or [None], missing)
    if None in named:
        raise InputError("missing: with no outcome, give a dict of lists by column.")
    return {
        find_column(frame, name, "missing"): tuple(label_key(value) for value in as_list(values))
        for name, values in named.items()
    }


def vetted_like(missing: Any) -> list[Any]:
    """The `missing` for a part of a table that was checked and emptied whole.

    A small part may look odd by chance, and must not be refused for it.
    """
    return [] if isinstance(missing, list | tuple) and not missing else [np.nan]


def emptied(frame: pd.DataFrame, non_answers: NonAnswers) -> pd.DataFrame:
    """The table with those values missing, in the columns that it has."""
    keys = {label_key(name): values for name, values in non_answers.items() if values}
    for name in [name for name in frame if label_key(name) in keys] if keys else ():
        codes, values = pd.factorize(frame[name])
        drop = np.array([*(label_key(value) in keys[label_key(name)] for value in values), False])
        frame = frame.copy(deep=False)
        frame[name] = frame[name].mask(drop[codes])
    return frame


def suspect_labels(names: Sequence[str], event: Any) -> list[str]:
    """The labels that say that there is no answer, or that stand beside both yes and no."""
    keys = {name: label_key(name) for name in names if label_key(name) != label_key(event)}
    truths = {TRUTH.get(label_key(name)) for name in names if not name.isdecimal()}
    has_yes_and_no = event is not None and label_key(event) in TRUTH and truths >= {0.0, 1.0}
    return [
        name
        for name, key in keys.items()
        if len(names) > 2 and (_NON_ANSWER.search(key) or (has_yes_and_no and key not in TRUTH))
    ]


def suspect_numbers(values: FloatArray) -> list[float]:
    """The outermost values, if they stand apart from the rest as codes such as 9 or -200 do."""
    ends = np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)
    if all(np.isinf(x) or (x % 1 and np.count_nonzero(values == x) < _FEW_ROWS) for x in ends):
        return []
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    with np.errstate(over="ignore"):
        return [*_apart(distinct, counts), *_apart(distinct[::-1], counts[::-1])]


def _apart(distinct: FloatArray, counts: Any) -> list[float]:
    """The first few of these values, where an empty stretch parts them from the others."""
    for size in range(min(_MOST_CODES, len(distinct) - 2), 0, -1):
        outer, rest, rows = distinct[:size], distinct[size:], counts[:size]
        distance, span = abs(outer[-1] - rest[0]), abs(rest[-1] - rest[0])
        # Zero is an answer, however far from the others.
        if (
            not outer.all()
            or distance < 2.5 * span / (len(rest) - 1)
            or rows.sum() > counts.sum() * 0.6
        ):
            continue
        is_shared = rows.max() >= _FEW_ROWS
        is_negative = outer.max() < 0 <= min(rest[0], rest[-1]) and not (outer % 1).any()
        looks_coded = is_negative or all(_CODE.fullmatch(label_key(abs(x))) for x in outer.tolist())
        # A tail thins out, and so seldom stops at a value that many rows hold.
        if looks_coded and (is_shared or counts[size] >= _MANY_ROWS):
            return outer.tolist()
        if distance > 2 * span and rows.min() >= _FEW_ROWS:
            return outer.tolist()
    return []


def refuse_suspects(column: Hashable, suspects: Sequence[Any]) -> None:
    if suspects:
        shown = [
            int(x) if isinstance(x, float) and abs(x) < 1e15 and x % 1 == 0 else x for x in suspects
        ]
        raise InputError(
            f'outcome: column "{column}" holds {", ".join(map(repr, shown))}, which may mean '
            f'"no answer". If so, pass missing={shown!r}; if every value is real, missing=[].'
        )
