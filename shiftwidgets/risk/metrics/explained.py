"""Functions of the squared error: its root, and the share of the variance explained."""

import math

import numpy as np

from ...crossfit.quantity import Guards, Loss, Quantity, outcome_mean, zero_missing
from ...data.arrays import FloatArray
from .judged import Judged
from .losses import named_loss


def rmse(judged: Judged) -> Quantity:
    squared = named_loss("squared_error", judged)

    def combine(means: FloatArray) -> tuple[float, FloatArray]:
        root = math.sqrt(max(means[0], 0))
        return root, np.array([0.5 / root if root else 1.0])

    return Quantity(squared.losses, combine, (0.0, math.sqrt(squared.bounds[1])))


def r_squared(judged: Judged) -> Quantity:
    """1 - E(y - p)^2 / Var(y); for an event, the scaled Brier score."""
    y, _ = judged.outcome.values, judged.means
    (errors,) = named_loss("squared_error", judged).losses
    if judged.outcome.kind == "binary":
        first = second = outcome_mean(judged.outcome).losses[0]
    else:
        centred = zero_missing(y - np.nanmean(y))
        first, second = Loss(centred), Loss(centred**2, root=centred)

    def combine(means: FloatArray) -> tuple[float, FloatArray]:
        error, mean, square = means
        if not (variance := square - mean**2) > 1e-12 * square:
            return np.nan, np.zeros(3)
        return 1 - error / variance, np.array([-variance, -2 * mean * error, error]) / variance**2

    return Quantity((errors, first, second), combine, (-math.inf, 1.0), guards=Guards(tail=False))
