"""Metrics of a score's order: AUC and average precision."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from ...crossfit.quantity import (
    Build,
    Loss,
    Pilot,
    Quantity,
    corrected,
    stitched,
    undefined,
    zero_missing,
    zeros_and_ones,
)
from ...data.arrays import FloatArray, IntArray
from ...data.labels import Labels
from .judged import Judged

_UNIT = (0.0, 1.0)
OfRanks = Callable[[FloatArray, IntArray, FloatArray, FloatArray], Quantity]


def of_ranks(metric: OfRanks, judged: Judged) -> Build:
    """`metric` is given each row's rank, and the pilot's shares of events and of others by rank."""
    y, scores = zero_missing(judged.event), judged.scores

    def among(rows: IntArray | slice, weights: FloatArray) -> Quantity | None:
        ranks, own = np.unique(scores[rows], return_inverse=True)[1], y[rows]
        weights = weights[rows] / (weights[rows].sum() or 1)
        events, others = (np.bincount(ranks, weights * x).astype(float) for x in (own, 1 - own))
        return metric(own, ranks, events, others) if events.any() and others.any() else None

    def by_code(labels: Labels, weights: FloatArray) -> dict[int, Quantity]:
        places = pd.Series(labels.codes).groupby(labels.codes).indices
        found = {k: (rows, q) for k, rows in places.items() if (q := among(rows, weights))}
        return dict(zip(found, stitched(list(found.values()), len(y)), strict=True))

    def build(pilot: Pilot) -> Quantity:
        if (group := pilot.group) is None:
            return among(slice(None), pilot.weights) or undefined(len(y), _UNIT)
        if (key := (build, group.labels)) not in pilot.common:
            pilot.common[key] = by_code(group.labels, pilot.find_weights())
        return pilot.common[key].get(group.code) or undefined(len(y), _UNIT)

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
