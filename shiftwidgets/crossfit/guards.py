"""What an interval must allow for although the influence values do not show it."""

import math

import numpy as np

from ..data.arrays import FloatArray
from .fits import CrossFit, Linearised
from .influence import Expansion
from .quantity import zero_missing


def jumps(fit: CrossFit, expansion: Expansion) -> tuple[float, float]:
    """How far down, and how far up, one more rare event would move the estimate.

    If row i's event, or its 0/1 loss, went the other way, the estimate would change by c_i: its
    share times the change in its loss. The jump up is the sum of c_i^2 over the positive c_i,
    divided by the sum of all |c_i|; the jump down likewise. For a plain proportion p of n rows
    they are (1 - p) / n and p / n. Where rows were labelled by known chances, each counts in both
    sums by its chance, since events are taken to be rare in just the rows that were seldom drawn.
    """
    linear, layout, y, shares = expansion.linear, fit.layout, fit.layout.event, fit.shares
    last, block = len(shares) - 1, layout.outcome_block
    rows = fit.loss_rows
    by_outcome, by_loss = _loss_changes(fit, linear)
    changes = [shares[last][rows] * by_loss] if by_loss.any() else []
    if y is not None and block == last:
        changes.append(shares[last][rows] * by_outcome * (1 - 2 * y[rows]))
    elif y is not None and block is not None:
        # An earlier outcome changes the loss by the difference between its classes' means.
        level, known = np.sum(expansion.steps[: block + 1], axis=0), zero_missing(y)
        near = layout.members[block] | layout.members[block + 1]
        events, others = near * known, near * (1 - known)
        effect = by_outcome.mean()
        if events.any() and others.any():
            effect = level @ events / events.sum() - level @ others / others.sum()
        changes.append(shares[block] * effect * (1 - 2 * known))
    chances = fit.problem.chances if block in (None, last) else None
    found = (_down_and_up(x, 1.0 if chances is None else chances[rows]) for x in changes)
    down, up = np.max([(0.0, 0.0), *found], axis=0)
    scale = np.abs(linear.gradient) @ np.abs(np.append(linear.means, 1)[: len(linear.gradient)])
    if not down + up and expansion.influence @ expansion.influence <= (1e-9 * scale) ** 2:
        down = up = _jump_without_variation(fit, linear)
    return float(down), float(up)


def _down_and_up(changes: FloatArray, counts: FloatArray | float) -> tuple[float, float]:
    counted = changes if isinstance(counts, float) else counts * changes
    sizes = np.abs(counted)
    total, both, lead = 2 * sizes.sum() or math.inf, counted @ changes, sizes @ changes
    return max(float((both - lead) / total), 0.0), max(float((both + lead) / total), 0.0)


def _loss_changes(fit: CrossFit, linear: Linearised) -> tuple[FloatArray, FloatArray]:
    """On the last block's rows: the loss's slope in a binary outcome, and its change if a 0/1 loss
    that the outcome does not explain went the other way."""
    rows = fit.loss_rows
    outcome_is_last = fit.layout.outcome_block == len(fit.shares) - 1
    by_outcome, by_loss = np.zeros((2, len(fit.in_target[rows])))
    for (loss, group), slope in zip(linear.terms, linear.gradient, strict=True):
        scale = slope if group is None else slope * group.mask[rows]
        if loss.slope is not None:
            by_outcome += scale * loss.slope[rows]
        if loss.is_indicator and (loss.slope is None or not outcome_is_last):
            by_loss += scale * (1 - 2 * loss.values[rows])
    return by_outcome, by_loss


def _jump_without_variation(fit: CrossFit, linear: Linearised) -> float:
    """Where every row agrees, allow for one that differs as much as any in the table does."""
    is_paired = len(linear.terms) > 1 and len({group for _, group in linear.terms}) == 1
    if is_paired and linear.quantity.bounds[0] < 0 and np.ptp(linear.loss) < 1e-12:
        # Two models that agree on every row of the table.
        return 0.0
    reach = max(
        abs(slope) * (np.ptp(loss.values) or abs(loss.values[0]) or 1.0)
        for (loss, _), slope in zip(linear.terms, linear.gradient, strict=True)
    )
    return float(reach * max(share @ share for share in fit.shares))


def finite_target(fit: CrossFit, expansion: Expansion) -> FloatArray | float:
    """Each row's part in the noise that sampling a share f of the target does not remove.

    Even in a census, a row counts with its influence i, and not with the influence o that it has
    on the target's own figure. So the variance, once multiplied by 1 - f, gains f (i - o)^2. Where
    a row lacks a block, the variance of that block's steps stands in for its own.
    """
    if (sampled := fit.problem.sampled) is None:
        return 0.0
    share, group = fit.target_share, expansion.linear.quantity.group
    apart, unseen = np.zeros((2, len(share)))
    for own, step, members in zip(fit.shares, expansion.steps, fit.layout.members, strict=True):
        inside = group.mask if group and fit.layout.fixes(group) else True
        apart += (own - share) * step * members
        unseen += ~members * inside * (own @ step**2 / (np.sum(own * inside) or 1.0))
    return np.sqrt(sampled * (apart**2 + share**2 * unseen))


def missing_skewness(fit: CrossFit, expansion: Expansion) -> float:
    """How far the third moment falls short of a lognormal's, for a loss with no ceiling.

    When the few heavy rows that carry an estimate happen to have small losses, the estimate and
    its skewness are both too low. With shares a, residuals r and the mean m above the floor, each
    row is given the variance v = sum (a r)^2 / sum a^2, and so the third moment 3 v^2 / m.
    """
    linear, members = expansion.linear, fit.layout.members[-1]
    (floor, ceiling), group = linear.quantity.bounds, linear.quantity.group
    # A group's linearised loss is its own divided by the group's share.
    mean = (linear.value - floor) * linear.gradient[0] if math.isfinite(floor) else 0.0
    if ceiling < math.inf or not mean > 0 or fit.layout.derives_from_event:
        return 0.0
    if not (members ^ fit.in_target).any():
        return 0.0
    rows = np.flatnonzero(members if group is None else members & group.mask)
    share = fit.shares[-1][rows]
    squares, observed = share * share, share * expansion.steps[-1][rows]
    variance = observed @ observed / (squares.sum() or math.inf)
    missing = float(3 * variance**2 / mean * (squares @ share) - observed**2 @ observed)
    return max(missing, 0.0) + max(first_block_skewness(fit, expansion.steps[0]), 0.0)


def first_block_skewness(fit: CrossFit, first: FloatArray) -> float:
    """A small target can miss the tail of L_1, which the next block's weighted rows do show.

    With their third central moment m of L_1, the target's falls short by sum a^3 (m - L_1^3).
    """
    own, *later = fit.shares
    if not later or not later[0].any():
        return 0.0
    centred = first - np.average(first, weights=later[0])
    expected = np.average(centred * centred * centred, weights=later[0])
    return float(own * own * own @ (expected - first * first * first))
