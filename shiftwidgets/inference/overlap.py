"""The one allowance for poor overlap, and its wording.

Nothing is known of a share u of a target that no labelled row resembles. Its mean is given the
outcome's own standard deviation s, and the estimate's whole distance d from the labelled rows'
mean is held in doubt: the variance gains u^2 (s^2 + d^2). That is u^2 times the labelled rows'
mean squared deviation from the estimate.
"""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from ..data.arrays import FloatArray
from ..data.notes import Note, Topic

FEW_EFFECTIVE_ROWS = 20
# A few rows have no match by chance, even where two populations are the same.
_CHANCE_SHARE, NOTABLE_SHARE = 0.02, 0.1
_LEAST_MASS = 0.4


@dataclass(frozen=True, order=True)
class Uncovered:
    """The share of a target that a source says nothing about. A slight one has no `reason`."""

    share: float = 0.0
    reason: str = ""

    def allowance(self, deviations: FloatArray) -> FloatArray:
        """`deviations` have the sum of squares s^2 + d^2."""
        return self.share * deviations

    def or_unmatched(self, share: float) -> Uncovered:
        """The larger of this and a share of rows that the weights cannot match."""
        if share <= max(self.share, _CHANCE_SHARE):
            return self
        reason = f"no source row resembles {share:.0%} of the rows"
        return Uncovered(share, reason if share >= NOTABLE_SHARE else self.reason)


def unmatched_rows(odds: FloatArray, weights: FloatArray, mass: float) -> FloatArray:
    """How far each target row is without a match, from 0 to 1.

    Odds of h say that about h target rows lean on one labelled row. Where h target rows each have
    odds over h, fewer than one row stands in for all of them. `mass` is the share of the target
    that the labelled rows' weights add up to; where that is far short, the rest has no match.
    """
    high = np.flatnonzero(odds > 1)
    high = high[np.argsort(-odds[high])]
    is_matched = odds[high] <= np.cumsum(weights[high]) + 1
    # Rows with equal odds count together, so the first matched row sets the limit.
    limit = odds[high[is_matched.argmax()]] * (1 + 1e-9) if is_matched.any() else 1.0
    return np.where(odds > limit, 1.0, 1 - mass if mass < _LEAST_MASS else 0.0)


class Trouble(StrEnum):
    NOT_COVERED = "not covered"
    FEW_ROWS = "few source rows"
    MISFIT = "fit in doubt"
    NO_INTERVAL = "no interval"
    NOT_APPLICABLE = "not applicable"


@dataclass(frozen=True)
class Caution:
    """Why one estimate needs care, in a few words."""

    kind: Trouble
    detail: str

    def __str__(self) -> str:
        return f"{self.kind}: {self.detail}"


@dataclass(frozen=True)
class Overlap:
    """How well the sources cover a target. Its own labelled rows, if any, cover it in any case."""

    uncovered: Uncovered
    source_rows: int
    effective_n: float
    has_own_rows: bool = False

    @property
    def caution(self) -> Caution | None:
        notable, few = 0.0, float(FEW_EFFECTIVE_ROWS)
        if self.has_own_rows:
            notable, few = NOTABLE_SHARE, min(few, self.source_rows / 10)
        if self.uncovered.reason and self.uncovered.share >= notable:
            return Caution(Trouble.NOT_COVERED, self.uncovered.reason)
        if self.effective_n < few:
            return Caution(Trouble.FEW_ROWS, f"effective size {self.effective_n:.0f}")
        return None

    def notes(self, where: str = "") -> list[Note]:
        if (caution := self.caution) is None:
            return []
        text = f"Poor overlap{where} ({caution})."
        if caution.kind == Trouble.NOT_COVERED and not self.has_own_rows:
            text += " The interval is widened, but that part is extrapolated."
        if self.source_rows:
            text += (
                f" Weighted to resemble the target, the {self.source_rows:,} source rows have an "
                f"effective sample size of {self.effective_n:,.0f}."
            )
        return [Note(Topic.OVERLAP, text, serious=True)]
