"""Score intervals: the variance moves with the value that is being tried.

A small sample of a rare or skewed loss has its smallest variance just when its mean is too low,
so estimate +- 2 SE misses on that side. Here a value at distance d from the estimate is tried
against the variance V + slope * d - bend * d^2. For a proportion it is close to Wilson's.
"""

import math
from dataclasses import dataclass, replace

from scipy.special import chndtrix, ndtri, stdtr, stdtrit

from .estimate import UNBOUNDED

_NOTABLE = 1.25


@dataclass(frozen=True)
class Uncertainty:
    """An estimate's variance, and how fast it grows for values below and above the estimate.

    `misfit` is a bias of the fits that the variance already allows for.
    """

    value: float
    variance: float
    df: float
    slope_down: float = 0.0
    slope_up: float = 0.0
    bounds: tuple[float, float] = UNBOUNDED
    bend: float = 0.0
    misfit: float = 0.0

    @property
    def se(self) -> float:
        return math.sqrt(self.variance)

    def reach(self, level: float) -> tuple[float, float]:
        """How far the interval runs down and up, bounds aside."""
        critical = _critical(self.df, level) ** 2
        critical /= 1 + critical * self.bend
        down, up = (
            critical * slope / 2 + math.sqrt((critical * slope / 2) ** 2 + critical * self.variance)
            for slope in (self.slope_down, self.slope_up)
        )
        return down, up

    def interval(self, level: float) -> tuple[float, float]:
        down, up = self.reach(level)
        return max(self.value - down, self.bounds[0]), min(self.value + up, self.bounds[1])

    def figures(self, level: float) -> tuple[float, float, float, float]:
        """The value, its standard error and its limits.

        Where the rows show far less variance than the interval allows for, as with no event, the
        standard error is half of the one that the width implies.
        """
        low, high = self.interval(level)
        implied = (high - low) / 2 / _critical(self.df, level)
        return self.value, max(self.se, implied / 2), low, high

    def widened(self, extra: float) -> Uncertainty:
        """With a further variance that is taken as known, and so adds degrees of freedom."""
        if not extra:
            return self
        total = self.variance + extra
        df = self.df * (total / self.variance) ** 2 if self.variance > 1e-9 * total else math.inf
        return replace(self, variance=total, df=min(df, 1e9))

    def doubting(self, misfit: float) -> Uncertainty:
        """With the square of a bias found in the fits; only a large one is kept to be reported.

        The interval then reaches twice as far as the bias, of which a check sees only a part.
        """
        widened = self.widened(misfit**2)
        return replace(widened, misfit=misfit) if abs(misfit) > _NOTABLE * self.se else widened

    def despite(self, bias: float, level: float) -> Uncertainty:
        """Widened to cover at `level` although the estimate is off by `bias`.

        The variance V is multiplied by the ratio of the `level` quantiles of chi-squared with and
        without the noncentrality bias^2 / V.
        """
        if not bias or not self.variance:
            return self
        variance = max(self.variance, bias**2 / 1e6)
        factor = chndtrix(level, 1, bias**2 / variance) / chndtrix(level, 1, 0)
        return replace(self, variance=variance * factor)

    def p_value(self, null: float = 0.0) -> float:
        """One minus the level at which the interval just reaches `null`."""
        distance = abs(null - self.value)
        slope = self.slope_up if null > self.value else self.slope_down
        variance = self.variance + (slope - self.bend * distance) * distance
        if variance <= 0:
            return float(distance == 0)
        return float(2 * stdtr(self.df, -distance / math.sqrt(variance)))


@dataclass(frozen=True)
class Stated(Uncertainty):
    """An interval that was found in another way: it runs `down` and `up` at this `level`."""

    down: float = 0.0
    up: float = 0.0
    level: float = 0.95

    @classmethod
    def between(cls, found: Uncertainty, low: float, high: float, level: float) -> Stated:
        """With the standard error that the limits imply, where both are finite."""
        implied = (high - low) / 2 / _critical(found.df, level)
        variance = implied**2 if math.isfinite(implied) else found.variance
        sides = {"down": found.value - low, "up": high - found.value, "level": level}
        return cls(
            found.value, variance, found.df, bounds=found.bounds, misfit=found.misfit, **sides
        )

    @classmethod
    def total(cls, mean: Uncertainty, size: float, extra: float, level: float) -> Stated:
        """A mean times a size, whose own noise adds `extra` to the variance."""
        variance = max(size**2 * mean.variance + extra, 0)
        more = _critical(mean.df, level) ** 2 * extra
        down, up = (math.sqrt(max((size * side) ** 2 + more, 0)) for side in mean.reach(level))
        is_signed = mean.bounds[0] < 0
        bounds = UNBOUNDED if is_signed else (0.0, math.inf if extra else size * mean.bounds[1])
        return cls(
            size * mean.value,
            variance,
            mean.df,
            bounds=bounds,
            misfit=size * mean.misfit,
            down=down,
            up=up,
            level=level,
        )

    def reach(self, level: float) -> tuple[float, float]:
        scale = _critical(self.df, level) / _critical(self.df, self.level)
        return self.down * scale, self.up * scale

    def figures(self, level: float) -> tuple[float, float, float, float]:
        if math.isfinite(self.down + self.up):
            return super().figures(level)
        low, high = (end if math.isfinite(end) else math.nan for end in self.interval(level))
        return self.value, self.se, low, high


def _critical(df: float, level: float) -> float:
    return float(stdtrit(df, (1 + level) / 2))


def normal_score(p_value: float, sign: float) -> float:
    """The standard normal value with this two-sided p-value."""
    return math.copysign(float(-ndtri(max(p_value, 1e-300) / 2)), sign) + 0.0


def score_uncertainty(
    value: float,
    variance: float,
    df: float,
    *,
    third_moment: float = 0.0,
    bounds: tuple[float, float] = UNBOUNDED,
    jumps: tuple[float, float] = (0.0, 0.0),
) -> Uncertainty:
    """The uncertainty of an estimate whose error has these second and third moments."""
    value = min(max(value, bounds[0]), bounds[1])
    below, above = value - bounds[0], bounds[1] - value
    units = df + 1
    return Uncertainty(
        value,
        variance,
        df,
        _slope(variance, -third_moment, jumps[0], units, ahead=below, behind=above),
        _slope(variance, third_moment, jumps[1], units, ahead=above, behind=below),
        bounds,
        # Half of a proportion's own curvature: with all of it, coverage dips near the bounds.
        min(variance / (below * above), 1 / units) / 2 if 0 < below * above < math.inf else 0.0,
    )


def _slope(
    variance: float, third: float, jump: float, units: float, ahead: float, behind: float
) -> float:
    """The growth of the variance V in one direction, given the room on either side.

    It is (third + jump^3) / (V + jump^2): the sample's skewness, with one more event of the kind
    that it may have missed. Away from the nearer bound a sample understates the tail, so there it
    is at least 3 V (1 - behind / ahead) / (behind + 2 units V / ahead). With no ceiling that is
    a lognormal's 3 V / mean; where V is as large as a 0/1 loss's, it falls to about that loss's.
    """
    if not variance:
        return jump
    slope = (third + jump**3) / (variance + jump**2)
    ahead, behind = (max(room, math.sqrt(variance)) for room in (ahead, behind))
    if behind < ahead:
        slope = max(slope, lognormal_slope(variance, units, ahead, behind))
    # The variance falls only toward a bound, and no faster than a gamma's would.
    return max(slope, -2 * variance / ahead)


def lognormal_slope(variance: float, units: float, ahead: float, behind: float) -> float:
    return 3 * variance * (1 - behind / ahead) / (behind + 2 * units * variance / ahead)
