"""A mean and the variance of `variance.py`, from sums that add up across partitions of a table."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..data.arrays import BoolArray, FloatArray, chunks
from ..data.survey import Survey
from .variance import centring_factor, design_df


class Moments(NamedTuple):
    """Sums of powers of a weight w and a value v: `wwv` is the sum of w^2 v."""

    units: Any
    w: Any
    wv: Any
    ww: Any
    wwv: Any
    wwvv: Any
    www: Any
    wwwv: Any
    wwwvv: Any
    wwwvvv: Any

    @staticmethod
    def by_row(w: FloatArray, v: FloatArray) -> FloatArray:
        wv, ww = w * v, w * w
        wwvv = wv * wv
        cubes = ww * w, ww * wv, w * wwvv, wwvv * wv
        return np.array([w > 0, w, wv, ww, w * wv, wwvv, *cubes])

    def about(self, mean: float) -> tuple[Any, Any]:
        """The sums of squares and of cubes of w (v - mean)."""
        squares = self.wwvv - 2 * mean * self.wwv + mean**2 * self.ww
        cubes = self.wwwvvv - 3 * mean * self.wwwvv + 3 * mean**2 * self.wwwv - mean**3 * self.www
        # Equal values leave only rounding error, which would pass for skewness.
        varies = squares > 1e-12 * self.wwvv
        return squares * varies, cubes * varies


@dataclass(frozen=True, eq=False)
class MeanSums:
    """One group's moments. Under a design, `by_unit` holds them by stratum and cluster too."""

    total: Moments
    by_unit: pd.DataFrame | None
    clustered: bool

    def __add__(self, other: MeanSums) -> MeanSums:
        by_unit = None if self.by_unit is None else self.by_unit.add(other.by_unit, fill_value=0)
        return MeanSums(Moments(*np.add(self.total, other.total)), by_unit, self.clustered)

    @property
    def mean(self) -> float:
        return float(self.total.wv / self.total.w)

    @property
    def effective_rows(self) -> float:
        return float(self.total.w**2 / self.total.ww)

    @property
    def n_units(self) -> int:
        is_clustered = self.clustered and self.by_unit is not None
        return len(self.by_unit) if is_clustered else int(self.total.units)  # type: ignore[arg-type]

    def error(self, everyone: MeanSums) -> tuple[float, float, float]:
        """The variance, third moment and degrees of freedom of the mean."""
        sums, sizes = self._by_stratum(everyone)
        squares, cubes = sums.about(self.mean)
        centre = (sums.wv - self.mean * sums.w) / sizes * (sizes > 1)
        cubes += 2 * sizes * centre**3 - 3 * centre * squares
        effective = self.total.w**2 / sums.ww.sum()
        df = design_df(effective, sums.units.sum(), int(np.count_nonzero(sums.units)))
        factors = centring_factor(sizes if len(sizes) > 1 else df + 1)
        variance = max(((squares - sizes * centre**2) * factors).sum(), 0)
        return variance / self.total.w**2, cubes.sum() / self.total.w**3, df

    def covariance(self, other: MeanSums, everyone: MeanSums, is_within: bool) -> float:
        """With another group's mean: through clusters, or rows if this one `is_within` it."""
        if not self.clustered:
            own = self.total
            products = own.about(self.mean)[0] + (self.mean - other.mean) * (
                own.wwv - self.mean * own.ww
            )
            return float(is_within * products / (own.w * other.total.w))
        ours, theirs = (each._cluster_totals(everyone) for each in (self, other))
        return float(ours @ theirs)

    def _cluster_totals(self, everyone: MeanSums) -> FloatArray:
        assert self.by_unit is not None
        assert everyone.by_unit is not None
        units = self.by_unit.reindex(everyone.by_unit.index, fill_value=0)
        totals = (units["wv"] - self.mean * units["w"]) / self.total.w
        strata = totals.groupby(level=0, observed=True)
        sizes = strata.transform("size").to_numpy()
        return (totals - strata.transform("mean") * (sizes > 1)).to_numpy() * np.sqrt(
            centring_factor(sizes)
        )

    def _by_stratum(self, everyone: MeanSums) -> tuple[Moments, Any]:
        """The moments of each stratum's units, and its number of units in the whole sample."""
        if self.by_unit is None or everyone.by_unit is None:
            return Moments(*np.array(self.total)[:, None]), np.array([everyone.total.units])
        # Units outside the group stay in the design, with totals of zero.
        index = everyone.by_unit.index
        units = Moments(*self.by_unit.reindex(index, fill_value=0).to_numpy().T)
        sampled = None if self.clustered else everyone.by_unit["units"]
        if self.clustered:
            means = np.divide(units.wv, units.w, out=np.zeros(len(index)), where=units.w > 0)
            units = Moments(*Moments.by_row(units.w, means))
        strata = pd.factorize(index.get_level_values(0))[0]
        return Moments(*(np.bincount(strata, sums) for sums in units)), np.bincount(strata, sampled)


def mean_sums(survey: Survey, values: FloatArray, groups: Sequence[BoolArray]) -> list[MeanSums]:
    """Each group's sums. Centre `values` roughly, so that their squares lose no precision."""
    weights = survey.weights
    totals = np.zeros((len(groups), len(Moments._fields)))
    for rows in chunks(len(values)):
        members = np.array([group[rows] for group in groups], dtype=float)
        totals += members @ Moments.by_row(weights[rows], values[rows]).T
    tables: list[Any] = [None] * len(groups)
    if survey.strata_labels or survey.cluster_labels:
        # Units go by their names, so that partitions can be matched.
        design = [
            pd.Categorical.from_codes(labels.codes, labels.keys)
            if labels
            else pd.Categorical.from_codes(np.zeros(len(values), dtype=int), [""])
            for labels in (survey.strata_labels, survey.cluster_labels)
        ]
        index = pd.MultiIndex.from_arrays(design)
        by_row = pd.DataFrame(Moments.by_row(weights, values).T, index, list(Moments._fields))
        tables = [by_row[group].groupby(level=[0, 1], observed=True).sum() for group in groups]
        for table in tables:
            table.index = table.index.set_levels([each.astype(str) for each in table.index.levels])
    return [
        MeanSums(Moments(*total), table, survey.cluster_labels is not None)
        for total, table in zip(totals, tables, strict=True)
    ]
