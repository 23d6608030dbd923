"""One row of a result: a method's estimate for one group of one target."""

import math
from dataclasses import dataclass

import numpy as np

from ..data import numbers
from ..inference.intervals import Uncertainty, score_uncertainty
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
    """`uncertainty` is None where the method has no answer, and `lack` then says why."""

    group: str
    uncertainty: Uncertainty | None
    overlap: Overlap
    lack: Caution | None = None
    spread: float = math.nan
    noise: Noise | None = None

    @classmethod
    def of(
        cls,
        group: str,
        found: Uncertainty,
        rows: float,
        uncovered: Uncovered,
        source: Description,
        noise: Noise | None,
        spread: float | None = None,
    ) -> "GroupEstimate":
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
    def lacking(cls, group: str, rows: float, lack: Caution) -> "GroupEstimate":
        return cls(group, None, Overlap(Uncovered(), 0, rows), lack)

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
    sums: TargetSums, source: Description, support: Support, model: OutcomeModel, level: float
) -> list[GroupEstimate]:
    """Each group's mean prediction, with the noise of the source and of the target."""

    def estimate(key: GroupKey, group: GroupSums) -> GroupEstimate:
        from_source, rows, correction, misfit, factors = model.source_error(
            group.model, group.values
        )
        rows = min(rows, source.rows)
        if group.lack:
            return GroupEstimate.lacking(group.label, rows, group.lack)
        from_target, third, target_df = group.values.error(sums.everyone.values)
        value, variance = source.mean + group.values.mean, from_source + from_target
        source_df = min(model.audit.df, np.inf if source.binary else max(rows - 1, 2))
        if source.binary:
            third += from_source * (1 - 2 * min(max(value, 0), 1)) / max(rows, 1)
        # An unseen event would likely fall on a heavy row, so its jump grows by the design effect.
        unevenness = min(source.rows / rows, model.audit.most_jump)
        found = score_uncertainty(
            value,
            variance,
            variance**2 / (from_source**2 / source_df + from_target**2 / target_df),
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
        noise = ModelNoise(*factors, key, group, sums.everyone)
        return GroupEstimate.of(group.label, found, rows, uncovered, source, noise)

    return [estimate(*item) for item in sums.groups.items()]
