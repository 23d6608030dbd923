"""The test of a grid: its estimate against the target-only one, which assumes nothing."""

import math
from dataclasses import dataclass

from scipy.special import stdtrit

from ..crossfit.fits import CrossFit
from ..crossfit.influence import Expansion
from ..inference.estimate import Estimate
from ..inference.intervals import Uncertainty, normal_score

POWER = 0.8


@dataclass(frozen=True)
class Test:
    """The grid's estimated bias, with its uncertainty if the grid is true."""

    bias: Uncertainty

    @property
    def p_value(self) -> float:
        return self.bias.p_value()

    @property
    def z(self) -> float:
        return normal_score(self.p_value, self.bias.value)

    def detectable(self, level: float) -> float:
        """The smallest bias that the test would find four times in five."""
        return float(stdtrit(self.bias.df, [(1 + level) / 2, POWER]).sum() * self.bias.se)


def specification_test(
    fit: CrossFit, shared: Expansion, alone: Expansion, scale: float, misfit: float
) -> Test:
    """`shared` and `alone` expand the same linearised quantity, with and without the sources.

    A `misfit` is no fault of the grid, so the test allows for it as the interval does.
    """
    difference = Estimate(shared.mean, shared.influence) - Estimate(alone.mean, alone.influence)
    spread = fit.problem.sampling.uncertainty(difference)
    variance = spread.variance + max(_pooling_excess(fit, shared), 0) + misfit**2
    if math.sqrt(variance) <= 1e-9 * scale and abs(difference.value) <= 1e-9 * scale:
        return Test(Uncertainty(0.0, 0.0, spread.df))
    return Test(Uncertainty(difference.value, variance, spread.df))


def _pooling_excess(fit: CrossFit, shared: Expansion) -> float:
    """How much more variable the target's rows should be than they are, if the grid is true.

    A few target rows understate the variance of a rare or skewed loss just when their mean is
    off. Under the null the sources have the same variance, and know it better.
    """
    excess = 0.0
    for block, (_, own) in fit.shared_rows.items():
        share, step = fit.shares[block], shared.steps[block]
        if share.any():
            alone, seen = fit.target_share[own], step[own]
            alone = alone / alone.sum()
            seen -= alone @ seen
            apart, pooled = alone - share[own], (share * step) @ step / share.sum()
            excess += (pooled - alone @ (seen * seen)) * (apart @ apart)
    return float(excess)
