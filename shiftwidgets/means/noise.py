"""What two estimates of means share: the source's noise, and within one target its rows too."""

from dataclasses import dataclass

from ..data.arrays import FloatArray
from .outcome.sums import GroupSums
from .target import EVERYONE, GroupKey


@dataclass(frozen=True, eq=False)
class RowNoise:
    """Each unit's part in the error, scaled so that products add up to a covariance."""

    source: FloatArray
    target: FloatArray

    def covariance(self, other: "RowNoise", same_target: bool) -> float:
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
    sums: GroupSums
    everyone: GroupSums

    def covariance(self, other: "ModelNoise", same_target: bool) -> float:
        shared = float(self.left @ other.right)
        if not same_target:
            return shared
        part, whole = (other, self) if self.key == EVERYONE else (self, other)
        within = whole.key == EVERYONE
        return shared + part.sums.values.covariance(whole.sums.values, self.everyone.values, within)


Noise = RowNoise | ModelNoise
