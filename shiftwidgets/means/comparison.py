"""The methods that see a source and one target side by side."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..data.arrays import FloatArray, IntArray
from ..data.columns import kish_scaled
from ..data.errors import InputError
from ..inference.estimate import Estimate
from ..inference.sampling import Sampling, nest
from ..learning.support import Uncovered
from .group_estimate import GroupEstimate, line
from .outcome.sums import TargetSums
from .source_fits import SourceFits
from .target import Target, TargetGroup
from .weighting.linear_design import LinearDesign
from .weighting.propensity import SCORE_FLOOR, Pair, Propensity, fit_logistic, fit_with_learner
from .weighting.weights import Weighting, inverse_odds, kernel_weighted, subclassified, trimmed

_DEFAULT_TRIM, _DEFAULT_CLASSES = 0.99, 5
_MIN_GROUP_ROWS = 2
_UNMATCHED_WORTH_A_WORD = 0.1


@dataclass(frozen=True, eq=False)
class Comparison:
    """Shares one propensity fit among the weighting methods."""

    fits: SourceFits
    target: Target
    counted: TargetSums
    level: float
    options: Mapping[str, Any]

    @cached_property
    def pair(self) -> Pair:
        design = LinearDesign(self.fits.basis, self.target.columns)
        weights = self.fits.sample.weights, kish_scaled(self.target.weights)
        return Pair(self.fits.design, design, *weights)

    @cached_property
    def propensity(self) -> Propensity:
        return self._fit_propensity(self.pair)

    def _fit_propensity(self, pair: Pair) -> Propensity:
        learner, fits = self.options["propensity_learner"], self.fits
        if learner is None:
            return fit_logistic(pair)
        return fit_with_learner(learner, pair, fits.sample, self.target.columns, fits.seed)

    @cached_property
    def ipsw(self) -> Weighting:
        weighting = inverse_odds(self.propensity)
        hopeless = self.propensity.target_link < np.log(2 * SCORE_FLOOR)
        return replace(weighting, unmatched=hopeless)

    def weighting(self, method: str) -> Weighting:
        if method == "ipsw_trimmed":
            weighting = trimmed(self.propensity, self.options["trim"] or _DEFAULT_TRIM)
            return replace(weighting, unmatched=self.ipsw.unmatched)
        if method == "subclassification":
            weighting = subclassified(self.propensity, self.options["classes"] or _DEFAULT_CLASSES)
            return replace(weighting, unmatched=self.ipsw.unmatched)
        if method == "kernel":
            return kernel_weighted(self.propensity, self.options["bandwidth"])
        if method == "chen_li_wu":
            return inverse_odds(fit_logistic(self._population_pair(), pseudo=True))
        return self.ipsw

    def _population_pair(self) -> Pair:
        source, population = self.fits.sample.weights, self.target.weights
        if population.sum() <= len(source):
            raise InputError(
                "chen_li_wu needs target_weights on the scale of the population: they sum to "
                f"{population.sum():,.6g}, which must exceed the source's {len(source):,} rows."
            )
        return replace(self.pair, source_weights=source / source.mean(), target_weights=population)

    def naive(self, group: TargetGroup) -> GroupEstimate:
        sample = self.fits.sample
        weights = sample.weights * group.among(sample.columns)
        if empty := self.lacks_rows(group, weights, needs_target=False):
            return empty
        mean = weights @ sample.y / weights.sum()
        influence = weights * (sample.y - mean) / weights.sum()
        sampling = Sampling(weights, weights > 0, sample.clusters, sample.strata)
        return self.line(group, mean, influence, weights, sampling=sampling)

    def weighted(
        self, group: TargetGroup, weighting: Weighting, approximates: bool = False
    ) -> GroupEstimate:
        """`approximates` marks weights that stand in for the inverse odds, and so have a bias."""
        sample = self.fits.sample
        members = group.among(sample.columns)
        if empty := self.lacks_rows(group, weighting.weights * members):
            return empty
        mean, *influence = weighting.mean(sample.y, members)
        bias = 0.0
        if approximates:
            bias = mean - float(np.average(sample.y, weights=self.ipsw.weights * members))
        weights = weighting.weights * members
        return self.line(group, mean, np.concatenate(influence), weights, bias, weighting.unmatched)

    def own_model(self, group: TargetGroup) -> GroupEstimate:
        """Inverse odds from a propensity model of the group alone."""
        members, pair = group.among(self.fits.sample.columns), self.pair
        if empty := self.lacks_rows(group, members):
            return empty
        if group.at is None:
            return self.weighted(group, self.ipsw)
        own = replace(
            pair,
            source_weights=pair.source_weights * members,
            target_weights=pair.target_weights * group.members,
        )
        return self.weighted(group, inverse_odds(self._fit_propensity(own)))

    @cached_property
    def _predictions(self) -> tuple[FloatArray, FloatArray]:
        predict = self.fits.start.predict
        return self.fits.in_sample, predict(
            self.target.columns, np.arange(len(self.target.weights))
        )

    def chen_li_wu(self, group: TargetGroup, weighting: Weighting) -> GroupEstimate:
        sample = self.fits.sample
        members = group.among(sample.columns)
        weights = weighting.weights * members
        if empty := self.lacks_rows(group, weights):
            return empty
        fitted, imputed = self._predictions
        # A model's own residuals may be near zero, so the noise is judged from honest ones.
        residual = sample.y - self.fits.start.on_sample
        honest, on_source, on_target = weighting.mean(residual, members)
        correction = np.average(sample.y - fitted, weights=weights)
        shares = self._shares(group)
        on_source += residual * self.leverage(group, weights / weights.sum())
        on_target += shares * (imputed - shares @ imputed)
        influence = np.concatenate([on_source, on_target])
        return self.line(
            group, float(shares @ imputed + correction), influence, weights, correction - honest
        )

    def _shares(self, group: TargetGroup) -> FloatArray:
        weights = self.pair.target_weights * group.members
        return weights / weights.sum()

    def leverage(self, group: TargetGroup, weights: FloatArray) -> FloatArray:
        """Each source residual's pull, through the outcome model, on a doubly robust mean.

        It vanishes where `weights` balance the group, which those from a small target do not.
        """
        pair = self.pair
        imbalance = pair.target.sum(self._shares(group)) - pair.source.sum(weights)
        return pair.source_weights * pair.source.times(self.fits.bread @ imbalance)

    def lacks_rows(
        self, group: TargetGroup, weights: np.ndarray, needs_target: bool = True
    ) -> GroupEstimate | None:
        count = int(np.count_nonzero(weights))
        if count < _MIN_GROUP_ROWS:
            return GroupEstimate(group.label, None, count, f"not covered: {count} source rows")
        if needs_target and (lack := self.counted.lack(self.counted.cells[group.key])):
            return GroupEstimate(group.label, None, count, lack)
        clusters = self.fits.sample.clusters
        if clusters is not None and np.ptp(clusters[weights > 0]) == 0:
            return GroupEstimate(group.label, None, count, "not covered: one source cluster")
        return None

    def gap(self, group: TargetGroup) -> Uncovered:
        cell, fields = self.counted.cells[group.key], self.fits.source.description.fields
        return self.fits.support.gap(cell.support / cell.weight, cell.effective_rows, fields)

    def line(
        self,
        group: TargetGroup,
        mean: float,
        influence: FloatArray,
        weights: FloatArray,
        bias: float = 0.0,
        unmatched: np.ndarray | None = None,
        sampling: Sampling | None = None,
    ) -> GroupEstimate:
        source, gap = self.fits.source.description, self.gap(group)
        if unmatched is not None:
            share = float(np.average(unmatched, weights=self.target.weights * group.members))
            if share > gap.share:
                text = f"not covered: no source row resembles {share:.0%} of the rows"
                gap = Uncovered(share, text if share >= _UNMATCHED_WORTH_A_WORD else gap.text)
        effective_n = float(weights.sum() ** 2 / (weights @ weights))
        estimate = Estimate(float(mean), influence, source.bounds, source.jumps(effective_n))
        uncertainty = (sampling or self._sampling(group)).uncertainty(estimate)
        return line(
            group.label,
            uncertainty,
            effective_n,
            gap=gap,
            source=source,
            level=self.level,
            bias=bias,
        )

    def _sampling(self, group: TargetGroup) -> Sampling:
        """Source rows, then target rows, as two independent samples."""
        weights = np.concatenate([self.pair.source_weights, self.pair.target_weights])
        core = np.concatenate([np.zeros(len(self.fits.sample.y), dtype=bool), group.members])
        return Sampling(weights, core, *self.design_codes)

    @cached_property
    def design_codes(self) -> tuple[IntArray | None, IntArray | None]:
        sample, target = self.fits.sample, self.target
        sizes = len(sample.y), len(target.weights)
        strata = None if target.strata is None else target.strata.codes
        clusters = None if target.clusters is None else nest(target.clusters.codes, strata)
        return (
            _stacked(sample.clusters, clusters, [np.arange(size) for size in sizes]),
            _stacked(sample.strata, strata, [np.zeros(size, dtype=int) for size in sizes]),
        )


def _stacked(
    first: IntArray | None, second: IntArray | None, defaults: list[IntArray]
) -> IntArray | None:
    if first is None and second is None:
        return None
    first = defaults[0] if first is None else first
    return np.concatenate([first, first.max() + 1 + (defaults[1] if second is None else second)])
