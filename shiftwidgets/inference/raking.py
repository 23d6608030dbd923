"""Raking: the smallest change of weights, by an exponential tilt, that meets some totals."""

import numpy as np

from ..data.arrays import FloatArray

_MOST_STEPS = 60


def raked(
    weights: FloatArray, terms: FloatArray, totals: FloatArray, penalty: FloatArray
) -> FloatArray:
    """Weights w exp(b'x), where sum w exp(b'x) x + penalty b = totals."""
    tilt, current = np.zeros(len(terms)), weights

    def objective(tilt: FloatArray) -> tuple[float, FloatArray]:
        tilted = weights * np.exp(np.minimum(tilt @ terms, 50))
        return float(tilted.sum() - tilt @ totals + penalty @ tilt**2 / 2), tilted

    lowest = float(weights.sum())
    for _ in range(_MOST_STEPS):
        gradient = totals - terms @ current - penalty * tilt
        step = np.linalg.lstsq(terms * current @ terms.T + np.diag(penalty), gradient)[0]
        if step @ gradient <= 1e-22 * current.sum():
            break
        while (trial := objective(tilt + step))[0] > lowest + 1e-12 * current.sum():
            step /= 2
        tilt, (lowest, current) = tilt + step, trial
    return current
