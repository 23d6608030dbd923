"""The doubly robust mean: the cross-fit engine under covariate shift, with no target outcomes."""

import math

import numpy as np

from ..crossfit.engine import Engine
from ..crossfit.problem import Fitting, Layout, Learner, Problem
from ..crossfit.quantity import outcome_mean
from ..data.arrays import IntArray
from ..data.columns import stack
from ..data.errors import InputError
from ..data.groups import Crossed, Group
from ..data.labels import Labels
from ..data.outcome import Outcome
from ..data.survey import effective_size
from ..learning.folds import assign_folds, shuffled_order
from .comparison import Comparison
from .group_estimate import GroupEstimate
from .target import TargetGroup
from .target_result import Finding


def doubly_robust(comparison: Comparison) -> Finding:
    fits, target = comparison.fits, comparison.target
    sample, source = fits.sample, fits.source.description
    y = np.append(sample.y, np.full(len(target.survey.rows), np.nan))
    outcome = Outcome(source.outcome, y, "binary" if source.binary else "continuous")
    layout = Layout.covariate_shift(stack(sample.columns, target.columns), outcome, np.isnan(y))
    fitting = Fitting(
        _folds(comparison),
        outcome_learner=Learner(fits.learner, "outcome_learner"),
        propensity_learner=Learner(comparison.options.propensity_learner, "propensity_learner"),
        seed=fits.seed,
        n_jobs=fits.n_jobs,
        cache=fits.cache,
    )
    sites, sampling = fits.source.sites, comparison.sampling(target.groups[0])
    if sites is not None:
        sites = np.append(sites, np.full(len(target.survey.rows), sites.max() + 1))
    engine = Engine(Problem(layout, sampling, fitting, sites, fits.source.spread))
    mean = outcome_mean(outcome)
    engine.fit.fit(engine.fit.terms(mean))
    whole = engine.sites(engine.expand(mean)) if source.sites else None
    weights, (overlap,) = engine.fit.pilot()[: len(sample.y)], engine.overlaps

    def estimate(group: TargetGroup) -> GroupEstimate:
        members, within = group.among(sample.columns), None
        if empty := comparison.lacking(group, weights * members):
            return empty
        if group.at:
            names = Crossed(source.fields[at].name for at in group.at)
            both = Labels(names, np.append(members, group.members), (), ())
            within = Group(group.label, both, True)
        expansion, spread = engine.expand(mean.within(within)), math.nan
        found, noise = engine.uncertainty(expansion), comparison.noise(group, expansion.influence)
        if whole is not None:
            own = whole if within is None else engine.sites(expansion, whole=whole)
            found, spread = own.allow(found), own.spread
        rows = effective_size(weights * members)
        return GroupEstimate.of(
            group.label, found, rows, overlap.uncovered(within), source, noise, spread
        )

    return Finding([estimate(group) for group in target.groups], weights)


def _folds(comparison: Comparison) -> int | IntArray:
    """Their number, or each row's. A target without the source's fold column is dealt anew."""
    fits, survey = comparison.fits, comparison.target.survey
    ours, theirs = fits.source.survey.folds, survey.folds
    if ours is None:
        return Fitting.folds if fits.sample.folds is None else fits.sample.folds
    if theirs is None:
        rows = np.arange(len(survey.rows))
        order = shuffled_order(comparison.target.columns, rows, fits.seed)
        return np.append(ours.codes, assign_folds(order, len(ours.keys), 0 * rows, survey.clusters))
    if not set(theirs.keys) <= set(ours.keys):
        raise InputError(f'folds: column "{theirs.column}" has ids that the source lacks.')
    return np.append(ours.codes, np.array(list(map(ours.keys.index, theirs.keys)))[theirs.codes])
