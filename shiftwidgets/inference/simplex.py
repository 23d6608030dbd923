"""Shares that a normal likelihood only roughly fixes, given that none is negative.

Under a flat prior the posterior is a normal cut off at the simplex. Expectation propagation gives
its mean and covariance: each bound in turn is replaced by the normal factor with the same effect.
"""

import math

import numpy as np
from scipy import special

from ..data.arrays import FloatArray

_MOST_SWEEPS = 50
# Data that lie far beyond a bound contradict the model, and must not pass for great precision.
_FURTHEST = -1.5


def on_simplex(precision: FloatArray, pull: FloatArray) -> tuple[FloatArray, FloatArray]:
    """For the log-likelihood pull'q - q'(precision)q / 2 of all shares q but the first.

    Returns the mean of all the shares, and the covariance of q.
    """
    count = len(pull) + 1
    bounds, offsets = np.vstack([-np.ones(count - 1), np.eye(count - 1)]), np.eye(1, count)[0]
    # Wide enough to say nothing, and there only to start from where the data say nothing either.
    covariance = np.linalg.inv(precision + np.eye(count - 1) / 4)
    mean, (sharpness, shift) = covariance @ (pull + 1 / count / 4), np.zeros((2, count))
    for _ in range(_MOST_SWEEPS):
        before = mean
        for at, row in enumerate(bounds):
            along = covariance @ row
            variance, centre = row @ along, row @ mean
            rest = 1 / max(1 / variance - sharpness[at], 1e-9 / variance)
            rest_centre = rest * (centre / variance - shift[at])
            z = (rest_centre + offsets[at]) / math.sqrt(rest)
            new_centre = rest_centre + math.sqrt(rest) * _hazard(z)
            z = max(z, _FURTHEST)
            new_variance = rest * (1 - _hazard(z) * (_hazard(z) + z))
            sharpness[at] = 1 / new_variance - 1 / rest
            shift[at] = new_centre / new_variance - rest_centre / rest
            mean = mean + along * (new_centre - centre) / variance
            covariance = (
                covariance + np.outer(along, along) * (new_variance - variance) / variance**2
            )
        if np.abs(mean - before).max() < 1e-10:
            break
    shares = (bounds @ mean + offsets).clip(1e-12)
    return shares / shares.sum(), covariance


def _hazard(z: float) -> float:
    return math.sqrt(2 / math.pi) / float(special.erfcx(-z / math.sqrt(2)))
