"""A time to an event, read as whether the event came by a horizon."""

import math
from dataclasses import dataclass, replace
from datetime import timedelta
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from .arrays import BoolArray, FloatArray
from .columns import read_column, read_numbers
from .errors import InputError, listing
from .labels import read_labels
from .notes import Note, Topic
from .outcome import MAX_CLASSES, Outcome
from .table import as_list
from .text import label_key

_CENSORED = ("0", "censored", "censor", "cens", "alive", "no", "none", "false", "event-free")


@dataclass(frozen=True, eq=False)
class FollowUp:
    """`time` stops at the horizon. `censored` rows left before it, and have no outcome."""

    time: FloatArray
    censored: BoolArray
    ever: BoolArray
    horizon: float


def event_label(status: pd.Series, positive: Any) -> Any:
    """Among 0, 1, 2 and so on, 1 is the event."""
    keys = read_labels(status, MAX_CLASSES, "classes").keys
    is_coded = {"0", "1"} < set(keys) and all(map(str.isdecimal, keys))
    return 1 if positive is None and is_coded else positive


def read_follow_up(
    ever: Outcome, status: pd.Series, times: pd.Series, horizon: Any, censored: Any
) -> tuple[Outcome, FollowUp]:
    """`ever` is `status` as an event at any time. Any other label but `censored` competes."""
    if ever.kind != "binary":
        raise InputError(
            f'With time=, outcome "{ever.name}" must say how each follow-up ended. Name its event '
            "with positive=."
        )
    limit, time = _check_horizon(horizon, times), _read_time(times)
    known = ~np.isnan(ever.values + time)
    labels = read_labels(status.where(known & (ever.values == 0)))
    ends = _censoring_labels(labels.names, ever, censored)
    is_end = np.array([*(name in ends for name in labels.names), False])[labels.codes]
    left = is_end & (time < limit)
    values = np.where(known & ~left, (ever.values == 1) & (time <= limit), np.nan)
    text = f'The outcome is "{ever.event}" in "{ever.name}", by "{times.name}" = {limit:g}.'
    text += f" {listing(ends)} is censoring, before then in {left.sum():,} rows." if ends else ""
    rivals = [name for name in labels.names if name not in ends]
    text += f" {listing(rivals)} competes, and counts as no event." if rivals else ""
    notes = (*(n for n in ever.notes if n.kind != Topic.EVENT), Note(Topic.EVENT, text))
    follow_up = FollowUp(np.minimum(time, limit), left, ever.values == 1, limit)
    return replace(ever, values=values, notes=notes), follow_up


def _check_horizon(horizon: Any, times: pd.Series) -> float:
    if isinstance(horizon, timedelta | np.timedelta64) != (times.dtype.kind == "m"):
        raise InputError(
            f'horizon and column "{times.name}" must both be numbers, or both durations.'
        )
    if times.dtype.kind == "m":
        horizon = pd.Timedelta(horizon) / pd.Timedelta(days=1)
    if not isinstance(horizon, Real) or not 0 < float(horizon) < math.inf:
        raise InputError(
            f'horizon must be above 0, in the units of "{times.name}"; got {horizon!r}.'
        )
    return float(horizon)


def _read_time(times: pd.Series) -> FloatArray:
    if read_column(times, as_numbers=True).zone is not None:
        raise InputError(
            f'time: column "{times.name}" holds dates. Subtract the start of follow-up.'
        )
    time = read_numbers(times, "time")
    if negative := np.count_nonzero(time < 0):
        raise InputError(
            f'time: column "{times.name}" is negative in {negative:,} rows. Correct or empty those.'
        )
    return time


def _censoring_labels(others: tuple[str, ...], ever: Outcome, censored: Any) -> list[str]:
    if censored is not None:
        keys = [label_key(label) for label in as_list(censored)]
        if unknown := set(keys) - set(map(label_key, others)):
            raise InputError(
                f"censored: {listing(sorted(unknown))} is not among the other values of "
                f'"{ever.name}", which are {listing(others) or "none"}.'
            )
        return [name for name in others if label_key(name) in keys]
    evident = [name for name in others if label_key(name) in _CENSORED]
    if len(others) > 1 and not evident:
        raise InputError(
            f'outcome: beside the event, "{ever.name}" holds {listing(others)}. Name '
            "those that mean "
            "censoring with censored=; the rest are competing events."
        )
    return evident or list(others)
