"""A mean, a total or a quantile of one outcome, from a method's weighted means."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

import numpy as np

from ..crossfit.fits import Linearised
from ..crossfit.quantiles import Quantile, quantile_of
from ..data.arrays import FloatArray
from ..inference.estimate import Estimate
from ..inference.variance import Sampling
from ..runtime.progress import Listener, ignore
from .comparison import Comparison
from .group_estimate import GroupEstimate, with_allowance
from .noise import RowNoise
from .questions import TOTAL, Statistic
from .source import Description
from .source_fits import SourceFits
from .target import TargetGroup

Size = Callable[[], tuple[float, RowNoise | None]]


@dataclass(frozen=True, eq=False)
class MeanEstimand:
    """Each row's part in an estimate is kept only for the groups that are to be `contrasted`."""

    fits: SourceFits
    statistic: Statistic
    listener: Listener = ignore
    contrasted: Collection[str] = ()

    @property
    def source(self) -> Description:
        return self.fits.source.description

    @property
    def y(self) -> FloatArray:
        return self.fits.source.outcome.values

    def linearised(self, weights: FloatArray) -> tuple[FloatArray, Linearised | None]:
        """The values whose weighted mean errs as the statistic does; for a quantile, its parts."""
        if not isinstance(self.statistic, Quantile):
            return self.y, None
        quantity = quantile_of(self.statistic.q, self.y, weights, self.source.bounds)
        means = np.array([np.average(loss.values, weights=weights) for loss in quantity.losses])
        value, gradient = quantity.combine(means)
        terms = [(loss, None) for loss in quantity.losses]
        linear = Linearised(quantity, value, means, list(terms), gradient)
        return linear.loss, linear

    def of_weighted_mean(
        self,
        comparison: Comparison,
        group: TargetGroup,
        mean: Estimate,
        weights: FloatArray,
        linear: Linearised | None = None,
        *,
        bias: float = 0.0,
        unmatched: FloatArray | None = None,
        size: Size | None = None,
    ) -> GroupEstimate:
        """With an interval that allows for a known bias and for poor overlap."""
        source, level = self.source, comparison.options.level
        rows = comparison.effective_rows(group, weights)
        sampling, uncovered = (
            comparison.sampling(group, weights, mean),
            comparison.uncovered(group, unmatched),
        )
        value = mean.value if linear is None else linear.value
        bounded = replace(mean, value=value, bounds=source.bounds, jumps=source.jumps(rows))
        found = with_allowance(
            sampling.uncertainty(bounded).despite(bias, level), uncovered, source
        )
        found = found if linear is None else linear.limited(found, level)
        estimate = GroupEstimate.of(group.label, found, rows, uncovered, source)
        return self.finished(comparison, group, estimate, mean.influence, sampling, size)

    def finished(
        self,
        comparison: Comparison,
        group: TargetGroup,
        mean: GroupEstimate,
        influence: FloatArray,
        sampling: Sampling,
        size: Size | None = None,
    ) -> GroupEstimate:
        """A mean as a total, if that is asked for, and with its noise, if that is to be kept."""
        is_kept = group.label in self.contrasted
        if not is_kept and self.statistic != TOTAL:
            return mean
        noise = RowNoise(*sampling.scaled_parts(influence, len(comparison.rows)))
        if self.statistic == TOTAL and mean.uncertainty is not None:
            count, of_count = size() if size else comparison.size(group)
            of_mean = noise * count
            noise = of_mean if of_count is None else of_mean + of_count * mean.uncertainty.value
            extra = noise.covariance(noise, True) - of_mean.covariance(of_mean, True)
            mean = mean.as_total(count, extra, comparison.options.level)
        return replace(mean, noise=noise if is_kept else None)
