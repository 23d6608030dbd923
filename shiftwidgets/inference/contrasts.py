"""The difference or ratio of two estimates, from their intervals and their covariance.

Each end is recovered from the sides of the two intervals that lead to it (Zou and Donner's
method): with reaches a and b and the correlation r, it lies sqrt(a^2 + b^2 - 2 r a b) away. So
skewness, bounds and every allowance carry over. A ratio is a difference of logarithms.
"""

import math

import numpy as np
from scipy import special

from .intervals import Uncertainty

FIGURES = ("estimate", "se", "ci_low", "ci_high", "p_value")


def contrast_of(
    first: Uncertainty | None,
    second: Uncertainty | None,
    covariance: float,
    level: float,
    ratio: bool,
) -> dict[str, float]:
    if first is None or second is None or (ratio and min(first.value, second.value) <= 0):
        return dict.fromkeys(FIGURES, math.nan)
    correlation = min(max(covariance / (first.se * second.se or math.inf), -1), 1)
    points = np.array([(each.value, *each.interval(level)) for each in (first, second)])
    points = np.log(np.maximum(points, 1e-6 * points[:, :1])) if ratio else points
    value, (ours, theirs) = points[0, 0] - points[1, 0], np.abs(points[:, 1:] - points[:, :1])
    down, up = np.sqrt(
        (ours**2 + theirs[::-1] ** 2 - 2 * correlation * ours * theirs[::-1]).clip(0)
    )
    critical = special.ndtri((1 + level) / 2)
    toward_zero = (down if value > 0 else up) / critical
    p_value = 2 * special.ndtr(-abs(value) / toward_zero) if toward_zero else float(not value)
    a, b = (each.figures(level)[1] / (each.value if ratio else 1) for each in (first, second))
    se = math.sqrt(max(a * a + b * b - 2 * correlation * a * b, 0))
    ends = np.array([value, value - down, value + up])
    estimate, low, high = np.exp(ends) if ratio else ends
    figures = estimate, se * estimate if ratio else se, low, high, p_value
    return dict(zip(FIGURES, map(float, figures), strict=True))
