"""The methods that weight the source's rows."""

from dataclasses import replace
from functools import partial

import numpy as np

from ..data.errors import NotApplicable
from ..inference.estimate import Estimate
from .comparison import Comparison
from .estimand import MeanEstimand
from .group_estimate import GroupEstimate
from .noise import RowNoise
from .table_comparison import TableComparison
from .target import TargetGroup
from .target_result import Finding
from .weighting.calibration import Calibration
from .weighting.propensity import Pair, fit_logistic
from .weighting.weights import Weighting, inverse_odds

_CERTAIN_LINK, _FEW = 8.0, 0.01


def naive(comparison: Comparison, estimand: MeanEstimand) -> Finding:
    def estimate(group: TargetGroup) -> GroupEstimate:
        weights = comparison.within(group, comparison.rows.weights)
        if empty := comparison.lacking(group, weights, needs_target=False):
            return empty
        values, linear = estimand.linearised(weights)
        value = float(np.average(values, weights=weights))
        mean = Estimate(value, weights * (values - value) / weights.sum())
        return estimand.of_weighted_mean(comparison, group, mean, weights, linear)

    return Finding([estimate(group) for group in comparison.groups])


def calibrated(comparison: Comparison, estimand: MeanEstimand, by: Calibration) -> Finding:
    everyone = comparison.groups[0]

    def size(group: TargetGroup) -> tuple[float, RowNoise | None]:
        """The weights' share of the group, times the whole target."""
        count, noise = comparison.size(everyone)
        if not group.at:
            return count, noise
        share = by.mean(1.0 * comparison.members(group), comparison.members(everyone))
        sampling = comparison.sampling(group, comparison.within(group, by.weights), share)
        own = RowNoise(*sampling.scaled_parts(share.influence, len(by.weights))) * count
        return count * share.value, own if noise is None else own + noise * share.value

    def estimate(group: TargetGroup) -> GroupEstimate:
        weights = comparison.within(group, by.weights)
        if empty := comparison.lacking(group, weights):
            return empty
        values, linear = estimand.linearised(weights)
        mean = by.mean(values, comparison.members(group))
        mean = replace(mean, misfit=comparison.misfit(group, weights, values, by.weights))
        return estimand.of_weighted_mean(
            comparison, group, mean, weights, linear, size=partial(size, group)
        )

    return Finding([estimate(group) for group in comparison.groups], by.weights)


def _weighted_mean(
    comparison: TableComparison, estimand: MeanEstimand, group: TargetGroup, by: Weighting
) -> GroupEstimate:
    """Where weights stand in for the inverse odds, the two means' difference counts as bias."""
    members = comparison.members(group)
    weights, odds = (comparison.within(group, w) for w in (by.weights, by.propensity.odds))
    if empty := comparison.lacking(group, weights):
        return empty
    values, linear = estimand.linearised(weights)
    mean = by.mean(values, members)
    bias = mean.value - float(np.average(values, weights=odds))
    mean = replace(mean, misfit=comparison.misfit(group, odds, values, comparison.propensity.odds))
    return estimand.of_weighted_mean(
        comparison, group, mean, weights, linear, bias=bias, unmatched=by.unmatched
    )


def weighted(comparison: TableComparison, estimand: MeanEstimand, by: Weighting) -> Finding:
    estimates = [_weighted_mean(comparison, estimand, group, by) for group in comparison.groups]
    return Finding(estimates, by.weights)


def by_subgroup(comparison: TableComparison, estimand: MeanEstimand) -> Finding:
    """Inverse odds from a propensity model of each group alone."""
    pair = comparison.pair

    def estimate(group: TargetGroup) -> GroupEstimate:
        members, propensity = comparison.members(group), comparison.propensity
        if empty := comparison.lacking(group, members):
            return empty
        if group.at:
            weights = pair.source_weights * members, pair.target_weights * group.members
            propensity = comparison.fit_propensity(Pair(pair.source, pair.target, *weights))
        return _weighted_mean(comparison, estimand, group, inverse_odds(propensity))

    return Finding([estimate(group) for group in comparison.groups])


def inverse_chances(comparison: TableComparison) -> Weighting:
    """Chen, Li and Wu's weights, 1 / pi."""
    pair, population = comparison.pair, comparison.target.survey.weights
    rows = pair.source_weights / pair.source_weights.mean()
    scaled = replace(pair, source_weights=rows, target_weights=population)
    chances = fit_logistic(scaled, pseudo=True) if population.sum() > len(rows) else None
    # With no solution, the chances run off toward 1 for all of some kind of row.
    if chances is None or np.average(chances.source_link > _CERTAIN_LINK, weights=rows) > _FEW:
        raise NotApplicable(
            "chen_li_wu needs target_weights on the scale of a population that includes the "
            f"source. They sum to {population.sum():,.6g}, which is too few to hold its "
            f"{len(rows):,} rows, or some kinds of them. "
            "Give population weights, or use doubly_robust."
        )
    return inverse_odds(chances)


def chen_li_wu(comparison: TableComparison, estimand: MeanEstimand, by: Weighting) -> Finding:
    """The target's mean prediction, plus the source's mean residual under the weights 1 / pi.

    A model's own residuals may be near zero. So the noise is judged from out-of-sample ones, and
    the difference between the two weighted mean residuals is counted as bias.
    """
    fits, target, y = estimand.fits, comparison.target, estimand.y
    population, residuals = target.survey.weights, y - fits.initial.on_sample
    imputed = fits.initial.predict(target.columns, np.arange(len(population)))

    def estimate(group: TargetGroup) -> GroupEstimate:
        members = comparison.members(group)
        weights, shares = comparison.within(group, by.weights), population * group.members
        if empty := comparison.lacking(group, weights):
            return empty
        value = float(np.average(imputed, weights=shares))
        on_target = shares * (imputed - value) / shares.sum()
        honest = by.mean(residuals, members)
        bias = float(np.average(y - fits.in_sample, weights=weights)) - honest.value
        mean = Estimate(value, np.append(np.zeros(len(y)), on_target)) + honest + bias
        mean = replace(
            mean, misfit=comparison.misfit(group, weights, residuals, by.propensity.odds)
        )
        return estimand.of_weighted_mean(comparison, group, mean, weights, bias=bias)

    return Finding([estimate(group) for group in target.groups], by.weights)
