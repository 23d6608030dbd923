"""Each row's influence on a cross-fit estimate."""

from dataclasses import dataclass

import numpy as np

from ..data.arrays import FloatArray
from .fits import CrossFit, Linearised


@dataclass(frozen=True, eq=False)
class Expansion:
    """A linearised quantity in one grid: its mean, each row's influence, and the steps behind them.

    `steps` are those of the first repeat, with L_1 centred.
    """

    linear: Linearised
    mean: float
    influence: FloatArray
    steps: list[FloatArray]


def expand(fit: CrossFit, linear: Linearised) -> Expansion:
    mean = 0.0
    influence: FloatArray = np.zeros(len(fit.row_weights))
    for repeat in reversed(range(len(fit.repeats))):
        shares, steps = fit.repeats[repeat].shares, fit.steps(linear, repeat)
        first = float(shares[0] @ steps[0])
        steps[0] = steps[0] - first
        later = 0.0
        for block, (share, step) in enumerate(zip(shares, steps, strict=True)):
            part = share * step
            influence += part if block else part / (1 - linear.quantity.guards.leverage)
            later += part.sum() if block else 0.0
        if later:
            influence -= later * fit.target_share
        mean += first + later
    influence /= len(fit.repeats)
    if (reweighting := fit.problem.reweighting) is not None:
        influence = reweighting.spread(influence)
    return Expansion(linear, mean / len(fit.repeats), influence, steps)
