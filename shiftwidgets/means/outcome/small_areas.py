"""A target that lies in one level of many, such as a state, borrows from the other levels.

Each level's own effect b, with variance 1 / information, is taken for a draw about a common mean,
from a normal distribution with the variance tau^2 / size^k, or now and then from one three times as
wide. Small places often differ more than large ones, so k is 0, 1/4 or 1/2. The prior density of
tau grows as tau^2, since few rows in each level cannot rule out zero, which would pool them wholly.
That is a multilevel model, and its posterior gives each level's effect.
"""

from itertools import product
from typing import NamedTuple

import numpy as np

from ...data.arrays import FloatArray
from ...learning.glm.model import Model

_WIDE, _WIDE_SHARE = 9.0, 0.05
_GRID = np.geomspace(0.004, 4, 32)
_POWERS = (0.0, 0.25, 0.5)
_FEW_LEVELS = 5.0


class Pooled(NamedTuple):
    """By level: how much of its own effect is put down to chance, and the variance that is left."""

    chance: FloatArray
    variances: FloatArray


def pooled(effects: FloatArray, information: FloatArray, unit: float) -> Pooled:
    """`unit` is the variance of the outcome, or 1 for log odds."""
    is_seen, mix = information > 0, np.array([1 - _WIDE_SHARE, _WIDE_SHARE])[:, None]
    moments, evidence = [], []
    sizes = (information / information[is_seen].mean()).clip(0.05, 20)
    for tau, power in product(_GRID * np.sqrt(unit), _POWERS):
        priors = tau**2 * np.array([1, _WIDE])[:, None] / sizes**power
        kept = 1 / (1 + information * priors)
        precision = information * kept
        deviations = (effects - np.average(effects, weights=precision[0])) * is_seen
        logs = (np.log(kept) - precision * deviations**2) / 2
        top = logs.max(axis=0)
        weights = mix * np.exp(logs - top)
        evidence.append((top + np.log(weights.sum(axis=0))).sum() + 3 * np.log(tau))
        weights /= weights.sum(axis=0)
        chance = kept * deviations
        moments.append([(weights * x).sum(axis=0) for x in (chance, chance**2 + priors * kept)])
    chance, squares = np.average(moments, axis=0, weights=np.exp(evidence - np.max(evidence)))
    return Pooled(chance, squares - chance**2)


def level_effects(model: Model) -> list[FloatArray]:
    """For each table, with the terms of the levels that also have an indicator."""
    basis, found = model.basis, [table.copy() for table in model.tables]
    coef = model.coef[1 + len(basis.numeric) : 1 + basis.width]
    for at, effects in zip(basis.tabled, found, strict=True):
        own = basis.indicators[:, 0] == at
        effects[basis.indicators[own, 1] + 2] += 2 * coef[own]
    return found


def smallness(shares: FloatArray) -> float:
    """1 for a target in one level, falling to 0 for one spread over five or more.

    Many levels may be picked for their effects, and the biases of pooling would then add up. The
    first slot, for all the levels that are rare or unknown, may be as many.
    """
    squares = shares[1:] @ shares[1:]
    levels = shares.sum() ** 2 / squares if squares else np.inf
    return float(max(_FEW_LEVELS - levels, 0) / (_FEW_LEVELS - 1))
