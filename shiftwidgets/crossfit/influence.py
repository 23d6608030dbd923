"""From a cross-fit to an estimate with its influence values."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..data.arrays import FloatArray
from ..inference.estimate import UNBOUNDED, Estimate
from .fits import CrossFit, Linearised
from .moments import expected_excess
from .overlap import Overlap
from .quantity import zero_missing


@dataclass(frozen=True, eq=False)
class Expansion:
    """A linearised quantity in one grid: its mean, each row's influence, and the steps behind them.

    `steps` are those of the first repeat, with L_1 centred.
    """

    mean: float
    influence: FloatArray
    steps: list[FloatArray]


def expand(fit: CrossFit, linear: Linearised) -> Expansion:
    mean, influence = 0.0, np.zeros(len(fit.row_weights))
    for repeat in reversed(range(len(fit.shares))):
        shares, steps = fit.shares[repeat], fit.steps(linear, repeat)
        first = float(shares[0] @ steps[0])
        steps[0] = steps[0] - first
        later = 0.0
        for block, (share, step) in enumerate(zip(shares, steps, strict=True)):
            part = share * step
            influence += part
            later += part.sum() if block else 0.0
        if later:
            influence -= later * fit.target_share
        mean += first + later
    if len(fit.shares) > 1:
        influence /= len(fit.shares)
    return Expansion(mean / len(fit.shares), influence, steps)


def estimate_of(
    fit: CrossFit,
    linear: Linearised,
    expansion: Expansion,
    overlaps: Sequence[Overlap] = (),
    bounds: tuple[float, float] = UNBOUNDED,
) -> Estimate:
    by_outcome, by_loss = _flips(fit, linear)
    jumps = _jumps(fit, expansion, by_outcome, by_loss)
    scale = np.abs(linear.gradient) @ np.abs(np.append(linear.means, 1)[: len(linear.gradient)])
    if not any(jumps) and expansion.influence @ expansion.influence <= (1e-9 * scale) ** 2:
        jumps = _jumps_without_variation(fit, linear, is_signed=bounds[0] < 0)
    unseen = sum(_extrapolation(fit, expansion, overlap, linear) for overlap in overlaps)
    variance, third = expected_excess(fit, linear, expansion.steps, by_outcome, bounds)
    unseen = math.hypot(unseen, math.sqrt(variance))
    return Estimate(linear.value, expansion.influence, bounds, jumps, unseen, third)


def _typical(changes: FloatArray) -> tuple[float, float]:
    """The size of a downward and an upward change, by how much of the total each can make."""
    total = np.abs(changes).sum()
    if not total:
        return 0.0, 0.0
    up = np.maximum(changes, 0)
    return float((changes @ changes - up @ up) / total), float(up @ up / total)


def _flips(fit: CrossFit, linear: Linearised) -> tuple[FloatArray, FloatArray]:
    """On the last block's rows: the loss's slope in a binary outcome, and its change if a 0/1 loss
    that the outcome does not explain went the other way."""
    design = fit.design
    rows = np.flatnonzero(design.members[-1])
    outcome_is_last = design.outcome_block == len(design.members) - 1
    by_outcome, by_loss = np.zeros(len(rows)), np.zeros(len(rows))
    for (loss, group), slope in zip(linear.terms, linear.gradient, strict=True):
        scale = slope if group is None else slope * group.mask[rows]
        if loss.slope is not None:
            by_outcome += scale * loss.slope[rows]
        if loss.is_indicator and (loss.slope is None or not outcome_is_last):
            by_loss += scale * (1 - 2 * loss.values[rows])
    return by_outcome, by_loss


def _jumps(
    fit: CrossFit, expansion: Expansion, by_outcome: FloatArray, by_loss: FloatArray
) -> tuple[float, float]:
    """How far the estimate would move if one row's event, or its 0/1 loss, went the other way."""
    design, y, shares = fit.design, fit.job.y, fit.shares[0]
    last = len(shares) - 1
    rows = np.flatnonzero(design.members[last])
    candidates = [_typical(shares[last][rows] * by_loss)] if by_loss.any() else []
    block = design.outcome_block
    if y is not None and block == last:
        candidates.append(_typical(shares[last][rows] * by_outcome * (1 - 2 * y[rows])))
    elif y is not None and block is not None:
        level, known = sum(expansion.steps[: block + 1]), zero_missing(y)
        events = (design.members[block] | design.members[block + 1]) * known
        others = (design.members[block] | design.members[block + 1]) * (1 - known)
        effect = by_outcome.mean()
        if events.any() and others.any():
            effect = level @ events / events.sum() - level @ others / others.sum()
        candidates.append(_typical(shares[block] * effect * (1 - 2 * known)))
    down, up = np.max([(0.0, 0.0), *candidates], axis=0)
    return float(down), float(up)


def _jumps_without_variation(
    fit: CrossFit, linear: Linearised, is_signed: bool
) -> tuple[float, float]:
    """Where every row agrees, allow for one that differs as much as any in the table does."""
    if is_signed and len(linear.terms) > 1:
        parts = zip(linear.terms, linear.gradient, strict=True)
        if np.ptp(sum(slope * loss.values for (loss, _), slope in parts)) < 1e-12:
            # Two models that agree on every row of the table.
            return 0.0, 0.0
    reach = max(
        abs(slope) * (np.ptp(loss.values) or abs(loss.values[0]) or 1.0)
        for (loss, _), slope in zip(linear.terms, linear.gradient, strict=True)
    )
    jump = float(reach * max(share @ share for share in fit.shares[0]))
    return jump, jump


def _extrapolation(
    fit: CrossFit, expansion: Expansion, overlap: Overlap, linear: Linearised
) -> float:
    """The uncovered part of the target is given the uncertainty of one unseen row."""
    if not len(overlap.uncovered) and not overlap.missing_mass:
        return 0.0
    group = linear.terms[0][1]
    rows, uncovered = fit.design.members[overlap.block], overlap.uncovered
    missing = overlap.missing_mass
    if group is not None:
        rows = rows & group.mask if (rows & group.mask).sum() > 1 else rows
        uncovered = uncovered[group.mask[uncovered]]
        missing *= float(fit.target_share @ group.mask)
    level = np.sum(expansion.steps[: overlap.block + 1], axis=0)
    spread = float(np.std(level[rows]))
    if group is not None and not spread:
        slopes = zip(linear.terms, linear.gradient, strict=True)
        spread = float(np.std(sum(slope * loss.values[rows] for (loss, _), slope in slopes)))
    return max(float(fit.target_share[uncovered].sum()), missing) * spread
