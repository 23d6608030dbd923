"""Metrics of decisions: the ratios of a confusion table, net benefit and macro F1."""

import numpy as np

from ...crossfit.quantity import (
    Build,
    Loss,
    Pilot,
    Quantity,
    corrected,
    mean_of,
    ratio_of,
    undefined,
    zero_missing,
    zeros_and_ones,
)
from ...data.arrays import FloatArray
from ...data.errors import InputError
from .judged import Judged


def ratio_metric(name: str, judged: Judged) -> Quantity:
    y, called = judged.event, judged.calls
    (zeros, ones), passed = zeros_and_ones(len(y)), 1 - called
    # The part, then the whole; each is a count without the event, then with it.
    part, whole = {
        "precision": ((zeros, called), (called, called)),
        "recall": ((zeros, called), (zeros, ones)),
        "specificity": ((passed, zeros), (ones, zeros)),
        "npv": ((passed, zeros), (passed, passed)),
        "f1": ((zeros, 2 * called), (called, 1 + called)),
    }[name]
    return ratio_of(Loss.of_event(y, *part), Loss.of_event(y, *whole))


def benefit_of(y: FloatArray, called: FloatArray, threshold: float) -> Quantity:
    """The share of true calls, less that of false ones times the odds of the threshold."""
    if not 0 < threshold < 1:
        raise InputError(
            f"For net benefit, a threshold is a risk between 0 and 1; got {threshold:g}."
        )
    odds = threshold / (1 - threshold)
    return mean_of(Loss.of_event(y, -odds * called, called), (-odds, 1.0))


def net_benefit(judged: Judged) -> Quantity:
    y = judged.event
    called = judged.calls if judged.prediction.kind == "label" else judged.means >= judged.threshold
    return benefit_of(y, 1.0 * called, judged.threshold)


def macro_f1(judged: Judged) -> Build:
    """The mean F1 of the classes that occur or are predicted."""
    is_binary, y = judged.outcome.kind == "binary", judged.outcome.values
    # Code 0 is for a predicted class that the outcome never has.
    picked = np.nan_to_num((judged.calls if is_binary else judged.likeliest) + 1).astype(int)
    true, size = zero_missing(y).astype(int) + 1, max(len(judged.outcome.classes), 2) + 1

    def build(pilot: Pilot) -> Quantity:
        if not pilot.weights.any():
            return undefined(len(y), (0.0, 1.0))
        weights = pilot.weights / pilot.weights.sum()
        both = np.bincount(true, weights, size) + np.bincount(picked, weights, size)
        count, both = np.count_nonzero(both), np.where(both > 0, both, np.inf)
        f1 = 2 * np.bincount(true, weights * (true == picked), size) / both

        def change(truth: np.ndarray | int) -> FloatArray:
            return ((2 * (truth == picked) - f1[truth]) / both[truth] - (f1 / both)[picked]) / count

        loss = Loss.of_event(y, change(1), change(2)) if is_binary else Loss(change(true))
        return corrected(f1.sum() / count, loss, (0.0, 1.0))

    return build
