"""A mean and the variance of `variance.py`, from sums that add up across partitions of a table."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..data.arrays import BoolArray, FloatArray, chunks
from ..data.replicates import Replicates, replicate_errors
from ..data.survey import Survey, sampled_share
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
class ReplicateSums:
    """How far each replicate moves a group's sums of w and of w v."""

    w: FloatArray
    wv: FloatArray
    given: Replicates
    df: float

    def __add__(self, other: ReplicateSums) -> ReplicateSums:
        df = max(self.df, other.df)
        return ReplicateSums(self.w + other.w, self.wv + other.wv, self.given, df)


@dataclass(frozen=True, eq=False)
class MeanSums:
    """One group's moments. Under a design, `by_unit` holds them by stratum and cluster too.

    `fpc` holds each stratum's. With an `origin`, the errors are not those of the mean, but of the
    total of v - origin, as a share of the group's weight.
    """

    total: Moments
    by_unit: pd.DataFrame | None
    clustered: bool
    fpc: Mapping[str, float] = field(default_factory=dict)
    replicated: ReplicateSums | None = None
    origin: float | None = None

    def __add__(self, other: MeanSums) -> MeanSums:
        by_unit = None if self.by_unit is None else self.by_unit.add(other.by_unit, fill_value=0)
        ours, theirs = self.replicated, other.replicated
        return MeanSums(
            Moments(*np.add(self.total, other.total)),
            by_unit,
            self.clustered,
            {**self.fpc, **other.fpc},
            ours + theirs if ours and theirs else None,
        )

    @property
    def mean(self) -> float:
        return float(self.total.wv / self.total.w)

    @property
    def _centre(self) -> float:
        return self.mean if self.origin is None else self.origin

    @property
    def effective_rows(self) -> float:
        return float(self.total.w**2 / self.total.ww)

    @property
    def n_units(self) -> int:
        is_clustered = self.clustered and self.by_unit is not None
        return len(self.by_unit) if is_clustered else int(self.total.units)  # type: ignore[arg-type]

    @property
    def is_census(self) -> bool:
        return set(self.fpc.values()) == {1.0}

    def error(self, everyone: MeanSums) -> tuple[float, float, float]:
        """The variance, third moment and degrees of freedom of the mean."""
        sums, sizes, unsampled = self._by_stratum(everyone)
        squares, cubes = sums.about(self._centre)
        centre = (sums.wv - self._centre * sums.w) / sizes * (sizes > 1)
        cubes += 2 * sizes * centre**3 - 3 * centre * squares
        third = float(np.sum(cubes * unsampled**2) / self.total.w**3)
        effective = self.total.w**2 / sums.ww.sum()
        df = design_df(effective, sums.units.sum(), int(np.count_nonzero(sums.units)))
        if self.replicated:
            return self.covariance(self, everyone, True), third, min(df, self.replicated.df)
        factors = centring_factor(sizes if len(sizes) > 1 else df + 1) * unsampled
        variance = max(((squares - sizes * centre**2) * factors).sum(), 0)
        return variance / self.total.w**2, third, df

    def covariance(self, other: MeanSums, everyone: MeanSums, is_within: bool) -> float:
        """With another group's mean: through clusters, or rows if this one `is_within` it."""
        if self.replicated:
            return float(self._replicate_errors() @ other._replicate_errors())
        if self.clustered:
            return float(self._cluster_totals(everyone) @ other._cluster_totals(everyone))
        (ours, sizes, unsampled), theirs = (
            self._by_stratum(everyone),
            other._by_stratum(everyone)[0],
        )
        apart = self._centre - other._centre
        products = ours.about(self._centre)[0] + apart * (ours.wwv - self._centre * ours.ww)
        centring = (ours.wv - self._centre * ours.w) * (theirs.wv - other._centre * theirs.w)
        by_stratum = (is_within * products - centring / sizes * (sizes > 1)) * unsampled
        return float(by_stratum.sum() / (self.total.w * other.total.w))

    def _replicate_errors(self) -> FloatArray:
        sums, weight = self.replicated, self.total.w
        assert sums is not None
        growth = sums.w / weight * (self.origin is None)
        return replicate_errors(sums.given, (sums.wv - self._centre * sums.w) / weight, growth)

    def _cluster_totals(self, everyone: MeanSums) -> FloatArray:
        assert self.by_unit is not None
        assert everyone.by_unit is not None
        units = self.by_unit.reindex(everyone.by_unit.index, fill_value=0)
        totals = (units["wv"] - self._centre * units["w"]) / self.total.w
        strata = totals.groupby(level=0, observed=True)
        sizes = strata.transform("size").to_numpy()
        factors = centring_factor(sizes) * everyone._unsampled(
            units.index.get_level_values(0), sizes
        )
        return (totals - strata.transform("mean") * (sizes > 1)).to_numpy() * np.sqrt(factors)

    def _unsampled(self, strata: Iterable[str], sizes: Any) -> Any:
        if not self.fpc:
            return 1.0
        return 1 - sampled_share(np.array([self.fpc[name] for name in strata]), sizes)

    def unsampled(self, everyone: MeanSums) -> float:
        """The share of the group's population that its rows leave out."""
        if not everyone.fpc:
            return 1.0
        sums, _, unsampled = self._by_stratum(everyone)
        return float(sums.w @ unsampled / self.total.w)

    def _by_stratum(self, everyone: MeanSums) -> tuple[Moments, Any, Any]:
        """Each stratum's moments, its units in the whole sample, and its share not sampled."""
        if self.by_unit is None or everyone.by_unit is None:
            sizes = np.array([everyone.total.units])
            return Moments(*np.array(self.total)[:, None]), sizes, everyone._unsampled([""], sizes)
        # Units outside the group stay in the design, with totals of zero.
        index = everyone.by_unit.index
        units = Moments(*self.by_unit.reindex(index, fill_value=0).to_numpy().T)
        sampled = None if self.clustered else everyone.by_unit["units"]
        if self.clustered:
            means = np.divide(units.wv, units.w, out=np.zeros(len(index)), where=units.w > 0)
            units = Moments(*Moments.by_row(units.w, means))
        strata, names = pd.factorize(index.get_level_values(0))
        by_stratum = Moments(*(np.bincount(strata, sums) for sums in units))
        sizes = np.bincount(strata, sampled)
        return by_stratum, sizes, everyone._unsampled(names, sizes)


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
    is_clustered, fpc = survey.cluster_labels is not None, _fpc_by_stratum(survey)
    return [
        MeanSums(Moments(*total), table, is_clustered, fpc, _replicate_sums(survey, values, group))
        for total, table, group in zip(totals, tables, groups, strict=True)
    ]


def _fpc_by_stratum(survey: Survey) -> dict[str, float]:
    if survey.fpc is None:
        return {}
    if (strata := survey.strata_labels) is None:
        return {"": float(survey.fpc[0])}
    first = np.unique(strata.codes, return_index=True)[1]
    return dict(zip(strata.keys, survey.fpc[first].tolist(), strict=True))


def _replicate_sums(survey: Survey, values: FloatArray, group: BoolArray) -> ReplicateSums | None:
    if (each := survey.replication) is None:
        return None
    rows = slice(None) if group.all() else group
    changes, weights = each.changes[:, rows], survey.weights[rows]
    return ReplicateSums(changes @ weights, changes @ (weights * values[rows]), each.given, each.df)
