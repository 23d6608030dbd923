"""The way in: a problem of arrays, and estimates with their uncertainty."""

from dataclasses import replace
from functools import cached_property, partial

from ..data.arrays import FloatArray
from ..inference.estimate import UNBOUNDED, Estimate
from ..inference.intervals import Uncertainty
from ..learning.misfit import Imbalance
from . import guards
from .fits import CrossFit
from .influence import Expansion, expand
from .label_shift import LabelShiftFit
from .overlap import BlockOverlap
from .problem import Problem
from .quantity import Quantity
from .sites import Sites, sites_of


class Engine:
    """Estimates any `Quantity` in the target. Each fit is made once, when first needed."""

    def __init__(self, problem: Problem) -> None:
        self.fit = (LabelShiftFit if problem.layout.is_mixture else CrossFit)(problem)
        self.sampling = problem.sampling

    @cached_property
    def overlaps(self) -> list[BlockOverlap]:
        """The check of each later block that has other rows than the whole target."""
        fit = self.fit
        fit.fit([])
        blocks = enumerate(fit.layout.members)
        return [BlockOverlap(fit, at) for at, rows in blocks if at and (rows ^ fit.in_target).any()]

    @cached_property
    def _imbalances(self) -> dict[int, Imbalance]:
        """The blocks whose weights leave the target different in some way."""
        fit, found = self.fit, {}
        for block in (overlap.block for overlap in self.overlaps):
            excess = fit.target_share - fit.shares[block]
            given = fit.layout.given(block), fit.repeats[0].order, excess, self.sampling.clusters
            found[block] = fit.problem.once(partial(Imbalance, *given), *given, bytes_a_row=32)
        return {block: imbalance for block, imbalance in found.items() if imbalance}

    def _misfit(self, expansion: Expansion) -> float:
        """The bias that the closing check finds, summed over the blocks."""
        fit, group, total = self.fit, expansion.linear.quantity.group, 0.0
        is_fixed = fit.layout.fixes(group)
        for block, imbalance in self._imbalances.items():
            inside = group.mask if group and is_fixed else True
            excess = (fit.target_share - fit.shares[block]) * inside
            weights = fit.row_weights * fit.layout.members[block] * inside
            total += imbalance.bias(excess, expansion.steps[block], weights)
        return total

    def expand(self, quantity: Quantity) -> Expansion:
        return expand(self.fit, self.fit.linearise(quantity))

    def estimate(self, expansion: Expansion) -> Estimate:
        quantity = expansion.linear.quantity
        return Estimate(
            expansion.linear.value,
            expansion.influence,
            quantity.bounds if quantity.guards.tail else UNBOUNDED,
            guards.jumps(self.fit, expansion) if quantity.guards.jumps else (0.0, 0.0),
            sum(overlap.allowance(expansion) for overlap in self.overlaps)
            + guards.finite_target(self.fit, expansion)
            + self.fit.doubt(expansion.linear),
            guards.missing_skewness(self.fit, expansion),
            self._misfit(expansion),
        )

    def uncertainty(self, expansion: Expansion) -> Uncertainty:
        """If the sources share their blocks exactly."""
        found, bounds = (
            self.sampling.uncertainty(self.estimate(expansion)),
            expansion.linear.quantity.bounds,
        )
        return replace(found, value=min(max(found.value, bounds[0]), bounds[1]), bounds=bounds)

    def sites(
        self,
        expansion: Expansion,
        own_weights: FloatArray | None = None,
        whole: Sites | None = None,
    ) -> Sites:
        """How far the sources differ; `Sites.allow` adds that to an uncertainty."""
        return sites_of(self.fit, expansion, own_weights, whole)
