"""The variance and skewness that a fit expects, where a sample of few heavy rows can hide them.

When the few rows that carry an estimate happen to have small losses, the estimate, its variance
and its skewness are all too low at once. The other rows know better.
"""

import math

import numpy as np

from ..data.arrays import FloatArray
from .fits import CrossFit, Linearised


def expected_excess(
    fit: CrossFit,
    linear: Linearised,
    steps: list[FloatArray],
    by_outcome: FloatArray,
    bounds: tuple[float, float],
) -> tuple[float, float]:
    """How far the estimate's second and third moments fall short of those expected."""
    members, job = fit.design.members[-1], fit.job
    if job.outcome_learner.estimator is not None or not (members ^ job.in_target).any():
        return 0.0, 0.0
    rows = np.flatnonzero(members)
    share, residual = fit.shares[0][-1][rows], steps[-1][rows]
    variance, third = 0.0, 0.0
    if fit.design.derives and job.y is not None and by_outcome.any():
        flipped = residual + by_outcome * (1 - 2 * job.y[rows])
        variance, third = _of_events(share * residual, share * flipped)
    elif bounds == (0, math.inf) and linear.value > 0 and linear.gradient[0] > 0:
        # A group's linearised loss is its own divided by the group's share.
        inside = 1.0 if linear.terms[0][1] is None else linear.terms[0][1].mask[rows]
        third = _of_magnitudes(share * inside, residual, linear.value * linear.gradient[0])
    toward_tail = max if linear.value - bounds[0] <= bounds[1] - linear.value else min
    return max(variance, 0.0), toward_tail(third, 0.0) + toward_tail(
        _of_first_block(fit, steps[0]), 0.0
    )


def _of_events(observed: FloatArray, other: FloatArray) -> tuple[float, float]:
    """From each row's influence as observed, and as it would be with the other outcome."""
    variances, squares = -observed * other, observed * observed
    third = variances @ (observed + other) - squares @ observed
    return float(variances.sum() - squares.sum()), float(third)


def _of_magnitudes(share: FloatArray, residual: FloatArray, mean: float) -> float:
    """A loss with no ceiling is taken to be as skewed as a lognormal in each row."""
    squares, observed = share * share, share * residual
    row_variance = observed @ observed / (squares.sum() or math.inf)
    return float(3 * row_variance**2 / mean * (squares @ share) - (observed * observed) @ observed)


def _of_first_block(fit: CrossFit, first: FloatArray) -> float:
    """The skewness of L_1 in the target, as the weighted rows of the next block show it."""
    own, *later = fit.shares[0]
    if not later or not later[0].any():
        return 0.0
    pooled = later[0]
    centred = first - pooled @ first / pooled.sum()
    expected = (pooled * centred * centred) @ centred / pooled.sum()
    return float(own * own * own @ (expected - first * first * first))
