"""The variance under a survey design, from each row's influence.

Units (rows, or clusters of rows) have totals t. Within a stratum of n units they add
n / (n - 1) times the sum of (t - their mean)^2; a stratum with one unit adds t^2, which is
conservative. With no strata, the factor's n is Kish's effective number of units. `sums.py` gives
the same from sums that add up across partitions.
"""

from collections.abc import Sequence

import numpy as np

from ..data.arrays import BoolArray, FloatArray, IntArray
from .estimate import Estimate
from .intervals import Uncertainty, score_uncertainty


def design_df(effective: float, units: float, strata: int) -> float:
    """The degrees of freedom of a sample of so many effective units, and units in all."""
    return max(min(effective - 1, units - strata or effective), 1.0)


def centring_factor(units: FloatArray | float) -> FloatArray:
    """What restores the variance that centring a stratum of so many units takes away."""
    return np.divide(units, np.maximum(units - 1, 1))


class Sampling:
    """Independent units (rows, or clusters of rows), perhaps within strata.

    Parameters
    ----------
    weights
        Each row's weight.
    core
        The rows of the sample that may be small, such as the target. Their degrees of freedom
        come from the design; those of the other rows from how few of them dominate.
    clusters, strata
        Codes from zero. Clusters must already nest within strata.
    """

    def __init__(
        self,
        weights: FloatArray,
        core: BoolArray,
        clusters: IntArray | None = None,
        strata: IntArray | None = None,
    ) -> None:
        self.weights, self.clusters = weights, clusters
        self._core_rows = np.flatnonzero(core)
        self._core_weights = weights[core]
        core_mass = self._by_unit(weights * core)
        self._core_units = np.flatnonzero(core_mass)
        self._n_other = len(core_mass) - len(self._core_units)
        self._strata = strata if strata is not None and strata.any() else None
        if self._strata is not None and clusters is not None:
            self._strata = self._strata[np.unique(clusters, return_index=True)[1]]

    def count_units(self, rows: BoolArray) -> int:
        return int(rows.sum()) if self.clusters is None else len(np.unique(self.clusters[rows]))

    def _by_unit(self, values: FloatArray) -> FloatArray:
        if self.clusters is None:
            return values
        return np.bincount(self.clusters, values).astype(float, copy=False)

    def _core_size(self, influence: FloatArray) -> tuple[float, float]:
        """The effective number of core units that move the estimate, and their df."""
        size = np.abs(influence[self._core_rows])
        matters = size > 1e-9 * size.max(initial=0)
        mass = self._core_weights * matters if matters.any() else self._core_weights
        if self.clusters is not None:
            mass = np.bincount(self.clusters[self._core_rows], mass)[self._core_units].astype(float)
        strata = 1
        if self._strata is not None:
            strata = len(np.unique(self._strata[self._core_units][mass > 0]))
        effective = float(mass.sum() ** 2 / (mass @ mass))
        return effective, design_df(effective, int(np.count_nonzero(mass)), strata)

    def _totals(self, influence: FloatArray, core_df: float) -> tuple[FloatArray, FloatArray]:
        """Each unit's centred influence, and the factor of its square."""
        totals = self._by_unit(influence)
        if self._strata is None:
            factors = np.full(len(totals), centring_factor(self._n_other))
            factors[self._core_units] = centring_factor(core_df + 1)
            return totals, factors
        counts = np.bincount(self._strata)[self._strata].astype(float)
        means = np.bincount(self._strata, totals)[self._strata] / counts
        return totals - means * (counts > 1), centring_factor(counts)

    def covariance(self, estimates: Sequence[Estimate]) -> FloatArray:
        """The covariance of the estimates' sampling errors."""
        scaled = np.stack([self.scaled_totals(estimate.influence) for estimate in estimates])
        return scaled @ scaled.T

    def scaled_totals(self, influence: FloatArray) -> FloatArray:
        """A number for each unit, whose squares add up to the variance."""
        totals, factors = self._totals(influence, self._core_size(influence)[1])
        return totals * np.sqrt(factors)

    def uncertainty(self, estimate: Estimate) -> Uncertainty:
        units, core_df = self._core_size(estimate.influence)
        totals, factors = self._totals(estimate.influence, core_df)
        squares = totals * totals
        third = float(squares @ totals)
        squares *= factors
        variance = float(squares.sum())
        squares[self._core_units] = 0
        if self._strata is not None:
            # A unit with no influence of its own only completes a stratum of the core.
            squares *= self._by_unit(estimate.influence) != 0
        core_variance = variance - squares.sum()
        # Satterthwaite's rule; for normal units, the fourth powers sum to 3 variance^2 / units.
        spread = core_variance**2 / core_df + max(
            squares @ squares / 3, squares.sum() ** 2 / max(self._n_other - 1, 1)
        )
        # Events come in clusters too, so a jump grows by the design effect.
        inflation = 1.0
        if self.clusters is not None:
            independent = float(estimate.influence @ estimate.influence)
            inflation = max(
                variance / independent if independent else len(self._core_rows) / units, 1
            )
        found = score_uncertainty(
            estimate.value,
            variance,
            variance**2 / spread if spread > 0 else core_df,
            third_moment=third + estimate.extra_third,
            bounds=estimate.bounds,
            jumps=(estimate.jumps[0] * inflation, estimate.jumps[1] * inflation),
        )
        allowed = found.widened(float(np.dot(estimate.allowance, estimate.allowance)))
        return allowed.doubting(estimate.misfit)
