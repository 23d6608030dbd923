"""One line of a result: a method's estimate for one group of one target."""

import math
from dataclasses import dataclass, replace

from scipy.special import chndtrix

from ..inference.intervals import Uncertainty
from ..learning.support import Uncovered
from .source import Description

FEW_EFFECTIVE_ROWS = 20


@dataclass(frozen=True)
class GroupEstimate:
    """`uncertainty` is None where the method has no answer, and `note` then says why."""

    group: str
    uncertainty: Uncertainty | None
    effective_n: float
    note: str = ""


def line(
    group: str,
    uncertainty: Uncertainty,
    effective_n: float,
    *,
    gap: Uncovered,
    source: Description,
    level: float,
    bias: float = 0.0,
) -> GroupEstimate:
    """Widen an interval for a known `bias`, and for the share of the group that is not covered.

    Nothing is known of the outcome in that share, so its mean is given the outcome's own spread,
    and the whole distance from the source's mean is held in doubt.
    """
    variance = uncertainty.variance
    if bias and variance:
        # A normal error about `bias` needs this much more room to be covered as often.
        offset = min(bias**2 / variance, 1e6)
        variance *= (
            chndtrix(level, 1, offset) / chndtrix(level, 1, 0) * (bias**2 / variance / offset)
        )
    unknown = gap.share**2 * (source.spread**2 + (uncertainty.value - source.mean) ** 2)
    total = variance + unknown
    df = uncertainty.df * (total / uncertainty.variance) ** 2 if uncertainty.variance else math.inf
    widened = replace(uncertainty, variance=total, df=min(df if unknown else uncertainty.df, 1e9))
    effective_n = 1 / (1 / effective_n + gap.share**2)
    note = gap.text
    if not note and effective_n < FEW_EFFECTIVE_ROWS:
        note = f"few source rows: effective size {effective_n:.0f}"
    return GroupEstimate(group, widened, effective_n, note)
