"""A number with the influence of each row on it, and its arithmetic by the chain rule."""

import math
from dataclasses import dataclass

from ..data.arrays import FloatArray

UNBOUNDED = (-math.inf, math.inf)


@dataclass(frozen=True, eq=False)
class Estimate:
    """The estimate's error is, to first order, the sum of `influence` over the rows.

    Estimates from the same rows can be added, subtracted, multiplied and divided, with each other
    and with numbers. Noise that they share is then counted once.

    Attributes
    ----------
    bounds
        The range that the estimand cannot leave.
    jumps
        How far down, and how far up, one more rare event would move the estimate. A sample that
        happens to hold no such event does not show this in its influence values.
    allowance
        For poor overlap, a number for each row; the variance gains the sum of their squares.
    extra_third
        A third moment that the rows are expected to have, and do not show.
    misfit
        How far the truth may lie above the value, by the closing check of the fits.
    """

    value: float
    influence: FloatArray
    bounds: tuple[float, float] = UNBOUNDED
    jumps: tuple[float, float] = (0.0, 0.0)
    allowance: FloatArray | float = 0.0
    extra_third: float = 0.0
    misfit: float = 0.0

    def __add__(self, other: Estimate | float) -> Estimate:
        return _chain(self.value + _value(other), (1.0, self), (1.0, other))

    def __sub__(self, other: Estimate | float) -> Estimate:
        return _chain(self.value - _value(other), (1.0, self), (-1.0, other))

    def __mul__(self, other: Estimate | float) -> Estimate:
        return _chain(self.value * _value(other), (_value(other), self), (self.value, other))

    def __truediv__(self, other: Estimate | float) -> Estimate:
        ratio = self.value / _value(other)
        return _chain(ratio, (1 / _value(other), self), (-ratio / _value(other), other))

    def __neg__(self) -> Estimate:
        return self * -1.0

    def __rsub__(self, other: float) -> Estimate:
        return -self + other

    __radd__, __rmul__ = __add__, __mul__


def _value(part: Estimate | float) -> float:
    return part.value if isinstance(part, Estimate) else part


def _chain(value: float, *slopes: tuple[float, Estimate | float]) -> Estimate:
    parts = [(slope, part) for slope, part in slopes if isinstance(part, Estimate)]
    down, up = (
        max(abs(slope) * part.jumps[int(is_up == (slope > 0))] for slope, part in parts)
        for is_up in (False, True)
    )
    return Estimate(
        value,
        sum(slope * part.influence for slope, part in parts),  # type: ignore[arg-type]
        jumps=(down, up),
        allowance=sum(slope * part.allowance for slope, part in parts),
        extra_third=sum(slope**3 * part.extra_third for slope, part in parts),
        misfit=sum(slope * part.misfit for slope, part in parts),
    )
