"""The doubly robust mean: the risk engine under covariate shift, with no target outcomes."""

from dataclasses import dataclass

import cloudpickle
import numpy as np

from ..crossfit.fits import CrossFit
from ..crossfit.influence import expand
from ..crossfit.layout import Layout
from ..crossfit.nuisance import PROPENSITY_LOOSENESS, Job, Learner
from ..crossfit.overlap import overlaps_of
from ..crossfit.quantity import Loss, mean_of
from ..data.arrays import FloatArray, IntArray
from ..data.columns import Column, fingerprint
from ..data.errors import InputError
from ..data.groups import Group
from ..data.labels import Labels
from ..learning.folds import assign_folds, shuffled_order
from .comparison import Comparison
from .group_estimate import GroupEstimate

_DEFAULT_FOLDS = 5


@dataclass(frozen=True, eq=False)
class _Stacked(Column):
    """A source's column above a target's. It is known to the cache by the source's part alone,
    so that the outcome's folds, which learn from source rows only, serve every target."""

    source_print: bytes = b""

    @property
    def fingerprint(self) -> bytes:
        return self.source_print


@dataclass(frozen=True, eq=False)
class _ForTarget(Learner):
    """The propensity learns from the target's rows too, so its fits are cached by target."""

    target_print: bytes = b""

    @property
    def fingerprint(self) -> bytes:
        return fingerprint(cloudpickle.dumps(self.estimator), self.target_print)


def doubly_robust(comparison: Comparison) -> tuple[list[GroupEstimate], FloatArray]:
    """Each group's line, and the source's weights."""
    fit, sample = _cross_fit(comparison), comparison.fits.sample
    count, bounds = len(sample.y), comparison.fits.source.description.bounds
    y = np.append(sample.y, np.zeros(len(comparison.target.weights)))
    mean = mean_of(Loss(y), bounds)
    fit.fit(fit.terms(mean))
    weights = fit.pilot()[:count]
    residual = fit.steps(fit.linearise(mean), 0)[1][:count]
    unmatched = np.zeros(len(y))
    for overlap in overlaps_of(fit):
        if overlap.is_poor:
            unmatched[:] = overlap.missing_mass
            unmatched[overlap.uncovered.astype(int)] = 1
    lines = []
    for group in comparison.target.groups:
        members = group.among(sample.columns)
        if empty := comparison.lacks_rows(group, weights * members):
            lines.append(empty)
            continue
        both = Labels(None, np.append(members, group.members), (), ())
        linear = fit.linearise(mean.within(None if group.at is None else Group("", both, 1)))
        influence = expand(fit, linear).influence
        share = fit.target_share[count:] @ group.members
        influence[:count] += residual * comparison.leverage(group, weights * members / share)
        lines.append(
            comparison.line(
                group, linear.value, influence, weights * members, unmatched=unmatched[count:]
            )
        )
    return lines, weights


def _cross_fit(comparison: Comparison) -> CrossFit:
    fits, target, options = comparison.fits, comparison.target, comparison.options
    sample, pair = fits.sample, comparison.pair
    columns = tuple(
        _Stacked(
            ours.name,
            np.append(ours.values, theirs.values),
            ours.levels,
            source_print=ours.fingerprint,
        )
        for ours, theirs in zip(sample.columns, target.columns, strict=True)
    )
    in_target = np.arange(len(columns[0].values)) >= len(sample.y)
    # Every group is fixed by the features, which the engine learns from their `first_columns`.
    design = Layout(
        ("features", "outcome"), (columns, ()), (in_target, ~in_target), 1, False, frozenset([None])
    )
    prints = fingerprint(*(column.fingerprint for column in target.columns))
    job = Job(
        design,
        in_target,
        None,
        np.append(pair.source_weights, pair.target_weights),
        comparison.design_codes[0],
        Learner(options["outcome_learner"], "outcome_learner"),
        _ForTarget(
            options["propensity_learner"],
            "propensity_learner",
            PROPENSITY_LOOSENESS,
            target_print=prints,
        ),
        fits.seed,
        fits.cache,
    )
    order, folds = _split(comparison)
    return CrossFit(job, [(order, folds)], int(folds.max()) + 1, 1)


def _split(comparison: Comparison) -> tuple[IntArray, IntArray]:
    """Folds and a random order for both tables, in which the source's own are the same always."""
    fits, target = comparison.fits, comparison.target
    count, size = len(fits.sample.y), len(target.weights)
    folds = fits.sample.deal(_DEFAULT_FOLDS)
    contents = [comparison.pair.target_weights, *(column.values for column in target.columns)]
    theirs = shuffled_order(contents, size, fits.seed)
    if target.folds is None:
        clusters = None if target.clusters is None else comparison.design_codes[0]
        clusters = None if clusters is None else clusters[count:] - clusters[count:].min()
        dealt = assign_folds(theirs, int(folds.max()) + 1, np.zeros(size, dtype=int), clusters)
    else:
        if not set(target.folds.keys) <= set(fits.source.fold_keys):
            raise InputError(
                f'folds: column "{target.folds.column}" has ids that the source lacks.'
            )
        dealt = np.array(list(map(fits.source.fold_keys.index, target.folds.keys)))[
            target.folds.codes
        ]
    ranks = np.append(np.linspace(0, 1, count), np.linspace(0, 1, size))
    order = np.append(fits.sample.order, theirs + count)[np.argsort(ranks, kind="stable")]
    return order, np.append(folds, dealt)
