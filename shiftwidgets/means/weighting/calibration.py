"""Raking and post-stratification: weights that meet a target's margins, and their noise.

A weighted mean then errs as the weighted residuals e of the outcome on the margins' terms do. Each
is divided by sqrt(1 - h), for its leverage h. Where the margins come from a sample, each of its
rows adds its fitted value.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...data.arrays import BoolArray, FloatArray, IntArray
from ...data.errors import NotApplicable, first_few, listing
from ...inference.estimate import Estimate
from ...inference.raking import Projection, Raked, raked
from .cells import Cells, strata_first, terms_for
from .constraints import Constraint, refuse_lacking

Bounds = tuple[float, float]

_LEAST_SLACK = 0.002
# Of the ridge that shows which margins are in the way.
_SOFTNESS = 1e-3
_ALONE = 0.999


class Calibrator:
    """The constraints of one target, for any subset of the source's `count` rows.

    `bounds` are multiples of the mean weight. `shares` are those of a sampled target's rows.
    """

    def __init__(
        self,
        constraints: Sequence[Constraint],
        weights: FloatArray,
        bounds: Bounds | None,
        shares: FloatArray | None = None,
    ) -> None:
        self.count, self.bounds, self.shares = len(weights), bounds, shares
        self.constraints = list(constraints)
        if shares is None:
            constraints = [each.take(slice(self.count)) for each in constraints]
        apart = None
        if bounds and np.ptp(weights):
            apart = np.append(weights, np.zeros(len(constraints[0].values) - self.count))
        self.cells = Cells(constraints, apart)
        self._by_cell = strata_first(self.cells.constraints)
        self._is_kept = np.logical_and.reduce(
            [np.append(c.goal > 0, True)[c.values] for c in self._by_cell if c.label is not None]
        )
        self._weights, self._remarks = weights, self._opening_remarks()
        self.terms = terms_for(self._by_cell)
        if any(each.rounding for each in constraints) and len(constraints) > 1:
            self._reconcile(self.cells.sum(slice(self.count), weights) * self._is_kept)
        self._start: FloatArray | None = None
        self._of_all: Calibration | None = None

    def _opening_remarks(self) -> list[str]:
        rows, remarks = self.cells.sum(slice(self.count), np.ones(self.count)), []
        if dropped := rows @ ~self._is_kept:
            remarks.append(f"{dropped:,.0f} rows get no weight: the target has none like them.")
        if gaps := [f'"{c.name}" ({n:,.0f})' for c in self._by_cell if (n := rows @ c.gaps)]:
            remarks.append(
                f"Some rows have no value in {first_few(gaps, 5)}. They are weighted on the other "
                "margins, and each margin is met among the rows that have one."
            )
        return remarks

    def _reconcile(self, mass: FloatArray) -> None:
        """Where one margin implies part of another, move them the little that rounding explains.

        A combination v of the terms that is the same in every row fixes v'(goal). The smallest
        change of the goals that restores that is their projection.
        """
        first, *others = self._by_cell
        mass = mass * ~np.logical_or.reduce([each.gaps for each in others])
        totals = np.bincount(first.values, mass, len(first.goal))
        if (totals[first.goal > 0] == 0).any():
            return
        mass = mass * (first.goal / totals.clip(1e-300))[first.values]
        is_share = np.concatenate([(c.goal > 0) & (c.label is not None) for c in others])
        penalty = np.append(np.zeros(len(totals)), ~is_share)
        repeats = np.linalg.qr(Projection(self.terms, mass, penalty).repeats)[0]
        moves = repeats @ (self.terms.sum(mass)[len(totals) :] @ repeats) * is_share
        parts = np.split(moves, np.cumsum([len(each.goal) for each in others])[:-1])
        levels = sum(len(c.goal) for c in self._by_cell if c.label is not None)
        slack = max(each.rounding for each in self._by_cell) * min(np.sqrt(levels) / 2, 3)
        if not 1e-9 < (largest := np.abs(moves).max()) <= max(slack, _LEAST_SLACK):
            return
        moved = [each.name for each, part in zip(others, parts, strict=True) if part.max() > 1e-9]
        others = [replace(c, goal=c.goal + part) for c, part in zip(others, parts, strict=True)]
        self._by_cell = [first, *others]
        self.terms = terms_for(self._by_cell)
        self._remarks.append(
            f"Rounded margins that overlap did not quite agree, so shares of {listing(moved)} "
            f"were moved by up to {largest:.2g}."
        )

    def fit(self, rows: IntArray | None = None) -> Calibration:
        """The weights of these rows of the source, or of all."""
        where = slice(self.count) if rows is None else rows
        first, base = self._by_cell[0], self._weights[where] / self._weights[where].sum()
        mass = self.cells.sum(where, base) * self._is_kept
        refuse_lacking(self._by_cell, mass)
        limits = None
        if self.bounds:
            shares = self.cells.sum(where, np.full(len(base), 1 / len(base))) * self._is_kept
            limits = shares * self.bounds[0], np.minimum(shares * min(self.bounds[1], len(base)), 2)
        totals = np.append(first.goal, np.zeros(self.terms.width - len(first.goal)))
        start = np.zeros(self.terms.width) if self._start is None else self._start.copy()
        tilted = first.means(
            mass if self._start is None else mass * np.exp(self.terms.times(start))
        )
        start[: len(tilted)] += np.log(first.goal.clip(1e-300) / tilted.clip(1e-300))
        found = raked(
            mass,
            self.terms,
            totals,
            0.0,
            limits,
            start,
            self._of_all.projection if self._of_all else None,
        )
        if not found.is_met:
            softness = _SOFTNESS * (np.arange(self.terms.width) >= len(first.goal))
            raise self._unmet(raked(mass, self.terms, totals, softness, limits))
        scale = np.divide(1, mass, out=np.zeros(len(mass)), where=mass > 0)
        weights = base * self.cells.of(where, found.weights * scale)
        free = weights if limits is None else base * self.cells.of(where, found.free * scale)
        remarks = list(self._remarks)
        if held := np.count_nonzero(weights > free):
            remarks.append(f"{held:,} weights are at a bound.")
        made = Calibration(weights, " ".join(remarks), self, where, free, found.free)
        if rows is None and limits is None:
            self._start, self._of_all = found.tilt, made
        return made

    def _unmet(self, nearest: Raked) -> NotApplicable:
        misses = []
        for each in (each for each in self._by_cell if each.columns):
            reached = each.means(nearest.weights)
            scale = 1.0 if each.label else float(np.nanstd(each.values)) or 1.0
            at = int(np.abs(reached - each.goal).argmax())
            what = f'"{each.name}" = "{each.label(at)}"' if each.label else f'"{each.name}"'
            text = f"{what} reaches {reached[at]:.4g}, not {each.goal[at]:.4g}"
            misses.append((abs(reached[at] - each.goal[at]) / scale, text))
        worst = [text for miss, text in sorted(misses, reverse=True) if miss > max(misses)[0] / 4]
        cause = (
            f"with weights from {self.bounds[0]:g} to {self.bounds[1]:g} times their mean"
            if self.bounds
            else "together by these source rows"
        )
        remedy = "Widen the bounds, or merge" if self.bounds else "Check that they agree, or merge"
        return NotApplicable(
            f"The margins cannot be met {cause}. At best, {first_few(worst, 4, '; ')}. {remedy} "
            "small levels."
        )


@dataclass(frozen=True, eq=False)
class Calibration:
    """Weights that add up to one. `free` are those not at a bound, and `_by_cell` their sums."""

    weights: FloatArray
    remark: str
    _calibrator: Calibrator
    _rows: IntArray | slice
    _free: FloatArray
    _by_cell: FloatArray

    @cached_property
    def projection(self) -> Projection:
        return Projection(self._calibrator.terms, self._by_cell)

    @cached_property
    def _inflated(self) -> tuple[FloatArray, IntArray]:
        """The weights over sqrt(1 - h), and the rows that alone meet some margin."""
        leverage = self._free * self._calibrator.cells.of(self._rows, self.projection.reach())
        alone = np.flatnonzero(leverage > _ALONE)
        leverage[alone] = 0
        return self.weights / np.sqrt(1 - leverage), alone

    def mean(self, values: FloatArray, members: BoolArray) -> Estimate:
        """The weighted mean over `members`, with the influence of source rows, then target rows."""
        cells, shares, (inflated, alone) = (
            self._calibrator.cells,
            self._calibrator.shares,
            self._inflated,
        )
        inside = self.weights if members.all() else self.weights * members
        total = inside.sum()
        mean = float(inside @ values / total)
        centred = values - mean
        if inside is not self.weights:
            centred *= members / total
        fitted = self.projection.fitted(cells.sum(self._rows, self._free * centred))
        influence = centred - cells.of(self._rows, fitted)
        # Such a row has no residual, so its whole distance from the mean stands in.
        influence[alone] = centred[alone]
        influence *= inflated
        if shares is None:
            return Estimate(mean, influence)
        on_target = cells.of(slice(self._calibrator.count, None), fitted)
        return Estimate(mean, np.append(influence, shares * (on_target - shares @ on_target)))
