"""The doubly robust mean: the cross-fit engine under covariate shift, with no target outcomes."""

import math

import numpy as np

from ..crossfit.engine import Engine
from ..crossfit.problem import Fitting, Layout, Learner, Problem
from ..crossfit.quantiles import Quantile, quantile_of
from ..crossfit.quantity import Quantity, outcome_mean
from ..data.arrays import IntArray
from ..data.errors import InputError
from ..data.groups import Crossed, Group
from ..data.labels import Labels
from ..data.outcome import Outcome
from ..data.survey import effective_size
from ..learning.folds import assign_folds, shuffled_order
from .estimand import MeanEstimand
from .group_estimate import GroupEstimate
from .table_comparison import TableComparison
from .target import TargetGroup
from .target_result import Finding


def doubly_robust(comparison: TableComparison, estimand: MeanEstimand) -> Finding:
    fits, target, rows, source = estimand.fits, comparison.target, comparison.rows, estimand.source
    y = np.append(estimand.y, np.full(len(target.survey.rows), np.nan))
    outcome = Outcome(source.outcome, y, "binary" if source.binary else "continuous")
    layout = Layout.covariate_shift(comparison.columns, outcome, np.isnan(y))
    fitting = Fitting(
        _folds(comparison),
        outcome_learner=Learner(fits.learner, "outcome_learner"),
        propensity_learner=Learner(comparison.options.propensity_learner, "propensity_learner"),
        seed=fits.seed,
        n_jobs=fits.n_jobs,
        cache=fits.cache,
    )
    sites, sampling = rows.sites, comparison.both_samples(target.groups[0])
    if sites is not None:
        sites = np.append(sites, np.full(len(target.survey.rows), sites.max() + 1))
    engine = Engine(Problem(layout, sampling, fitting, sites, rows.spread))
    mean = outcome_mean(outcome)
    engine.fit.fit(engine.fit.terms(mean))
    pilot, (overlap,) = engine.fit.pilot(), engine.overlaps
    weights, level = pilot[: len(rows)], comparison.options.level

    def quantity(within: Group | None) -> Quantity:
        if not isinstance(estimand.statistic, Quantile):
            return mean.within(within)
        inside = pilot if within is None else pilot * within.mask
        return quantile_of(estimand.statistic.q, y, inside, source.bounds).within(within)

    whole = engine.sites(engine.expand(quantity(None))) if source.sites else None

    def estimate(group: TargetGroup) -> GroupEstimate:
        members, within = comparison.members(group), None
        if empty := comparison.lacking(group, weights * members):
            return empty
        if group.at:
            names = Crossed(source.fields[at].name for at in group.at)
            both = Labels(names, np.append(members, group.members).astype(np.int8), (), ())
            within = Group(group.label, both, True)
        expansion, spread = engine.expand(quantity(within)), math.nan
        found = engine.uncertainty(expansion)
        if whole is not None:
            own = whole if within is None else engine.sites(expansion, whole=whole)
            found, spread = own.allow(found), own.spread
        found, size = expansion.linear.limited(found, level), effective_size(weights * members)
        made = GroupEstimate.of(
            group.label, found, size, overlap.uncovered(within), source, spread=spread
        )
        return estimand.finished(comparison, group, made, expansion.influence, sampling)

    return Finding([estimate(group) for group in target.groups], weights)


def _folds(comparison: TableComparison) -> int | IntArray:
    """Their number, or each row's. A target without the source's fold column is dealt anew."""
    source, survey = comparison.rows, comparison.target.survey
    ours, theirs = source.survey.folds, survey.folds
    if ours is None:
        return source.folds or Fitting.folds
    if theirs is None:
        rows = np.arange(len(survey.rows))
        order = shuffled_order(comparison.target.columns, rows, source.seed)
        return np.append(ours.codes, assign_folds(order, len(ours.keys), 0 * rows, survey.clusters))
    if not set(theirs.keys) <= set(ours.keys):
        raise InputError(f'folds: column "{theirs.column}" has ids that the source lacks.')
    return np.append(ours.codes, np.array(list(map(ours.keys.index, theirs.keys)))[theirs.codes])
