"""How the rows were drawn, and so how their influence values add up to a variance."""

from collections.abc import Sequence

import numpy as np

from ..data.arrays import BoolArray, FloatArray, IntArray
from .estimate import Estimate
from .intervals import Uncertainty, score_uncertainty


def nest(inner: IntArray, outer: IntArray | None) -> IntArray:
    """Cluster numbers that are distinct across strata, where ids restart in each stratum."""
    pairs = inner if outer is None else outer.astype(np.int64) * (inner.max() + 1) + inner
    return np.unique(pairs, return_inverse=True)[1]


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
        self.clusters = clusters
        self._core_rows = np.flatnonzero(core)
        self._core_weights = weights[core]
        core_mass = self._by_unit(weights * core)
        self._core_units = np.flatnonzero(core_mass)
        self._n_other = len(core_mass) - len(self._core_units)
        self._strata = strata
        if strata is not None and clusters is not None:
            self._strata = np.zeros(len(core_mass), dtype=int)
            self._strata[clusters] = strata

    def _by_unit(self, values: FloatArray) -> FloatArray:
        if self.clusters is None:
            return values
        return np.bincount(self.clusters, values).astype(float, copy=False)

    def _core_mass(self, influence: FloatArray) -> FloatArray:
        """The weight that each core unit has among the rows that move the estimate."""
        size = np.abs(influence[self._core_rows])
        matters = size > 1e-9 * size.max(initial=0)
        mass = self._core_weights * matters if matters.any() else self._core_weights
        if self.clusters is None:
            return mass
        return np.bincount(self.clusters[self._core_rows], mass)[self._core_units].astype(float)

    def _totals(self, influence: FloatArray, mass: FloatArray) -> FloatArray:
        """Each unit's influence, enlarged for the degrees of freedom that centring has used."""
        totals = self._by_unit(influence)
        if self._strata is not None:
            counts = np.bincount(self._strata)[self._strata]
            centred = totals - np.bincount(self._strata, totals)[self._strata] / counts
            # A stratum with one unit is compared with the overall mean, which is conservative.
            return np.where(counts > 1, centred * np.sqrt(counts / (counts - 1).clip(1)), totals)
        core = totals[self._core_units] / np.sqrt(1 - (mass / mass.sum()).clip(max=0.9))
        totals = totals * np.sqrt(self._n_other / (self._n_other - 1) if self._n_other > 1 else 1)
        totals[self._core_units] = core
        return totals

    def covariance(self, estimates: Sequence[Estimate]) -> FloatArray:
        totals = np.stack(
            [self._totals(each.influence, self._core_mass(each.influence)) for each in estimates]
        )
        return totals @ totals.T + np.diag([each.unseen**2 for each in estimates])

    def uncertainty(self, estimate: Estimate) -> Uncertainty:
        mass = self._core_mass(estimate.influence)
        totals = self._totals(estimate.influence, mass)
        squares = totals * totals
        variance, third = float(squares.sum()), float(squares @ totals)
        core_variance = squares[self._core_units].sum()
        squares[self._core_units] = 0
        units = float(mass.sum() ** 2 / (mass @ mass))
        core_df = units - 1
        if self._strata is not None:
            strata = len(np.unique(self._strata[self._core_units][mass > 0]))
            core_df = min(core_df, int(np.count_nonzero(mass)) - strata or core_df)
        core_df = max(core_df, 1.0)
        # Satterthwaite's rule; for normal units, the fourth powers sum to 3 variance^2 / units.
        spread = core_variance**2 / core_df + max(
            squares @ squares / 3, squares.sum() ** 2 / max(self._n_other - 1, 1)
        )
        inflation = 1.0
        if self.clusters is not None:
            independent = float(estimate.influence @ estimate.influence)
            inflation = max(
                variance / independent if independent else len(self._core_rows) / units, 1
            )
        return score_uncertainty(
            estimate.value,
            variance + estimate.unseen**2,
            variance**2 / spread if spread > 0 else core_df,
            third_moment=third + estimate.unseen_third,
            bounds=estimate.bounds,
            jumps=(estimate.jumps[0] * inflation, estimate.jumps[1] * inflation),
        )
