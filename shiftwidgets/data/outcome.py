"""The outcome: an event, one of several classes, or a measurement."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from .arrays import FloatArray
from .columns import FEW_LEVELS, Column, read_column, read_numbers
from .errors import InputError, listing
from .groups import MIN_CELL
from .labels import read_labels
from .missing import refuse_suspects, suspect_labels, suspect_numbers
from .notes import Note, Topic
from .table import as_list
from .text import MISSING_AMONG_NUMBERS, TRUTH, label_key, spelling

MAX_CLASSES = 1000
# "none" is a class; "unknown" is a missing outcome, not an absent event.
_NO_OUTCOME = MISSING_AMONG_NUMBERS - {"none", "-"}


@dataclass(frozen=True, eq=False)
class Outcome:
    """1 for the event and 0 otherwise; a position in `classes`; or the measurement. NaN if missing.

    A binary outcome's `classes` are the other labels, then those of the event, which number
    `events`. Where they are "0" and "1", `words` holds them as the table writes them.
    """

    name: Hashable
    values: FloatArray
    kind: Literal["binary", "multiclass", "continuous"]
    classes: tuple[str, ...] = ()
    notes: tuple[Note, ...] = ()
    words: tuple[str, ...] = ()
    events: int = 1

    @property
    def event(self) -> str:
        return " or ".join((self.words or self.classes)[-self.events :])

    def each_class(self) -> list[Outcome]:
        """Each of several classes as an event."""
        return [self.with_event([at]) for at in range(len(self.classes))]

    def with_event(self, places: Sequence[int]) -> Outcome:
        """Several classes as binary: those at these `places`, against the rest."""
        is_event = np.isin(np.arange(len(self.classes)), places)
        values = np.append(is_event, np.nan)[np.nan_to_num(self.values, nan=-1).astype(np.intp)]
        classes = tuple(self.classes[at] for at in np.argsort(is_event, kind="stable"))
        return Outcome(self.name, values, "binary", classes, self.notes, events=len(places))

    @property
    def column(self) -> Column:
        return Column(self.name, self.values, self.classes if self.kind == "multiclass" else None)

    def require_mean(self) -> None:
        if self.kind == "multiclass":
            raise InputError(
                f'outcome: column "{self.name}" holds the classes {listing(self.classes)}, which '
                "have no mean. Name the one to count with positive=."
            )

    @cached_property
    def bounds(self) -> tuple[float, float]:
        """The range of its mean."""
        self.require_mean()
        return (0.0, 1.0) if self.kind == "binary" else evident_bounds(self.values)

    def value_of(self, label: object) -> float:
        """How `values` would hold a label, such as a model's; NaN for an unknown one."""
        key = label_key(label)
        keys = [label_key(name) for name in self.classes]
        is_truth = len(keys) <= 2 and set(keys) <= {"-1", "0", "1"} and key in (*TRUTH, "-1")
        if self.kind == "binary" and is_truth:
            return float(TRUTH.get(key, 0.0) == TRUTH.get(keys[-1], 0.0))
        if key not in keys:
            return np.nan
        return float(key in keys[-self.events :] if self.kind == "binary" else keys.index(key))


def evident_bounds(values: FloatArray) -> tuple[float, float]:
    """The range of something known only by its values. An extreme that many share ends a scale."""
    low, high = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
    floor = 0.0 if low >= 0 else -math.inf
    ceiling = 1.0 if low >= 0 and high <= 1 else 0.0 if high <= 0 else math.inf
    many = (
        max(MIN_CELL, int(np.count_nonzero(~np.isnan(values))) // 200) if low < high else math.inf
    )
    return (
        low if np.count_nonzero(values == low) >= many else floor,
        high if np.count_nonzero(values == high) >= many else ceiling,
    )


def read_outcome(
    series: pd.Series,
    positive: Any = None,
    model_classes: Sequence[Any] | None = None,
    as_classes: bool = False,
    non_answers: Sequence[str] | None = None,
    pair_as_classes: bool = False,
) -> Outcome:
    """Read an outcome. `positive` is the event's label, or a list of its labels.

    `model_classes`, a fitted classifier's `classes_`, settles the event where the labels do not.
    `as_classes` reads whole numbers as classes, and `pair_as_classes` two labels with no evident
    event. A value that may mean "no answer" is refused, unless the user has named the
    `non_answers`, which must already be emptied.
    """
    events = list(dict.fromkeys(as_list(positive)))
    if positive is not None and not events:
        raise InputError("positive is empty. Name the labels that count as the event.")
    positive = events[0] if events else None
    if isinstance(series.dtype, pd.CategoricalDtype):
        series = series.astype(object)
    is_vetted, all_real = non_answers is not None, non_answers == ()
    column = read_column(series, as_numbers=True)
    if all_real and positive is not None and series.dtype.kind == "O":
        return _read_classes(series, events, model_classes, all_real, pair_as_classes)
    seen = _up_to_three(column.values)
    if not len(seen):
        raise InputError(f'outcome: column "{series.name}" is empty in every row.')
    is_numeric = column.levels is None
    if not is_vetted and is_numeric and len(seen) > 2 and model_classes is None:
        refuse_suspects(series.name, suspect_numbers(column.values))
    if not is_vetted and not is_numeric:
        answers = [x for x in column.levels or () if label_key(x) not in _NO_OUTCOME]
        counted = set(map(label_key, events))
        suspects = suspect_labels(answers, None if events[1:] else positive)
        refuse_suspects(series.name, [x for x in suspects if label_key(x) not in counted])
    if len(seen) == 1 and not is_vetted and _is_event(series, column, positive):
        refuse_only_events(series.name, "", has_empty=bool(np.isnan(column.values).any()))
    if is_numeric and not events[1:] and ({*seen} <= {0, 1} or {*seen} == {-1, 1}):
        return _read_truths(series, column.values, _truth_of(positive, series.name))
    if is_numeric and positive is None and not as_classes and len(seen) != 2:
        return Outcome(series.name, column.values, "continuous")
    if column.levels is not None and len(column.levels) <= FEW_LEVELS and not as_classes:
        _refuse_numbers_with_stray_text(series, column.levels, positive)
    return _read_classes(series, events, model_classes, all_real, pair_as_classes)


def _up_to_three(values: FloatArray) -> FloatArray:
    """The lowest value, one between if there is any, and the highest."""
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    between = values[((values > low) & (values < high)).argmax()]
    return np.array(sorted({x for x in (low, between, high) if not np.isnan(x)}))


def _is_event(series: pd.Series, column: Column, positive: Any) -> bool:
    """Whether the one value that a column holds is, or may be, the event."""
    value = np.nanmax(column.values)
    if column.levels is not None or value not in (0, 1):
        return column.levels is not None or positive is not None
    return bool(value) == _truth_of(positive, series.name)


def refuse_only_events(column: Hashable, where: str, has_empty: bool) -> None:
    cause = (
        'only events and empty cells{}, and an empty cell may mean "no" or "not known". Fill in '
        "the rows without the event, or pass missing=[] if they are not known."
        if has_empty
        else "only events{}. Add the rows without the event, or pass missing=[] if there are none."
    )
    raise InputError(f'outcome: column "{column}" holds {cause.format(where)}')


def _read_truths(series: pd.Series, numbers: FloatArray, event: bool) -> Outcome:
    is_signed = (numbers == -1).any()
    values = np.maximum(numbers, 0) if is_signed else numbers
    values = values if event else 1 - values
    classes = ("-1" if is_signed else "0", "1")[:: 1 if event else -1]
    shown = list(classes)
    for value in (0, 1):
        if values[row := int((values == value).argmax())] == value:
            first = series.array[row]
            shown[value] = label_key(first) if isinstance(first, float) else spelling(first)
    return Outcome(
        series.name, values, "binary", classes, (event_note(series.name, shown),), tuple(shown)
    )


def event_note(column: Hashable, labels: Sequence[str], events: int = 1) -> Note:
    others = listing(labels[:-events]) or "nothing else"
    event = " or ".join(f'"{label}"' for label in labels[-events:])
    return Note(Topic.EVENT, f'In "{column}", the event is {event}, and not {others}.')


def _truth_of(positive: Any, column: Hashable) -> bool:
    key = "1" if positive is None else label_key(positive)
    if key not in TRUTH and key != "-1":
        raise InputError(f'positive: column "{column}" has no value "{positive}".')
    return bool(TRUTH.get(key, 0))


def _refuse_numbers_with_stray_text(series: pd.Series, levels: Sequence[str], event: Any) -> None:
    if event is None and {"0", "1"} <= set(levels):
        read_numbers(series, "outcome")


def _read_classes(
    series: pd.Series,
    events: list[Any],
    model_classes: Sequence[Any] | None,
    all_real: bool,
    pair_as_classes: bool,
) -> Outcome:
    labels = read_labels(series, MAX_CLASSES, "classes")
    missing = set() if all_real else _NO_OUTCOME - set(map(label_key, events))
    real = [at for at, key in enumerate(labels.keys) if key not in missing]
    names = [labels.names[at] for at in real]
    lookup = np.full(len(labels.keys) + 1, np.nan)
    lookup[real] = np.arange(len(real))
    classes = Outcome(series.name, lookup[labels.codes], "multiclass", tuple(names), labels.notes)
    if not events and model_classes is not None and len(model_classes) == 2:
        events = [model_classes[1]]
    if not events and len(names) > 2 - pair_as_classes:
        return classes
    if not events:
        raise InputError(
            f'outcome: column "{series.name}" holds {listing(names)}, and it is not evident which '
            f"is the event. Name it, as in positive={names[-1]!r}."
        )
    places = sorted({real.index(labels.find(event, "positive")) for event in events})
    if len(places) == len(names) > 1:
        raise InputError(f'positive names every value of "{series.name}". Leave some out.')
    binary = classes.with_event(places)
    return replace(
        binary, notes=(*labels.notes, event_note(series.name, binary.classes, len(places)))
    )
