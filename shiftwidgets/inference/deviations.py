"""Each site's mean residual, with the variance that sampling alone would give it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from ..data.arrays import FloatArray, IntArray

_POOLED_DF = 12


@dataclass(frozen=True, eq=False)
class Deviations:
    """For each site with any weight. `shares` sum to one.

    One row's variance is `row_variance`, of which its cluster shares `cluster_variance`.
    """

    sites: IntArray
    means: FloatArray
    variances: FloatArray
    shares: FloatArray
    row_variance: float
    cluster_variance: float
    kurtosis: float = 3.0

    @property
    def cochran(self) -> float:
        """Cochran's statistic; if the sites agree it is chi-squared, with one fewer df."""
        precision = 1 / self.variances
        return float(precision @ (self.means - np.average(self.means, weights=precision)) ** 2)


def p_of_agreement(sets: Sequence[Deviations]) -> float:
    """Of Cochran's statistic, summed over independent sets of sites; NaN with one site in each."""
    df = sum(len(each.sites) - 1 for each in sets)
    return float(chdtrc(df, sum(each.cochran for each in sets))) if df else math.nan


def deviations(
    values: FloatArray,
    weights: FloatArray,
    sites: IntArray,
    clusters: IntArray | None = None,
    like: Deviations | None = None,
) -> Deviations:
    """The weighted means of `values` by site.

    A small site with no events shows no variance. So each takes the larger of its own, and that of
    the pooled residuals under its weights and clusters. A site that may be unlike those of `like`
    goes below theirs as far as its own variance is well measured: with 2 n / (kurtosis - 1)
    degrees of freedom, against a fixed number for theirs.
    """
    mass = np.bincount(sites, weights)
    present = np.flatnonzero(mass)
    site = (np.cumsum(mass > 0) - 1).clip(0)[sites]
    mass, share = mass[present], weights / np.where(mass > 0, mass, 1)[sites]
    means = np.bincount(site, share * values).astype(float)
    residuals = values - means[site]
    totals, by_row = share * residuals, np.bincount(site, share * share)
    by_unit, unit_site = by_row, site
    row_variance = float(
        mass @ np.bincount(site, totals * residuals) / max(float(mass @ (1 - by_row)), 1e-300)
    )
    if clusters is not None:
        _, first, unit = np.unique(
            clusters * len(mass) + site, return_index=True, return_inverse=True
        )
        totals, unit_site = np.bincount(unit, totals), site[first]
        by_unit = np.bincount(unit_site, np.bincount(unit, share) ** 2)
    has_own = by_unit < 0.9
    own = np.bincount(unit_site, totals * totals) * has_own / (1 - by_unit).clip(0.1)
    df, shared = (1 / by_unit - 1) * has_own, by_unit - by_row
    cluster_variance = 0.0
    if df @ shared > 1e-9:
        cluster_variance = max(float(df @ (own - row_variance * by_row) / (df @ shared)), 0.0)
    if like is not None:
        row_variance, cluster_variance = like.row_variance, like.cluster_variance
    floor = row_variance * by_row + cluster_variance * shared
    if like is not None:
        floor += (own - floor) * df / (df + _POOLED_DF * max(like.kurtosis - 1, 1) / 2)
    squares = residuals * residuals / (row_variance or 1.0)
    kurtosis, shares = float(weights @ (squares * squares) / mass.sum()), mass / mass.sum()
    variances = np.maximum(own, floor)
    return Deviations(present, means, variances, shares, row_variance, cluster_variance, kurtosis)
