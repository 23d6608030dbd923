"""What two estimates of means share: the source's noise, and within one target its rows too."""

from dataclasses import dataclass

from ..data.arrays import FloatArray
from ..inference.sums import MeanSums
from .target import EVERYONE, GroupKey


@dataclass(frozen=True, eq=False)
class RowNoise:
    """Each unit's part in the error, scaled so that products add up to a covariance."""

    source: FloatArray
    target: FloatArray

    def __mul__(self, factor: float) -> RowNoise:
        return RowNoise(self.source * factor, self.target * factor)

    def __add__(self, other: RowNoise) -> RowNoise:
        """An estimate that reads no target row has no part for them."""
        target = self.target + other.target if len(self.target) else other.target
        return RowNoise(self.source + other.source, target)

    def covariance(self, other: RowNoise, same_target: bool) -> float:
        return float(
            self.source @ other.source + (self.target @ other.target if same_target else 0)
        )


@dataclass(frozen=True, eq=False)
class ModelNoise:
    """One estimate's `left` times another's `right` is their covariance through the source.

    Groups of different columns may share target rows that the sums do not show. That is left out,
    which makes their contrast's interval wider.
    """

    left: FloatArray
    right: FloatArray
    key: GroupKey
    sums: MeanSums
    everyone: MeanSums
    scale: float = 1.0

    def covariance(self, other: ModelNoise, same_target: bool) -> float:
        shared = float(self.left @ other.right)
        if same_target:
            part, whole = (other, self) if self.key == EVERYONE else (self, other)
            shared += part.sums.covariance(whole.sums, self.everyone, whole.key == EVERYONE)
        return shared * self.scale * other.scale


Noise = RowNoise | ModelNoise
