"""The closing audit's figures by cell: corrections for many levels, and the closing check."""

from dataclasses import dataclass

import numpy as np

from ...data.arrays import FloatArray, IntArray
from ...data.groups import is_rare
from ...learning.glm.basis import Basis
from ...learning.glm.model import Model
from ...learning.glm.partitions import Partition
from ...learning.glm.screen import SCREEN_ROWS, Signal
from ...learning.glm.views import Codes
from ...learning.misfit import CellMeans, cells_in, suspects
from ...learning.sample import Sample
from .small_areas import Pooled, level_effects, pooled, smallness

# Shrinkage that predicts best leaves a bias where the target's levels follow their effects.
LEVEL_LOOSENESS = 30.0
# The squared correlation between a pattern of levels and the terms.
_WORTH_KEEPING = 0.4


@dataclass(frozen=True, eq=False)
class LevelTable:
    """A many-level feature's corrections, their variances, and the source's mean slope by level.

    Each row of `explained` is a pattern of levels that the audit's terms can express too, such as
    a trend in a number that is also read as a code. Its variance is already counted there.
    A small area's correction is further `pooling`, and has `pooled_variances`.
    """

    effects: FloatArray
    variances: FloatArray
    shares: FloatArray
    explained: FloatArray
    pooling: FloatArray
    pooled_variances: FloatArray

    def variances_for(self, shares: FloatArray) -> FloatArray:
        return self.variances + smallness(shares) * (self.pooled_variances - self.variances)

    def moves(self, shares: FloatArray, slope: float) -> tuple[FloatArray, FloatArray]:
        """For a target's slopes by level, and in all: the mean correction's noise, in two parts.

        Its variance is the first's sum of squares less the second's.
        """
        moves = (shares - self.shares * slope / self.shares.sum()) * np.sqrt(
            self.variances_for(shares)
        )
        return moves, self.explained @ moves


@dataclass(frozen=True, eq=False)
class Leftover:
    """What the audit's terms leave. `noise` is a row's variance for each unit of `slope`."""

    weights: FloatArray
    residual: FloatArray
    slope: FloatArray
    noise: float
    bread: FloatArray

    def table(
        self, slots: IntArray, terms: FloatArray, spread: float, least: float, pool: Pooled
    ) -> LevelTable:
        """`terms` holds each level's sums of the audit's terms, under the weights and slopes.

        The levels' effects have the variance `spread`, and no prior is narrower than `least`.
        """
        weights, size = self.weights, len(terms)
        mass = np.bincount(slots, weights * self.slope, size)
        penalty = self.noise / max(LEVEL_LOOSENESS * spread, least)
        pulls = np.bincount(slots, weights * self.residual, size)
        effects = pulls / (mass + penalty)
        unseen = np.full(size, penalty**2 * max(spread, least))
        # A target's new levels are about as many as the source's levels of one row.
        unseen[0] /= max(np.count_nonzero(np.bincount(slots) == 1), 1)
        squares = self.noise * np.bincount(slots, weights**2 * self.slope, size) + unseen
        scaled = terms @ np.linalg.cholesky(self.bread) / np.sqrt(mass + penalty)[:, None]
        sizes, axes = np.linalg.eigh(scaled.T @ scaled)
        explained = (scaled @ axes[:, sizes > _WORTH_KEEPING]).T
        variances, shares = squares / (mass + penalty) ** 2, mass / weights.sum()
        pooling = pulls / mass.clip(1e-300) - pool.chance - effects
        # Levels that the source lacks may be unlike any that it has.
        pooled = np.where(mass > 0, pool.variances, variances)
        return LevelTable(effects, variances, shares, explained, pooling, pooled)


def pooled_levels(sample: Sample, model: Model, noise: float, unit: float) -> list[Pooled]:
    """For each of the model's tables, from its own effects and residuals."""
    weights = sample.weights
    if not model.tables:
        return []
    prediction, found = model.predict(sample.columns, np.arange(len(weights))), []
    sloped = weights * slope_of(prediction, sample.binary)
    for slots, own in zip(
        model.basis.slots(sample.columns, slice(None)), level_effects(model), strict=True
    ):
        mass, squares, pulls = (
            np.bincount(slots, values, len(own))
            for values in (sloped, weights * sloped, weights * (sample.y - prediction))
        )
        information = mass**2 / squares.clip(1e-300) / noise / sample.dependence
        found.append(pooled(own + pulls / mass.clip(1e-300), information, unit))
    return found


def slope_of(prediction: FloatArray, binary: bool) -> FloatArray:
    """How far a prediction moves for one unit of correction. A floor lets 0 and 1 move too."""
    return np.maximum(prediction * (1 - prediction), 1e-3) if binary else np.ones(len(prediction))


@dataclass(frozen=True, eq=False)
class ResidualCheck:
    """The residuals that are left in the cells of a partition, and the source's share of each."""

    partition: Partition
    cells: CellMeans
    shares: FloatArray

    def bias(self, shares: FloatArray, target_rows: float, source_rows: float) -> float:
        noise = (shares + self.shares) / 2 / target_rows + self.shares / source_rows
        return self.cells.bias(shares - self.shares, noise)


def residual_checks(
    sample: Sample, basis: Basis, residual: FloatArray, slope: FloatArray
) -> tuple[ResidualCheck, ...]:
    """Nothing is kept of a cell that rests on a few rows."""
    columns, weights, rows = sample.columns, sample.weights, sample.order[:SCREEN_ROWS]
    clusters = None if sample.clusters is None else sample.clusters[rows]
    signal = Signal((weights * residual)[rows], (weights**2 * slope)[rows], clusters)
    found = [
        each.without_rare(columns, sample.order, weights[sample.order])
        if isinstance(each, Codes)
        else each
        for each in suspects(basis, columns, rows, signal, every_code=True)
    ]
    checks = []
    for partition, slots in zip(found, cells_in(found, basis, columns), strict=True):
        cells = CellMeans.of(slots, partition.size, residual, weights, sample.clusters)
        is_kept = ~is_rare(slots, weights, partition.size)
        shares = np.bincount(slots, weights, partition.size) * is_kept / weights.sum()
        checks.append(
            ResidualCheck(
                partition, CellMeans(cells.means * is_kept, cells.variances * is_kept), shares
            )
        )
    return tuple(checks)
