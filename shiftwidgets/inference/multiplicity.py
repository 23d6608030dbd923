"""Statements that must hold for many estimates at once."""

import numpy as np
from scipy.special import ndtr

from ..data.arrays import FloatArray

_DRAWS = 20_000


def holm(p_values: FloatArray) -> FloatArray:
    """P-values adjusted so that the chance of any false flag stays at the nominal level."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return adjusted.clip(max=1)


def pointwise_level(covariance: FloatArray, contrasts: FloatArray, level: float) -> float:
    """The level for each contrast's interval at which all of them cover with chance `level`."""
    variances = np.einsum("ij,jk,ik->i", contrasts, covariance, contrasts)
    varying = variances > 1e-12 * covariance.diagonal().max()
    if varying.sum() < 2:
        return level
    errors = np.random.default_rng(0).multivariate_normal(
        np.zeros(len(covariance)), covariance, _DRAWS, method="eigh", check_valid="ignore"
    )
    scaled = contrasts[varying] / np.sqrt(variances[varying])[:, None]
    largest = np.concatenate(
        [np.abs(part @ scaled.T).max(axis=1) for part in np.array_split(errors, 20)]
    )
    return max(float(2 * ndtr(np.quantile(largest, level)) - 1), level)
