"""Precision, recall, specificity, F1 and AUC, as functions of target means."""

import numpy as np

from ...crossfit.quantity import Loss, Quantity, ratio_of, zero_missing, zeros_and_ones
from ...data.arrays import FloatArray

RATIO_METRICS = ("precision", "recall", "specificity", "f1")


def ratio_metric(name: str, y: FloatArray, called: FloatArray) -> Quantity:
    zeros, ones = zeros_and_ones(len(y))
    # Each pair is a count without the event, then with it.
    if name == "specificity":
        part, whole = (1 - called, zeros), (ones, zeros)
    elif name == "f1":
        part, whole = (zeros, 2 * called), (called, 1 + called)
    else:
        part, whole = (zeros, called), (called, called) if name == "precision" else (zeros, ones)
    return ratio_of(Loss.of_event(y, *part), Loss.of_event(y, *whole))


def auc(y: FloatArray, scores: FloatArray, pilot: FloatArray) -> Quantity:
    """The pilot's AUC, corrected by the target mean of its linearisation."""
    y = zero_missing(y)
    _, ranks = np.unique(scores, return_inverse=True)
    events, others = np.bincount(ranks, pilot * y), np.bincount(ranks, pilot * (1 - y))
    zeros, ones = zeros_and_ones(len(y))
    if not events.any() or not others.any():
        return Quantity((Loss.constant(len(y)),), lambda _: (np.nan, np.zeros(1)), (0.0, 1.0))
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
    return Quantity(losses, combine, (0.0, 1.0))
