"""The variance under a survey design, from each row's influence.

Units (rows, or clusters of rows) have totals t. Within a stratum of n units they add
n / (n - 1) times the sum of (t - their mean)^2; a stratum with one unit adds t^2, which is
conservative. With no strata, the factor's n is Kish's effective number of units. Where a share f
of a stratum was sampled, its part is multiplied by 1 - f. Rows with replicate weights instead add
the squared changes of their total over the replicates. `sums.py` gives the same from sums that add
up across partitions.
"""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ..data.arrays import BoolArray, FloatArray, rows_where
from ..data.design import Design
from ..data.replicates import replicate_errors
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
    design
        By default, independent rows.
    """

    def __init__(self, weights: FloatArray, core: BoolArray, design: Design | None = None) -> None:
        self.design = design = design or Design()
        clusters, strata = design.clusters, design.strata
        self.weights, self.clusters = weights, clusters
        self._core_rows = rows_where(core)
        self._core_weights = weights[core]
        core_mass = self._by_unit(weights * core)
        self._core_units, self._n_core = (
            rows_where(core_mass != 0),
            int(np.count_nonzero(core_mass)),
        )
        self._n_other = len(core_mass) - self._n_core
        self._strata = strata if strata is not None and strata.any() else None
        self._unsampled = None if design.sampled is None else 1 - design.sampled
        if clusters is not None:
            first = np.unique(clusters, return_index=True)[1]
            self._strata = None if self._strata is None else self._strata[first]
            self._unsampled = None if self._unsampled is None else self._unsampled[first]
        self._growths = []
        for each in design.replications:
            own, in_core = weights[each.rows] * each.covers, core[each.rows]
            own = own * in_core if own @ in_core else own
            self._growths.append(each.changes @ own / (own.sum() or 1.0))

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
        if matters.all() or not matters.any():
            return self._whole_core_size
        return self._size_of(self._core_weights * matters)

    @cached_property
    def _whole_core_size(self) -> tuple[float, float]:
        return self._size_of(self._core_weights)

    def _size_of(self, mass: FloatArray) -> tuple[float, float]:
        if self.clusters is not None:
            mass = np.bincount(self.clusters[self._core_rows], mass)[self._core_units].astype(float)
        strata = 1
        if self._strata is not None:
            strata = len(np.unique(self._strata[self._core_units][mass > 0]))
        effective = float(mass.sum() ** 2 / (mass @ mass))
        return effective, design_df(effective, int(np.count_nonzero(mass)), strata)

    def _centred(self, totals: FloatArray, core_df: float) -> tuple[FloatArray, FloatArray]:
        """The units' totals, centred within any strata, and the factors of their squares."""
        if self._strata is None:
            factors = centring_factor(core_df + 1)
            if self._n_other:
                factors, own = np.full(len(totals), centring_factor(self._n_other)), factors
                factors[self._core_units] = own
        else:
            counts = np.bincount(self._strata)[self._strata].astype(float)
            means = np.bincount(self._strata, totals)[self._strata] / counts
            totals, factors = totals - means * (counts > 1), centring_factor(counts)
        return totals, factors if self._unsampled is None else factors * self._unsampled

    def _apart(
        self, influence: FloatArray, is_mean: bool = True
    ) -> tuple[FloatArray, list[FloatArray]]:
        """The influence of the rows without replicates, and each replication's errors."""
        rest, errors = influence.copy() if self._growths else influence, []
        for each, growth in zip(self.design.replications, self._growths, strict=True):
            rest[each.rows][each.covers] = 0
            moves = each.changes @ influence[each.rows]
            errors.append(replicate_errors(each.given, moves, growth * is_mean))
        return rest, errors

    def covariance(self, estimates: Sequence[Estimate]) -> FloatArray:
        """The covariance of the estimates' sampling errors."""
        scaled = np.stack([self.scaled_totals(estimate.influence) for estimate in estimates])
        return scaled @ scaled.T

    def scaled_totals(self, influence: FloatArray) -> FloatArray:
        """A number for each unit and replicate, whose squares add up to the variance."""
        return np.concatenate(self.scaled_parts(influence, len(influence)))

    def scaled_parts(self, influence: FloatArray, rows: int) -> tuple[FloatArray, FloatArray]:
        """`scaled_totals` for the first `rows`, which are a sample of their own, and the rest."""
        rest, errors = self._apart(influence)
        totals, factors = self._centred(self._by_unit(rest), self._core_size(influence)[1])
        return self._split(totals, factors, errors, rows)

    def _split(
        self, totals: FloatArray, factors: FloatArray, errors: list[FloatArray], rows: int
    ) -> tuple[FloatArray, FloatArray]:
        scaled = totals * np.sqrt(factors)
        units = rows if self.clusters is None else int(self.clusters[:rows].max()) + 1
        parts = [scaled[:units]], [scaled[units:]]
        for each, error in zip(self.design.replications, errors, strict=True):
            parts[each.start >= rows].append(error)
        return np.concatenate(parts[0]), np.concatenate(parts[1])

    def parts_of_total(self, values: FloatArray, rows: int) -> tuple[FloatArray, FloatArray]:
        """`scaled_parts` for the sum of some values of the core, which need not add up to zero."""
        rest, errors = self._apart(values, is_mean=False)
        totals = self._by_unit(rest)
        if self._strata is None:
            totals = totals.copy()
            totals[self._core_units] -= totals[self._core_units].mean()
        return self._split(*self._centred(totals, self._n_core - 1), errors, rows)

    def uncertainty(self, estimate: Estimate) -> Uncertainty:
        units, core_df = self._core_size(estimate.influence)
        influence, errors = self._apart(estimate.influence)
        totals, factors = self._centred(self._by_unit(influence), core_df)
        squares = totals * totals
        third = float(
            squares @ (totals if self._unsampled is None else totals * self._unsampled**2)
        )
        squares *= factors
        variance = float(squares.sum())
        squares[self._core_units] = 0
        if self._strata is not None:
            # A unit with no influence of its own only completes a stratum of the core.
            squares *= self._by_unit(influence) != 0
        core_variance = variance - squares.sum()
        # Satterthwaite's rule; for normal units, the fourth powers sum to 3 variance^2 / units.
        spread = core_variance**2 / core_df + max(
            squares @ squares / 3, squares.sum() ** 2 / max(self._n_other - 1, 1)
        )
        for each, error in zip(self.design.replications, errors, strict=True):
            own, part = estimate.influence[each.rows] * each.covers, float(error @ error)
            squares = own * own
            rows_df = 3 * squares.sum() ** 2 / (squares @ squares or math.inf)
            variance, third = variance + part, third + float(squares @ own)
            spread += part**2 / max(min(each.df, rows_df), 1)
        # Events come in clusters too, so a jump grows by the design effect.
        inflation = 1.0
        if self.clusters is not None or errors:
            independent = float(estimate.influence @ estimate.influence)
            inflation = max(
                variance / independent if independent else len(self._core_weights) / units, 1
            )
        inflation *= 1.0 if self._unsampled is None else float(self._unsampled.max())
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
