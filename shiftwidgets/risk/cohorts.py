"""The sets of rows that share a pattern of censoring."""

from dataclasses import replace

import numpy as np

from ..data.arrays import IntArray
from ..data.errors import InputError, first_few
from ..data.follow_up import FollowUp
from ..data.notes import Note, Topic
from ..data.outcome import Outcome
from .sample import PooledSample

_ROWS_FOR_OWN_CURVE = 30


def followed(
    sample: PooledSample, outcome: Outcome, follow_up: FollowUp, notes: list[Note]
) -> tuple[Outcome, FollowUp, list[IntArray]]:
    """Each population is a cohort, but small sources make one together.

    A cohort whose follow-up ends before the horizon says nothing of the risk by then, and its
    outcomes are emptied.
    """
    values, censored, time = outcome.values.copy(), follow_up.censored.copy(), follow_up.time
    is_recorded = ~np.isnan(values) | censored
    is_small = (sample.counts(is_recorded) < _ROWS_FOR_OWN_CURVE)[sample.population]
    codes = np.where(is_small & ~sample.in_target, -1, sample.population)
    cohorts: list[IntArray] = []
    short = []
    for code in np.unique(codes[is_recorded]):
        rows = np.flatnonzero(is_recorded & (codes == code))
        if not censored[rows][time[rows] == time[rows].max()].any():
            cohorts.append(rows)
            continue
        values[rows], censored[rows] = np.nan, False
        short.append(
            f"{sample.names[code] if code >= 0 else 'small sources'} at {time[rows].max():g}"
        )
    text = f"Follow-up ends before the horizon of {follow_up.horizon:g} ({first_few(short, 6)})"
    if short and not cohorts:
        raise InputError(f"{text}. Use an earlier horizon, in the units of the time column.")
    if short:
        notes.append(Note(Topic.MISSING, f"{text}, so those outcomes are not used.", serious=True))
    return replace(outcome, values=values), replace(follow_up, censored=censored), cohorts
