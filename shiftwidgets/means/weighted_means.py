"""The methods that weight the source's rows."""

from dataclasses import replace

import numpy as np

from ..data.errors import InputError
from ..inference.estimate import Estimate
from ..inference.variance import Sampling
from .comparison import Comparison
from .group_estimate import GroupEstimate
from .target import TargetGroup
from .target_result import Finding
from .weighting.propensity import Pair, fit_logistic
from .weighting.weights import Weighting, inverse_odds

_CERTAIN_LINK, _FEW = 8.0, 0.01


class NotApplicable(InputError):
    """A method cannot be used on this target, though others can."""


def naive(comparison: Comparison) -> Finding:
    sample = comparison.fits.sample

    def estimate(group: TargetGroup) -> GroupEstimate:
        weights = sample.weights * group.among(sample.columns)
        if empty := comparison.lacking(group, weights, needs_target=False):
            return empty
        value = float(np.average(sample.y, weights=weights))
        mean = Estimate(value, weights * (sample.y - value) / weights.sum())
        sampling = Sampling(weights, weights > 0, sample.clusters, sample.strata)
        return comparison.estimate(group, mean, weights, sampling=sampling)

    return Finding([estimate(group) for group in comparison.target.groups])


def _weighted_mean(comparison: Comparison, group: TargetGroup, by: Weighting) -> GroupEstimate:
    """Where weights stand in for the inverse odds, the two means' difference counts as bias."""
    sample = comparison.fits.sample
    members = group.among(sample.columns)
    if empty := comparison.lacking(group, by.weights * members):
        return empty
    mean = by.mean(sample.y, members)
    odds = by.propensity.odds * members
    bias = mean.value - float(np.average(sample.y, weights=odds))
    mean = replace(mean, misfit=comparison.misfit(group, odds, sample.y, comparison.propensity))
    return comparison.estimate(group, mean, by.weights * members, bias=bias, unmatched=by.unmatched)


def weighted(comparison: Comparison, by: Weighting) -> Finding:
    estimates = [_weighted_mean(comparison, group, by) for group in comparison.target.groups]
    return Finding(estimates, by.weights, by.remark)


def by_subgroup(comparison: Comparison) -> Finding:
    """Inverse odds from a propensity model of each group alone."""
    pair = comparison.pair

    def estimate(group: TargetGroup) -> GroupEstimate:
        members, propensity = group.among(comparison.fits.sample.columns), comparison.propensity
        if empty := comparison.lacking(group, members):
            return empty
        if group.at:
            weights = pair.source_weights * members, pair.target_weights * group.members
            propensity = comparison.fit_propensity(Pair(pair.source, pair.target, *weights))
        return _weighted_mean(comparison, group, inverse_odds(propensity))

    return Finding([estimate(group) for group in comparison.target.groups])


def chen_li_wu(comparison: Comparison) -> Finding:
    """The target's mean prediction, plus the source's mean residual under the weights 1 / pi.

    A model's own residuals may be near zero. So the noise is judged from out-of-sample ones, and
    the difference between the two weighted mean residuals is counted as bias.
    """
    fits, target, pair = comparison.fits, comparison.target, comparison.pair
    sample, population = fits.sample, target.survey.weights
    rows = sample.weights / sample.weights.mean()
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
    by = inverse_odds(chances)
    imputed = fits.initial.predict(target.columns, np.arange(len(population)))

    def estimate(group: TargetGroup) -> GroupEstimate:
        members = group.among(sample.columns)
        weights, shares = by.weights * members, population * group.members
        if empty := comparison.lacking(group, weights):
            return empty
        value = float(np.average(imputed, weights=shares))
        on_target = shares * (imputed - value) / shares.sum()
        honest = by.mean(sample.y - fits.initial.on_sample, members)
        bias = float(np.average(sample.y - fits.in_sample, weights=weights)) - honest.value
        mean = Estimate(value, np.append(np.zeros(len(rows)), on_target)) + honest + bias
        misfit = comparison.misfit(group, weights, sample.y - fits.initial.on_sample, chances)
        return comparison.estimate(group, replace(mean, misfit=misfit), weights, bias=bias)

    return Finding([estimate(group) for group in target.groups], by.weights)
