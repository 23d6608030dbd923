"""How well the rows that estimate a block cover the target."""

from dataclasses import dataclass

import numpy as np

from ..data.arrays import BoolArray, FloatArray, IntArray
from ..data.columns import Column
from ..data.errors import listing
from ..data.notes import Note, Topic
from .fits import CrossFit

_NOTABLE_SHARE = 0.05


@dataclass(frozen=True, eq=False)
class Overlap:
    """The overlap in one block after the first.

    `effective_n` is the Kish size of the sources once weighted to resemble the target.
    `uncovered` lists the target rows that no row of the block stands in for, and `missing_mass`
    is the share of the target that the weights fail to account for.
    """

    block: int
    name: str
    n_sources: int
    effective_n: float
    largest_share: float
    uncovered: IntArray
    uncovered_share: float
    missing_mass: float
    remarks: tuple[str, ...]

    @property
    def is_poor(self) -> bool:
        kept = self.effective_n / self.n_sources if self.n_sources else 1.0
        thin = kept < 0.02 or (kept < 0.1 and self.effective_n < 30)
        return thin or max(self.uncovered_share, self.missing_mass) > 2 * _NOTABLE_SHARE

    def notes(self) -> list[Note]:
        notes = [Note(Topic.OVERLAP, remark, serious=True) for remark in self.remarks]
        if self.is_poor:
            text = f'Poor overlap in block "{self.name}".'
            if self.n_sources:
                text += (
                    f" Weighted to resemble the target, the {self.n_sources:,} source rows have an "
                    f"effective sample size of {self.effective_n:,.0f}."
                )
            if (lacking := max(self.uncovered_share, self.missing_mass)) > _NOTABLE_SHARE:
                text += (
                    f" About {lacking:.0%} of the target has no similar rows to learn from; the "
                    "interval is widened, but that part is extrapolated."
                )
            notes.append(Note(Topic.OVERLAP, text, serious=True))
        return notes


def overlaps_of(fit: CrossFit) -> list[Overlap]:
    target = fit.job.in_target
    blocks = enumerate(fit.design.members)
    return [_overlap(fit, block) for block, rows in blocks if block and (rows ^ target).any()]


def mean_weight(fit: CrossFit, block: int) -> FloatArray:
    return np.mean([weights[block - 1] for weights in fit.weights], axis=0)


def own_share(fit: CrossFit, block: int) -> float:
    """The share of the target that is itself among the block's rows."""
    return float(fit.target_share @ fit.design.members[block])


def _overlap(fit: CrossFit, block: int) -> Overlap:
    target, members = fit.job.in_target, fit.design.members[block]
    sources = members & ~target
    weight = mean_weight(fit, block)
    own = own_share(fit, block)
    odds = fit.row_weights[sources] * weight[sources] / (1 - own * weight[sources]).clip(1e-6)
    total = odds.sum()
    # A weight of h says that about h target rows lean on one row. Where h target rows each have
    # a weight over h, fewer than one row stands in for all of them.
    ranked = np.sort(weight[target])[::-1]
    leaning = int((ranked > np.arange(1, len(ranked) + 1) + 1).sum())
    uncovered = target & (weight >= ranked[leaning - 1]) if leaning else np.zeros_like(target)
    remarks = []
    ours, theirs = np.flatnonzero(target), np.flatnonzero(sources)
    for column in fit.design.given(block) if len(theirs) else []:
        outside, remark = _only_in_target(column, ours, theirs, fit.target_share)
        if remark:
            remarks.append(remark)
            uncovered[ours[outside]] |= not own
    mass = float(np.mean([shares[block].sum() for shares in fit.shares]))
    return Overlap(
        block,
        fit.design.names[block],
        int(sources.sum()),
        float(total**2 / (odds @ odds)) if total > 1e-100 else 0.0,
        float(odds.max() / total) if total > 1e-100 else 0.0,
        np.flatnonzero(uncovered),
        float(fit.target_share @ uncovered),
        1 - mass if mass < 0.4 else 0.0,
        tuple(remarks[:5]),
    )


def _only_in_target(
    column: Column, target: IntArray, sources: IntArray, share: FloatArray
) -> tuple[BoolArray, str]:
    """Which target rows have a level, range or gap that no source row has, and a remark."""
    values, seen = column.values[target], column.values[sources]
    gaps = np.isnan(values) & ~np.isnan(seen).any()
    if column.levels is None:
        low, high = np.fmin.reduce(seen), np.fmax.reduce(seen)
        outside = (values < low) | (values > high) | gaps
        what = f"values outside the sources' range ({low:g} to {high:g})"
        # A few rows fall outside a small sample's range by chance.
        notable = 0.0 if low == high else _NOTABLE_SHARE + 6 / len(seen)
        what = "gaps, which the sources lack," if (gaps == outside).all() else what
    else:
        present = np.zeros(len(column.levels) + 1, dtype=bool)
        present[np.fmax(seen + 1, 0).astype(int)] = True
        slots = np.fmax(values + 1, 0).astype(int)
        outside = ~present[slots]
        names = [("(missing)", *column.levels)[slot] for slot in np.unique(slots[outside])]
        what, notable = f"{listing(names, 3)}, which no source row has,", 0.0
    part = share[target[outside]].sum()
    if part <= notable:
        return outside, ""
    return outside, f'Poor overlap: column "{column.name}" has {what} in {part:.1%} of the target.'
