"""One row of a result: a method's estimate for one group of one target."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ..data import numbers
from ..inference.intervals import Stated, Uncertainty, score_uncertainty
from ..inference.overlap import Caution, Overlap, Trouble, Uncovered
from ..learning.support import Support
from .noise import ModelNoise, Noise
from .outcome.model import OutcomeModel
from .outcome.sums import GroupSums, TargetSums
from .source import Description
from .target import GroupKey

# In standard errors: a correction this large is a fault of the model that leaves it out.
_CLEAR = 3.0


@dataclass(frozen=True)
class GroupEstimate:
    """`uncertainty` is None where the method has no answer, and `lack` then says why.

    A total is a mean times the group's `size`.
    """

    group: str
    uncertainty: Uncertainty | None
    overlap: Overlap
    lack: Caution | None = None
    spread: float = math.nan
    noise: Noise | None = None
    size: float = 1.0

    @classmethod
    def of(
        cls,
        group: str,
        found: Uncertainty,
        rows: float,
        uncovered: Uncovered,
        source: Description,
        noise: Noise | None = None,
        spread: float | None = None,
    ) -> GroupEstimate:
        """`rows` is the source's effective size, in which an uncovered share counts as one row.

        The source's spread between sites is added, unless `found` already allows for a `spread`.
        """
        if spread is None:
            found, spread = source.sites.allow(found) if source.sites else (found, math.nan)
        effective_n = 1 / (1 / rows + uncovered.share**2)
        return cls(
            group, found, Overlap(uncovered, source.rows, effective_n), spread=spread, noise=noise
        )

    @classmethod
    def lacking(cls, group: str, rows: float, lack: Caution) -> GroupEstimate:
        return cls(group, None, Overlap(Uncovered(), 0, rows), lack)

    def as_total(self, size: float, extra: float, level: float) -> GroupEstimate:
        """`extra` is the variance that the size's own noise adds."""
        assert self.uncertainty is not None
        total = Stated.total(self.uncertainty, size, extra, level)
        return replace(self, uncertainty=total, spread=self.spread * size, size=size)

    @property
    def caution(self) -> Caution | None:
        return self.lack or self.overlap.caution or self._doubt

    @property
    def misfit(self) -> float:
        return self.uncertainty.misfit if self.uncertainty else 0.0

    @property
    def _doubt(self) -> Caution | None:
        side = "low" if self.misfit > 0 else "high"
        detail = f"may be too {side} by {numbers.number(abs(self.misfit))} or more"
        return Caution(Trouble.MISFIT, detail) if self.misfit else None


def with_allowance(found: Uncertainty, uncovered: Uncovered, source: Description) -> Uncertainty:
    allowance = uncovered.allowance(np.array([source.spread, found.value - source.mean]))
    return found.widened(float(allowance @ allowance))


def model_estimates(
    sums: TargetSums,
    source: Description,
    support: Support,
    model: OutcomeModel,
    level: float,
    is_total: bool,
) -> list[GroupEstimate]:
    """Each group's mean prediction, or their total, with the noise of the source and the target."""
    everyone = sums.everyone.values

    def estimate(key: GroupKey, group: GroupSums) -> GroupEstimate:
        from_source, rows, correction, pooling, misfit, factors = model.source_error(
            group.model, group.values, group.values.unsampled(everyone)
        )
        rows = min(rows, source.rows)
        if group.lack:
            return GroupEstimate.lacking(group.label, rows, group.lack)
        from_target, third, target_df = group.values.error(everyone)
        value = source.mean + group.values.mean + pooling * model.corrects
        variance = from_source + from_target
        source_df = min(model.audit.df, np.inf if source.binary else max(rows - 1, 2))
        if source.binary:
            third += from_source * (1 - 2 * min(max(value, 0), 1)) / max(rows, 1)
        # An unseen event would likely fall on a heavy row, so its jump grows by the design effect.
        unevenness = min(source.rows / rows, model.audit.most_jump)
        found = score_uncertainty(
            value,
            variance,
            variance**2 / (from_source**2 / source_df + from_target**2 / target_df or math.inf)
            or math.inf,
            third_moment=third,
            bounds=source.bounds,
            jumps=source.jumps(rows / unevenness),
        )
        if not model.corrects and correction**2 > _CLEAR**2 * from_source:
            misfit += correction
        elif not model.corrects:
            found = found.despite(correction, level)
        uncovered = group.uncovered(source, support)
        found = with_allowance(found, uncovered, source).doubting(misfit)
        noise = ModelNoise(*factors, key, group.values, everyone)
        mean = GroupEstimate.of(group.label, found, rows, uncovered, source, noise)
        if not is_total:
            return mean
        summed, size = replace(group.values, origin=-source.mean), group.values.total.w
        total = mean.as_total(size, size**2 * (summed.error(everyone)[0] - from_target), level)
        return replace(total, noise=replace(noise, sums=summed, scale=size))

    return [estimate(*item) for item in sums.groups.items()]
