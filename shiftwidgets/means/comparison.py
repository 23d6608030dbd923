"""A source and one target side by side: what the methods share."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..data.arrays import BoolArray, FloatArray, IntArray
from ..data.columns import stack
from ..data.survey import effective_size
from ..inference.estimate import Estimate
from ..inference.overlap import Caution, Trouble
from ..inference.variance import Sampling
from ..learning.folds import interleaved, shuffled_order
from ..learning.misfit import Imbalance
from ..runtime.progress import Listener, ignore
from .group_estimate import GroupEstimate, with_allowance
from .noise import RowNoise
from .options import MethodOptions
from .outcome.model import OutcomeModel
from .outcome.sums import TargetSums, sum_target
from .source_fits import SourceFits
from .target import Target, TargetGroup
from .weighting.linear_design import LinearDesign
from .weighting.propensity import Pair, Propensity, fit_logistic, fit_with_learner

_MIN_GROUP_ROWS = 2


@dataclass(frozen=True, eq=False)
class Comparison:
    """Where rows of both tables stand together, the source's come first.

    Each row's part in an estimate is kept only for the groups that are to be `contrasted`.
    """

    fits: SourceFits
    name: Any
    target: Target
    options: MethodOptions
    listener: Listener = ignore
    contrasted: Collection[str] = ()
    _summed: list[TargetSums] = field(default_factory=list)
    _imbalances: dict[Propensity, Imbalance] = field(default_factory=dict)

    def sums_under(self, model: OutcomeModel | None) -> TargetSums:
        source, support = self.fits.source.description, self.fits.support
        sums = sum_target(self.target, source, support, model).checked(self.name, source, support)
        self._summed.append(sums)
        return sums

    @property
    def sums(self) -> TargetSums:
        """The sums under whichever model has been summed, for the parts that need none."""
        return self._summed[0] if self._summed else self.sums_under(None)

    @cached_property
    def target_weights(self) -> FloatArray:
        """Scaled, like the source's, to sum to their effective size."""
        everyone = self.sums.everyone.values
        return self.target.survey.weights * (everyone.effective_rows / everyone.total.w)

    @cached_property
    def pair(self) -> Pair:
        weights = self.fits.sample.weights, self.target_weights
        return Pair(self.fits.design, LinearDesign(self.fits.basis, self.target.columns), *weights)

    @cached_property
    def propensity(self) -> Propensity:
        return self.fit_propensity(self.pair)

    def fit_propensity(self, pair: Pair) -> Propensity:
        learner, fits = self.options.propensity_learner, self.fits
        if learner is None:
            return fit_logistic(pair)
        clusters = self._design_codes[0]
        return fit_with_learner(
            learner, pair, fits.sample, self.target.columns, clusters, fits.seed
        )

    def misfit(
        self, group: TargetGroup, weights: FloatArray, residuals: FloatArray, like: Propensity
    ) -> float:
        """The closing check of a group's weights, where those of `like` leave an imbalance."""
        sample, nothing = self.fits.sample, np.zeros(len(self.target_weights))
        if like not in self._imbalances:
            columns, excess = (
                stack(sample.columns, self.target.columns),
                self._excess(like.odds, True),
            )
            self._imbalances[like] = Imbalance(columns, self._order, excess, self._design_codes[0])
        if not self._imbalances[like]:
            return 0.0
        rows = np.append(sample.weights * (weights > 0), nothing)
        centred = np.append(residuals - np.average(residuals, weights=weights), nothing)
        return self._imbalances[like].bias(self._excess(weights, group.members), centred, rows)

    def _excess(self, weights: FloatArray, members: BoolArray | bool) -> FloatArray:
        shares = self.target_weights * members
        return np.append(-weights / weights.sum(), shares / shares.sum())

    @cached_property
    def _order(self) -> IntArray:
        """The rows of both tables at random."""
        ours, rows = self.fits.sample.order, np.arange(len(self.target_weights))
        theirs = shuffled_order(self.target.columns, rows, self.fits.seed, self.target_weights)
        return interleaved([ours, len(self.fits.sample.y) + theirs])

    def sampling(self, group: TargetGroup) -> Sampling:
        """The two tables as independent samples, with the group's target rows as the core."""
        sample = self.fits.sample
        core = np.append(np.zeros(len(sample.y), dtype=bool), group.members)
        return Sampling(np.append(sample.weights, self.target_weights), core, *self._design_codes)

    @cached_property
    def _design_codes(self) -> tuple[IntArray | None, IntArray | None]:
        ours, theirs = self.fits.source.survey, self.target.survey
        sizes = len(ours.rows), len(theirs.rows)
        return (
            _stacked(ours.clusters, theirs.clusters, [np.arange(size) for size in sizes]),
            _stacked(ours.strata, theirs.strata, [np.zeros(size, dtype=int) for size in sizes]),
        )

    def lacking(
        self, group: TargetGroup, weights: np.ndarray, needs_target: bool = True
    ) -> GroupEstimate | None:
        """The empty row of a group that these source weights cannot estimate."""
        count, clusters = int(np.count_nonzero(weights)), self.fits.sample.clusters
        lack = self.sums.groups[group.key].lack if needs_target else None
        if count < _MIN_GROUP_ROWS:
            lack = Caution(Trouble.NOT_COVERED, f"{count} source rows")
        elif not lack and clusters is not None and np.ptp(clusters[weights > 0]) == 0:
            lack = Caution(Trouble.NOT_COVERED, "one source cluster")
        return GroupEstimate.lacking(group.label, count, lack) if lack else None

    def estimate(
        self,
        group: TargetGroup,
        mean: Estimate,
        weights: FloatArray,
        *,
        bias: float = 0.0,
        unmatched: FloatArray | None = None,
        sampling: Sampling | None = None,
    ) -> GroupEstimate:
        """A weighted mean with its interval, which allows for a known bias and for poor overlap."""
        source, rows = self.fits.source.description, effective_size(weights)
        uncovered = self.sums.groups[group.key].uncovered(source, self.fits.support)
        if unmatched is not None:
            share = np.average(unmatched, weights=self.target_weights * group.members)
            uncovered = uncovered.or_unmatched(float(share))
        bounded = replace(mean, bounds=source.bounds, jumps=source.jumps(rows))
        found = (sampling or self.sampling(group)).uncertainty(bounded)
        found = with_allowance(found.despite(bias, self.options.level), uncovered, source)
        noise = self.noise(group, mean.influence, sampling)
        return GroupEstimate.of(group.label, found, rows, uncovered, source, noise)

    def noise(
        self, group: TargetGroup, influence: FloatArray, sampling: Sampling | None = None
    ) -> RowNoise | None:
        if group.label not in self.contrasted:
            return None
        sample = self.fits.sample
        units = len(sample.y) if sample.clusters is None else sample.clusters.max() + 1
        return RowNoise(
            *np.split((sampling or self.sampling(group)).scaled_totals(influence), [units])
        )


def _stacked(
    first: IntArray | None, second: IntArray | None, defaults: list[IntArray]
) -> IntArray | None:
    if first is None and second is None:
        return None
    first = defaults[0] if first is None else first
    return np.concatenate([first, first.max() + 1 + (defaults[1] if second is None else second)])
