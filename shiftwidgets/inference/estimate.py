"""A number with the influence of each row on it."""

from __future__ import annotations

import math
from dataclasses import dataclass

from ..data.arrays import FloatArray

UNBOUNDED = (-math.inf, math.inf)


@dataclass(frozen=True, eq=False)
class Estimate:
    """The estimate's error is, to first order, the sum of `influence` over the rows.

    Attributes
    ----------
    bounds
        The range that the estimand cannot leave.
    jumps
        How far down, and how far up, one more rare event would move the estimate. A sample that
        happens to hold no such event does not show this in its influence values.
    unseen, unseen_third
        A standard deviation and a third moment for error that the rows do not show, such as
        extrapolation.
    """

    value: float
    influence: FloatArray
    bounds: tuple[float, float] = UNBOUNDED
    jumps: tuple[float, float] = (0.0, 0.0)
    unseen: float = 0.0
    unseen_third: float = 0.0

    def __sub__(self, other: Estimate) -> Estimate:
        return Estimate(
            self.value - other.value,
            self.influence - other.influence,
            unseen=math.hypot(self.unseen, other.unseen),
        )
