"""What is asked of the outcomes: each one's event or classes, and the statistics of each."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..crossfit.quantiles import Quantile
from ..data.columns import FEW_LEVELS
from ..data.errors import InputError, listing
from ..data.labels import MAX_GROUPS
from ..data.missing import NonAnswers
from ..data.outcome import Outcome, read_outcome
from ..data.table import as_list, find_column, find_columns
from ..data.text import TRUTH, label_key

MAX_OUTCOMES, MAX_MEASURES = 1000, 5000
MEAN, SHARE, TOTAL = "mean", "share", "total"
Statistic = str | Quantile


class OutcomeForm(NamedTuple):
    """An outcome in one form, and what is wanted of it, or of each of its classes."""

    outcome: Outcome
    statistics: tuple[Statistic, ...]


def is_several(frame: pd.DataFrame, outcome: Any) -> bool:
    """Whether `outcome` is a list of columns; a tuple may also be one column's name."""
    is_column = isinstance(outcome, Hashable) and outcome in frame.columns
    return not is_column and isinstance(outcome, list | tuple | set | pd.Index)


def outcome_names(frame: pd.DataFrame, outcome: Any) -> list[Hashable]:
    if not is_several(frame, outcome):
        return [] if outcome is None else [find_column(frame, outcome, "outcome")]
    if not 0 < len(outcome) <= MAX_OUTCOMES:
        raise InputError(f"Give from 1 to {MAX_OUTCOMES:,} outcomes; got {len(outcome):,}.")
    return find_columns(frame, outcome, "outcome")


def check_statistics(statistic: Any) -> list[Statistic]:
    found = [
        Quantile(0.5) if isinstance(each, str) and each == "median" else each
        for each in as_list(MEAN if statistic is None else statistic)
    ]
    for each in found or [statistic]:
        if (
            each.loss is not None
            if isinstance(each, Quantile)
            else each not in (MEAN, SHARE, TOTAL)
        ):
            raise InputError(
                'statistic must be "mean", "share", "total", "median", a quantile such as '
                f"sw.quantile(0.9), or a list of these; got {each!r}."
            )
    return list(dict.fromkeys(found))


def statistic_name(statistic: Statistic) -> str:
    if isinstance(statistic, str):
        return statistic
    return "median" if statistic.q == 0.5 else f"quantile {statistic.q:.10g}"


def read_outcomes(
    frame: pd.DataFrame,
    names: Sequence[Hashable],
    is_list: bool,
    positive: Any,
    statistic: Any,
    non_answers: NonAnswers,
) -> list[OutcomeForm]:
    """In a list, each outcome takes the statistics and the event labels that suit it."""
    if not names and not (positive is None and statistic is None):
        raise InputError("positive and statistic describe an outcome. Name one, or leave them out.")
    statistics, events = check_statistics(statistic), events_by_outcome(frame, names, positive)
    readings: list[OutcomeForm] = []
    for name in names:
        as_classes = is_list or SHARE in statistics
        options = {"non_answers": non_answers.get(name), "pair_as_classes": as_classes}
        readings += _readings(frame[name], events.get(name), statistics, options)
    used = {*reading.statistics for reading in readings}
    for unused in (each for each in statistics if names and each not in used):
        needs = f"at most {MAX_GROUPS} values" if unused == SHARE else "numbers, not classes"
        raise InputError(
            f"statistic: a {statistic_name(unused)} needs an outcome of {needs}, which "
            f"{listing(names)} is not."
        )
    if (count := sum(max(len(each.outcome.classes) - 1, 1) for each in readings)) > MAX_MEASURES:
        raise InputError(f"The outcomes have {count:,} classes, and the limit is {MAX_MEASURES:,}.")
    return readings


def _readings(
    series: pd.Series, event: Any, statistics: list[Statistic], options: dict[str, Any]
) -> list[OutcomeForm]:
    outcome = read_outcome(series, event, **options)
    if len(outcome.classes) > MAX_GROUPS and outcome.kind == "multiclass":
        raise InputError(
            f'outcome: column "{series.name}" has {len(outcome.classes):,} classes, such as '
            f"{listing(outcome.classes, 3)}, and the limit is {MAX_GROUPS}. Merge some, or name "
            "those to count with positive=."
        )
    if outcome.kind != "continuous":
        found = [OutcomeForm(outcome, tuple(x for x in statistics if isinstance(x, str)))]
    elif SHARE in statistics and len(np.unique(outcome.values)) <= MAX_GROUPS:
        by_class = (SHARE,) if MEAN in statistics else (SHARE, TOTAL)
        classes = read_outcome(series, as_classes=True, **options)
        found = [
            OutcomeForm(outcome, tuple(x for x in statistics if x not in by_class)),
            OutcomeForm(classes, tuple(x for x in statistics if x in by_class)),
        ]
    else:
        found = [OutcomeForm(outcome, tuple(x for x in statistics if x != SHARE))]
    return [reading for reading in found if reading.statistics]


def events_by_outcome(
    frame: pd.DataFrame, names: Sequence[Hashable], positive: Any
) -> dict[Hashable, Any]:
    """Each outcome's `positive`. Among several, a label goes to the questions that offer it."""
    if isinstance(positive, Mapping):
        outcomes = frame[list(names)].head(0)
        return {find_column(outcomes, name, "positive"): x for name, x in positive.items()}
    if positive is None or len(names) == 1:
        return dict.fromkeys(names, positive)
    found = {name: _offered(frame[name], as_list(positive)) for name in names}
    for label in as_list(positive):
        if not any(label in labels for labels in found.values()):
            raise InputError(
                f'positive: none of the outcomes has the value "{label}" among a few. Check its '
                "spelling, or give a dict of labels by outcome."
            )
    return {name: labels for name, labels in found.items() if labels}


def _offered(series: pd.Series, labels: list[Any]) -> list[Any]:
    values = series.dropna().unique()
    if len(values) > (FEW_LEVELS if series.dtype.kind in "iuf" else MAX_GROUPS):
        return []
    keys = set(map(label_key, values))
    is_truth = keys <= TRUTH.keys()
    return [x for x in labels if label_key(x) in (TRUTH if is_truth else keys)]
