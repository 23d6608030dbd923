"""Metrics of a score's order: AUC and average precision."""

from collections.abc import Callable

import numpy as np

from ...crossfit.quantity import (
    Build,
    Loss,
    Pilot,
    Quantity,
    corrected,
    undefined,
    zero_missing,
    zeros_and_ones,
)
from ...data.arrays import FloatArray, IntArray
from .judged import Judged

_UNIT = (0.0, 1.0)
OfRanks = Callable[[FloatArray, IntArray, FloatArray, FloatArray], Quantity]


def of_ranks(metric: OfRanks, judged: Judged) -> Build:
    """`metric` is given each row's rank, and the pilot's shares of events and of others by rank."""
    y, (_, ranks) = zero_missing(judged.event), np.unique(judged.scores, return_inverse=True)

    def build(pilot: Pilot) -> Quantity:
        weights = pilot.weights / (pilot.weights.sum() or 1)
        events, others = (np.bincount(ranks, weights * x).astype(float) for x in (y, 1 - y))
        return (
            metric(y, ranks, events, others)
            if events.any() and others.any()
            else undefined(len(y), _UNIT)
        )

    return build


def auc(y: FloatArray, ranks: IntArray, events: FloatArray, others: FloatArray) -> Quantity:
    """The pilot's AUC, corrected by the target mean of its linearisation."""
    zeros, ones = zeros_and_ones(len(y))
    others_below = (others.cumsum() - others / 2) / others.sum()
    events_above = 1 - (events.cumsum() - events / 2) / events.sum()
    first_guess = events @ others_below / events.sum()

    def combine(means: FloatArray) -> tuple[float, FloatArray]:
        of_events, of_others, share = means
        if not 0 < share < 1:
            return np.nan, np.zeros(3)
        one, other = of_events / share, of_others / (1 - share)
        gradient = np.array([1 / share, 1 / (1 - share), other / (1 - share) - one / share])
        return one + other - first_guess, gradient

    losses = (
        Loss.of_event(y, zeros, others_below[ranks]),
        Loss.of_event(y, events_above[ranks], zeros),
        Loss.of_event(y, zeros, ones),
    )
    return Quantity(losses, combine, _UNIT)


def average_precision(
    y: FloatArray, ranks: IntArray, events: FloatArray, others: FloatArray
) -> Quantity:
    """The mean, over events, of the precision of calling every score at least as high."""
    hits, called = (x[::-1].cumsum()[::-1] for x in (events, events + others))
    # Above the pilot's highest score, the precision there holds.
    top = np.flatnonzero(called)[-1]
    hits[top:], called[top:] = hits[top], called[top]
    precision, share = hits / called, events.sum()
    first_guess = events @ precision / share
    if_not = -(events * precision / called).cumsum()
    if_event = if_not + (events / called).cumsum() + precision - first_guess
    return corrected(
        first_guess, Loss.of_event(y, if_not[ranks] / share, if_event[ranks] / share), _UNIT
    )
