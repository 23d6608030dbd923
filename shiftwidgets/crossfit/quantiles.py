"""Quantiles, by inverting the estimated distribution function."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from ..data.arrays import FloatArray
from ..data.errors import check_fraction
from ..inference.intervals import Uncertainty
from .quantity import Loss, Quantity, undefined

# Where the engine estimates the distribution function, in units of sqrt(q (1 - q)) around q.
_OFFSETS = np.array([-0.6, -0.3, -0.12, 0.0, 0.12, 0.3, 0.6])
_TIE = 1e-10


@dataclass(frozen=True)
class Quantile:
    q: float
    loss: Any = None

    def __repr__(self) -> str:
        of = "" if self.loss is None else f", {getattr(self.loss, '__name__', repr(self.loss))}"
        return f"quantile({self.q!r}{of})"


def quantile(q: float, loss: Any = None) -> Quantile:
    """A quantile in the target, to pass as `loss=` or `statistic=`.

    Parameters
    ----------
    q
        The share of the target that lies below it.
    loss
        A loss, by name or as a function, whose quantile is wanted. By default it is a quantile
        of the outcome, or of `loss_column` if that is given.

    Examples
    --------
    >>> quantile(0.9, "absolute_error")
    quantile(0.9, 'absolute_error')
    """
    return Quantile(check_fraction("q", q), loss)


def quantile_of(
    q: float, values: FloatArray, pilot: FloatArray, bounds: tuple[float, float]
) -> Quantity:
    """The pilot's distribution function, corrected at a few thresholds and inverted."""
    support, ranks = np.unique(values[pilot > 0], return_inverse=True)
    if not len(support):
        return undefined(len(values), bounds)
    first_guess = np.bincount(ranks, pilot[pilot > 0]).cumsum() / pilot.sum()
    spread = np.sqrt(q * (1 - q))
    last = len(support) - 1
    knots = np.unique(np.searchsorted(first_guess, q + _OFFSETS * spread - _TIE).clip(max=last))
    window = min(2 * spread * np.sqrt(pilot @ pilot) / pilot.sum() + 0.02, 0.5)

    def distribution(means: FloatArray) -> FloatArray:
        at = first_guess[knots]
        corrected = first_guess + np.interp(first_guess, [0, *at, 1], [0, *(means - at), 0])
        return np.sort(corrected.clip(0, 1))

    def invert(cumulative: FloatArray, share: float) -> float:
        # Where the function is flat at this share, the midpoint, as for the usual median.
        ends = np.searchsorted(cumulative, [share - _TIE, share + _TIE]).clip(max=last)
        return float(support[ends].mean())

    def sparsity(cumulative: FloatArray) -> float:
        low, high = max(q - window, 0), min(q + window, 1)
        rise = invert(cumulative, high) - invert(cumulative, low)
        return (rise or support[last] - support[0] or 1.0) / (high - low)

    def combine(means: FloatArray) -> tuple[float, FloatArray]:
        cumulative = distribution(means)
        nearest = np.arange(len(knots)) == np.abs(means - q).argmin()
        return invert(cumulative, q), -sparsity(cumulative) * nearest

    def limits(means: FloatArray, error: Uncertainty, level: float) -> tuple[float, float]:
        """Woodruff's interval: the quantiles at q plus and minus the margin of the share."""
        cumulative = distribution(means)
        margin = special.stdtrit(error.df, (1 + level) / 2) * error.se / sparsity(cumulative)
        below, above = np.searchsorted(cumulative, [q - margin, q + margin]).clip(max=last)
        if below == above:
            below, above = max(below - 1, 0), min(above + 1, last)
        return (
            float(support[below]) if q > margin else bounds[0],
            float(support[above]) if q + margin < 1 else bounds[1],
        )

    losses = tuple(Loss((values <= support[knot]).astype(float)) for knot in knots)
    return Quantity(losses, combine, bounds, limits=limits)
