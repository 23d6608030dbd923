"""The overlap check on one block of a cross-fit."""

from functools import partial

import numpy as np

from ..data.arrays import FloatArray, chunks
from ..data.groups import Group
from ..data.notes import Note
from ..data.schema import new_levels_note, schema_of
from ..data.survey import effective_size
from ..inference.overlap import NOTABLE_SHARE, Overlap, Uncovered, unmatched_rows
from ..learning.support import fit_support
from .fits import CrossFit
from .influence import Expansion


class BlockOverlap:
    """How well the rows that estimate a later block cover the target, and each group of it."""

    def __init__(self, fit: CrossFit, block: int) -> None:
        self._fit, self.block, self.name = fit, block, fit.layout.names[block]
        layout, weight, own = fit.layout, fit.mean_weight(block), fit.own_share(block)
        is_source = layout.members[block] & ~fit.in_target
        self._has_own_rows, self._target = own > 0, np.flatnonzero(fit.in_target)
        # The target's own rows vouch for its outcomes, so sources may be sampled on the outcome.
        outcome = layout.outcome.name if layout.outcome and own else None
        self._columns = [column for column in layout.given(block) if column.name != outcome]
        self._sources = fit.repeats[0].order[is_source[fit.repeats[0].order]]
        self._support = None
        if len(self._sources) and self._columns:
            given = self._columns, self._sources, fit.row_weights
            self._support = fit.problem.once(partial(fit_support, *given), *given, bytes_a_row=1)
        mass = float(np.mean([repeat.shares[block].sum() for repeat in fit.repeats]))
        if (known := fit.problem.chances) is not None and not len(self._sources):
            mass += float(fit.target_share @ (known == 0))
        self._unmatched = unmatched_rows(weight[self._target], fit.row_weights[self._target], mass)
        if known is not None and not len(self._sources):
            # Under known chances the rarest rows are few by design, and the variance shows it.
            is_possible = known[self._target] > 0
            if fit.target_share[self._target] @ (self._unmatched * is_possible) < NOTABLE_SHARE:
                self._unmatched *= ~is_possible
        self._found: dict[Group | None, tuple[Uncovered, Uncovered]] = {}
        odds = (fit.row_weights * weight / (1 - own * weight).clip(1e-6))[is_source]
        self.largest_share = float(odds.max() / odds.sum()) if odds.any() else 0.0
        self.whole = Overlap(self.uncovered(None), len(odds), effective_size(odds), own > 0)

    def uncovered(self, group: Group | None) -> Uncovered:
        """The part of a group that the sources do not cover."""
        return self._check(group)[0]

    def _check(self, group: Group | None) -> tuple[Uncovered, Uncovered]:
        """What the sources do not cover, and what no row of the block does."""
        if group not in self._found:
            inside = slice(None) if group is None else group.mask[self._target]
            rows = self._target[inside]
            weights = self._fit.row_weights[rows] / self._fit.row_weights[rows].sum()
            unmatched, outside = float(weights @ self._unmatched[inside]), Uncovered()
            if self._support is not None:
                parts = chunks(len(rows), len(self._columns))
                sums = [self._support.sums(self._columns, rows[c], weights[c]) for c in parts]
                fields = schema_of(self._columns)
                outside = self._support.uncovered(np.sum(sums, 0), effective_size(weights), fields)
            by_any_row = Uncovered() if self._has_own_rows else outside
            self._found[group] = outside.or_unmatched(unmatched), by_any_row.or_unmatched(unmatched)
        return self._found[group]

    def allowance(self, expansion: Expansion) -> FloatArray | float:
        """Each row's part of the allowance for an uncovered share."""
        fit, group = self._fit, expansion.linear.quantity.group
        uncovered = self._check(group)[1]
        if not uncovered.share:
            return 0.0
        rows, level = fit.layout.members[self.block], sum(expansion.steps[: self.block + 1])
        if group is not None:
            # A group's linearised loss is its own divided by the group's share.
            uncovered = Uncovered(uncovered.share * float(fit.target_share @ group.mask))
            rows = rows & group.mask
            if rows.sum() < 2:
                rows, level = fit.layout.members[-1], expansion.linear.loss
        weights = fit.row_weights * rows
        spread = np.sqrt(weights / weights.sum())
        return self._as_far_as_it_matters(uncovered.allowance(spread * level), spread, expansion)

    def _as_far_as_it_matters(
        self, allowance: FloatArray, spread: FloatArray, expansion: Expansion
    ) -> FloatArray:
        """Unlabelled rows bear on an estimate as far as their outcomes could move their loss.

        Rows that a model does not flag leave its precision as it is, and its recall unknown.
        """
        linear, y, fit = expansion.linear, self._fit.layout.event, self._fit
        if not self._has_own_rows or y is None or (slope := linear.slope) is None:
            return allowance
        group, sizes = linear.quantity.group, np.abs(slope)
        unmatched = fit.target_share[self._target] * self._unmatched
        unmatched *= 1 if group is None else group.mask[self._target]
        moved, rate = unmatched @ sizes[self._target], spread**2 @ np.nan_to_num(y)
        usual = unmatched.sum() * (spread**2 @ sizes)
        allowance = allowance * (moved / usual if moved < usual else 1.0)
        least = moved * np.sqrt(max(rate * (1 - rate), spread**2 @ spread**2))
        return allowance if allowance @ allowance >= least**2 else spread * least

    def notes(self) -> list[Note]:
        notes = self.whole.notes(f' in block "{self.name}"')
        for column in (self._columns[at] for at in (self._support.holes if self._support else ())):
            codes = column.values[self._target]
            is_new = ~np.isin(codes, column.values[self._sources]) & ~np.isnan(codes)
            if column.levels is not None and is_new.any():
                names = [column.levels[int(code)] for code in np.unique(codes[is_new])]
                share = float(self._fit.target_share[self._target] @ is_new)
                notes.append(new_levels_note(column.name, names, share))
        return notes
