"""The sources' deviations in each shared block, and the target's own."""

import math
from dataclasses import dataclass

import numpy as np

from ..data.arrays import FloatArray, IntArray
from ..inference.deviations import Deviations, deviations, p_of_agreement
from ..inference.intervals import Uncertainty
from ..inference.spread import AcrossSites, Mixture, Spread
from .fits import CrossFit
from .influence import Expansion


@dataclass(frozen=True, eq=False)
class BlockSites:
    """The means of one block's step L_k - L_{k-1}, by source.

    `own` holds how far the target's own mean lies from the pooled one, its variance, and the
    pooled one's; it is None where no target row observes the block.
    """

    block: int
    sources: Deviations
    own: tuple[float, float, float] | None
    spread: Spread | None

    @property
    def mixture(self) -> Mixture | None:
        if self.spread is None:
            return None
        new_site = self.spread.of_new_site()
        return new_site if self.own is None else new_site.given(*self.own)


@dataclass(frozen=True, eq=False)
class Sites:
    """What the sources show of one quantity, in the blocks that bear on it."""

    blocks: list[BlockSites]

    @property
    def p_value(self) -> float:
        return p_of_agreement([each.sources for each in self.blocks if each.sources.row_variance])

    @property
    def spread(self) -> float:
        return math.hypot(*(each.spread.median for each in self.blocks if each.spread))

    def allow(self, exact: Uncertainty, curvature: float = 0.0) -> Uncertainty:
        """The uncertainty once the target may deviate as the sources do.

        `curvature` is how far target-only's estimate lies from its linear approximation. It counts
        by the square of the leaning, so that an estimate that gives way arrives at target-only's.
        """
        mixtures = [mixture for each in self.blocks if (mixture := each.mixture)]
        if not mixtures:
            return exact
        return AcrossSites.of(exact, mixtures, curvature * min(m.leaning for m in mixtures) ** 2)


def sites_of(
    fit: CrossFit, expansion: Expansion, own_weights: FloatArray | None, whole: Sites | None
) -> Sites:
    """`own_weights` make the target's labelled rows stand for it; `whole` informs a group."""
    stated, group, blocks = fit.problem.spread, expansion.linear.quantity.group, []
    size = math.sqrt(expansion.influence @ expansion.influence) + abs(expansion.linear.value)
    in_whole = {each.block: each.spread for each in whole.blocks} if whole else {}
    for block, (sources, own) in fit.shared_rows.items():
        if not stated and fit.source_counts[block] < 2:
            continue
        if group is not None:
            sources, own = sources[group.mask[sources]], own[group.mask[own]]
        if not fit.shares[block][sources].sum() > 1e-12:
            continue
        found = _means(fit, expansion, block, sources, fit.shares[block])
        is_idle = math.sqrt(found.row_variance) + np.ptp(found.means) <= 1e-9 * size
        if is_idle and (len(own) or not stated):
            continue
        spread, seen = None, None
        if stated:
            spread = Spread.of(found, stated / math.sqrt(len(fit.shared_rows)))
        elif stated is None and fit.source_counts[block] > 1:
            spread = Spread.of(found, None, in_whole.get(block))
        is_last = block == len(fit.shares) - 1
        weights = own_weights if is_last and own_weights is not None else fit.target_share
        if spread and weights[own].any():
            target = _means(fit, expansion, block, own, weights, found)
            seen = _against_pooled(
                fit.shares[block], expansion.steps[block], sources, own, found, target
            )
        blocks.append(BlockSites(block, found, seen, spread))
    return Sites(blocks)


def _means(
    fit: CrossFit,
    expansion: Expansion,
    block: int,
    rows: IntArray,
    weights: FloatArray,
    like: Deviations | None = None,
) -> Deviations:
    sites, clusters, group = (
        fit.problem.sites,
        fit.problem.sampling.clusters,
        expansion.linear.quantity.group,
    )
    # A group's linearised loss is its own divided by the group's share.
    scale = 1.0 if group is None else float(fit.target_share @ group.mask)
    codes = 0 * rows if sites is None else sites[rows]
    units = None if clusters is None else clusters[rows]
    return deviations(scale * expansion.steps[block][rows], weights[rows], codes, units, like)


def _against_pooled(
    shares: FloatArray,
    step: FloatArray,
    sources: IntArray,
    own: IntArray,
    found: Deviations,
    target: Deviations,
) -> tuple[float, float, float] | None:
    ours, theirs = shares[own], shares[sources]
    mass = ours.sum() + theirs.sum()
    pooled = (theirs.sum() / mass) ** 2 * (found.shares**2 @ found.variances)
    pooled += target.variances[0] * len(own) * (ours @ ours) / mass**2
    difference = target.means[0] - ours @ step[own] - theirs @ step[sources]
    return (
        (float(difference), float(target.variances[0]), float(pooled))
        if target.variances[0]
        else None
    )
