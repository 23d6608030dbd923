"""How far sites differ, and what that adds to the error of an estimate for one more site.

Site j deviates by mu + tau t_j, seen with noise; t has 5 degrees of freedom and variance 1. The
target's deviation is one more draw, and its own labels are one more look at it. Every distribution
here is a mixture of normals, over a grid of tau and of the scale of t, so no step needs sampling.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
from scipy import special

from ..data.arrays import FloatArray
from ..data.errors import InputError
from .deviations import Deviations
from .intervals import Uncertainty

# The values of tau, in standard deviations of one row's residual.
_GRID = np.geomspace(0.002, 2.5, 48)
_PRIOR_SCALE = 0.15
_T_DF = 5
_T_WEIGHTS = np.array([0.004, 0.046, 0.2, 0.35, 0.4])
_T_EDGES = special.gammaincinv(_T_DF / 2, np.append(0, _T_WEIGHTS.cumsum()).clip(max=1))
_T_VARIANCES = np.diff(special.gammainc(_T_DF / 2 - 1, _T_EDGES)) / _T_WEIGHTS
# The chance that a labelled target is unlike every source, and then how far off it may be, in
# standard errors of its own labels. Those then stand alone; else the estimate gives way late.
_STRANGER = 0.015
_STRANGER_WEIGHTS = np.array([0.8, 0.12, 0.05, 0.03])
_STRANGER_SDS = np.array([3.2, 12.0, 100.0, 1e4])


def check_spread(spread: Any) -> float | None:
    """A stated spread, or None for one that is to be learnt."""
    if isinstance(spread, str) and spread == "auto":
        return None
    if (
        isinstance(spread, bool)
        or not isinstance(spread, Real)
        or not 0 <= float(spread) < math.inf
    ):
        raise InputError(
            f'spread must be "auto" or a standard deviation of 0 or more; got {spread!r}.'
        )
    return float(spread)


def _normalised(log_weights: FloatArray) -> FloatArray:
    weights = np.exp(log_weights - log_weights.max())
    return weights / weights.sum()


def _prior(count: int) -> FloatArray:
    """The density of log tau is tau^a / (1 + (tau / scale)^2).

    Few sources can agree by chance, so there it must not favour a spread near zero: from ten
    sources to five, the power a rises from 1/4 to 1/2, and the scale doubles.
    """
    caution = min(max(10 / count, 1), 2)
    scale = caution * _PRIOR_SCALE
    return _normalised(caution / 4 * np.log(_GRID) - np.log1p((_GRID / scale) ** 2))


@dataclass(frozen=True, eq=False)
class Spread:
    """The chance of each `tau`. At each, how far the sites' centre lies from their pooled mean,
    and how much more variance it has than that mean."""

    tau: FloatArray
    weights: FloatArray
    shift: FloatArray
    variance: FloatArray

    @classmethod
    def of(cls, found: Deviations, stated: float | None, like: Spread | None = None) -> Spread:
        """Half of the prior is `like`: a spread that is better known, relative to its own rows."""
        means, variances = found.means, found.variances
        if stated is not None:
            tau = np.array([stated])
            weights: FloatArray = np.ones(1)
        else:
            tau = _GRID * max(math.sqrt(found.row_variance), float(means.std()))
            prior = _prior(len(means))
            prior = prior if like is None else (prior + like.weights) / 2
            weights = _normalised(np.log(prior) + _log_likelihood(tau, means, variances))
        # With no spread the centre is the pooled mean; with much, every site counts the same.
        pooled = found.shares**2 @ variances
        parts = 1 / (tau[:, None] ** 2 + (pooled or 1.0) / found.shares)
        parts /= parts.sum(axis=1, keepdims=True)
        variance = (parts**2 * (tau[:, None] ** 2 + variances)).sum(axis=1) - pooled
        return cls(tau, weights, (parts - found.shares) @ means, variance.clip(0))

    @property
    def median(self) -> float:
        return float(np.interp(0.5, self.weights.cumsum() - self.weights / 2, self.tau))

    def scaled(self, factor: float) -> Spread:
        return Spread(
            self.tau * factor, self.weights, self.shift * factor, self.variance * factor**2
        )

    def of_centre(self) -> Mixture:
        return Mixture(self.weights, self.shift, self.variance)

    def of_new_site(self) -> Mixture:
        kept = self.weights > 1e-7
        variances = self.variance[kept, None] + self.tau[kept, None] ** 2 * _T_VARIANCES
        weights = np.outer(self.weights[kept], _T_WEIGHTS).ravel()
        return Mixture(weights, self.shift[kept].repeat(len(_T_WEIGHTS)), variances.ravel())


def _log_likelihood(tau: FloatArray, means: FloatArray, variances: FloatArray) -> FloatArray:
    """With the centre integrated out. A t plus a normal is taken as a t with the same kurtosis."""
    total = tau[:, None] ** 2 + variances
    df = np.minimum(4 + (_T_DF - 4) * (total / tau[:, None] ** 2) ** 2, 200)
    scale = total * (df - 2) / df
    precision = 1 / total
    for _ in range(3):
        centre = precision @ means / precision.sum(axis=1)
        squares = (means - centre[:, None]) ** 2 / scale
        precision = (df + 1) / (df + squares) / scale
    density = special.gammaln((df + 1) / 2) - special.gammaln(df / 2) - np.log(df * scale) / 2
    density -= (df + 1) / 2 * np.log1p(squares / df)
    return density.sum(axis=1) - np.log((1 / total).sum(axis=1)) / 2


@dataclass(frozen=True, eq=False)
class Mixture:
    """Normal parts, each with a shift of the estimate and a variance to add to its own.

    `leaning` is how far the estimate has moved toward the target's own labels, from 0 to 1.
    """

    weights: FloatArray
    shifts: FloatArray
    variances: FloatArray
    leaning: float = 0.0

    @property
    def shift(self) -> float:
        return float(self.weights @ self.shifts)

    def given(self, difference: float, own_variance: float, pooled_variance: float) -> Mixture:
        """Once the target's own mean is seen to lie `difference` from the pooled one.

        The pooled mean already holds those labels, with the weight pooled / own variance.
        """
        held = min(pooled_variance / own_variance, 0.99)
        sources_variance, sources = (
            held * own_variance / (1 - held),
            -held * difference / (1 - held),
        )
        weights = np.append((1 - _STRANGER) * self.weights, _STRANGER * _STRANGER_WEIGHTS)
        shifts = sources + np.append(self.shifts, np.full(len(_STRANGER_SDS), self.shift))
        far = self.weights @ self.variances + own_variance * _STRANGER_SDS**2
        variances = sources_variance + np.append(self.variances, far)
        total = variances + own_variance
        with np.errstate(divide="ignore"):
            weights = _normalised(
                np.log(weights) - ((difference - shifts) ** 2 / total + np.log(total)) / 2
            )
        own = variances / total
        own[len(self.weights) :] = 1.0
        leaning = float(weights @ (own - held)) / (1 - held)
        return Mixture(
            weights, shifts + own * (difference - shifts), (own - held) * own_variance, leaning
        )


@dataclass(frozen=True, eq=False)
class AcrossSites(Uncertainty):
    """An `exact` uncertainty, which takes the sites to agree, plus their deviations.

    The interval is the mixture's. On each side it keeps what the exact interval has beyond a normal
    one, for few rows and for skewness, in quadrature.
    """

    exact: Any = None
    mixture: Any = None
    offset: float = 0.0

    @classmethod
    def of(cls, exact: Uncertainty, mixtures: list[Mixture], moved: float = 0.0) -> AcrossSites:
        """The widest of several independent mixtures keeps its shape; the others add variance."""
        if len(mixtures) > 1:
            parts = sorted(
                (cls.of(exact, [each]) for each in mixtures), key=lambda part: part.variance
            )
            widest, extra = (
                parts[-1].mixture,
                sum(part.variance - exact.variance for part in parts[:-1]),
            )
            shifts = widest.shifts + sum(part.mixture.shift for part in parts[:-1])
            mixtures = [replace(widest, shifts=shifts, variances=widest.variances + max(extra, 0))]
        (mixture,) = mixtures
        value = float(np.clip(exact.value + mixture.shift + moved, *exact.bounds))
        found = cls(
            value,
            0.0,
            exact.df,
            bounds=exact.bounds,
            misfit=exact.misfit,
            exact=exact,
            mixture=mixture,
        )
        variance = (sum(found._reach(0.95)) / 2 / special.ndtri(0.975)) ** 2
        return replace(found, variance=float(variance))

    @cached_property
    def _parts(self) -> tuple[FloatArray, FloatArray]:
        sds = np.sqrt(self.exact.variance + self.mixture.variances).clip(1e-150)
        return self.mixture.shifts - self.mixture.shift, sds

    def _reach(self, level: float) -> FloatArray:
        """How far the mixture's two quantiles lie from its mean, by bracketed Newton steps."""
        (centres, sds), weights, tail = self._parts, self.mixture.weights, (1 - level) / 2
        centres = np.array([-centres, centres])
        ends = centres - special.ndtri(tail) * sds
        low, high, reach = ends.min(axis=1), ends.max(axis=1), ends @ weights
        for _ in range(60):
            z = (centres - reach[:, None]) / sds
            beyond = special.ndtr(z) @ weights
            error = np.log(beyond.clip(1e-300) / tail)
            if np.abs(error).max() < 1e-9:
                break
            low, high = np.where(error > 0, reach, low), np.where(error > 0, high, reach)
            density = (np.exp(-z * z / 2) / sds) @ weights / math.sqrt(2 * math.pi)
            step = reach + error * beyond / density.clip(1e-300)
            reach = np.where((low <= step) & (step <= high), step, (low + high) / 2)
        return reach.clip(0)

    def reach(self, level: float) -> tuple[float, float]:
        normal = special.ndtri((1 + level) / 2) ** 2 * self.exact.variance
        squares = self._reach(level) ** 2
        down, up = np.sqrt(
            np.maximum(squares + np.square(self.exact.reach(level)) - normal, squares / 4)
        )
        return float(max(down + self.offset, down / 2)), float(max(up - self.offset, up / 2))

    def about(self, value: float) -> AcrossSites:
        """The same interval about another estimate, which keeps at least half of each side."""
        return replace(self, value=value, offset=value - self.value)

    def p_value(self, null: float = 0.0) -> float:
        distance, low, high = abs(null - self.value), math.log(1e-15), 0.0
        for _ in range(30):
            middle = (low + high) / 2
            reaches = self.reach(1 - math.exp(middle))[int(null > self.value)] >= distance
            low, high = (middle, high) if reaches else (low, middle)
        return math.exp(high)
