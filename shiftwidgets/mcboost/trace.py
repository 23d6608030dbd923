"""The record of an MCBoost fit: what each round found, and what it changed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..data import numbers
from ..data.arrays import FloatArray
from ..data.columns import take
from ..data.groups import too_small
from ..learning.sample import Sample
from ..learning.trees.bins import Bins
from ..learning.trees.conditions import Condition, describe_all
from ..learning.trees.subgroups import simple_conditions
from ..learning.trees.tree import grow_tree
from ..runtime.progress import Progress
from .rounds import score_column
from .updates import Update

_WATCHED = 16
_CALIBRATION_BINS = 10
_ROWS_DESCRIBED = 2000
_EXPLAINED = 0.3
_NOT_TABLED = ("residuals", "calibration", "small_groups")


@dataclass(frozen=True)
class RoundRecord:
    """One round. A round that is not `kept` shows the state that it would have led to."""

    round: int
    auditor: str
    kept: bool
    step: float
    threshold: float
    audit_train: float
    audit_held_out: float
    loss_train: float
    loss_held_out: float
    finding: str
    residuals: Mapping[str, float]
    calibration: tuple[tuple[float, float, float], ...]
    small_groups: frozenset[str] = frozenset()

    def for_publication(self) -> RoundRecord:
        shown = {name: x for name, x in self.residuals.items() if name not in self.small_groups}
        return replace(self, residuals=shown)


@dataclass(frozen=True)
class RoundProgress(Progress):
    """An MCBoost round has ended; `records` holds it and all before it."""

    records: tuple[RoundRecord, ...]


def trace_table(records: Sequence[RoundRecord]) -> pd.DataFrame:
    """One row a round, ending in one `residual: <group>` column for each watched group."""
    rows = []
    for record in records:
        row = {k: v for k, v in vars(record).items() if k not in _NOT_TABLED}
        rows.append(row | {f"residual: {name}": value for name, value in record.residuals.items()})
    return pd.DataFrame(rows)


class Observer:
    """Summarises predictions on a sample: by subgroup, by bin of the prediction, and in words."""

    def __init__(
        self, sample: Sample, update: Update, groups: Mapping[str, Condition], start: FloatArray
    ) -> None:
        self._sample, self._update = sample, update
        self._described = sample.order[:_ROWS_DESCRIBED]
        self._columns = take(sample.columns, self._described)
        self._bins = Bins.cut(self._columns, np.arange(len(self._described)))
        watched = {**groups, **self._worst_simple_groups(start, _WATCHED - len(groups))}
        masks = {name: condition.holds(sample.columns) for name, condition in watched.items()}
        self._masks = {
            name: (mask, total) for name, mask in masks.items() if (total := sample.weights @ mask)
        }
        self.small_groups = frozenset(
            too_small(
                {name: (watched[name].feature, int(mask.sum())) for name, mask in masks.items()}
            )
        )

    def _worst_simple_groups(self, start: FloatArray, room: int) -> dict[str, Condition]:
        columns, rows = self._columns, self._described
        residual = (self._sample.weights * (self._sample.y - start))[rows]
        families = [
            simple_conditions(columns, at, np.arange(len(rows)), pieces=2, levels=5)
            for at in range(len(columns))
        ]

        def evidence(family: list[Condition]) -> float:
            masks = [condition.holds(columns) for condition in family]
            return max(((residual @ mask) ** 2 / (mask.sum() + 1) for mask in masks), default=0)

        watched: list[Condition] = []
        for family in sorted(families, key=evidence, reverse=True):
            watched += family if len(watched) + len(family) <= room else []
        return {condition.describe(columns): condition for condition in watched}

    def residuals(self, prediction: FloatArray) -> dict[str, float]:
        weights = self._sample.weights
        residual = weights * (self._sample.y - prediction)
        by_group = {
            name: float(residual @ mask / total) for name, (mask, total) in self._masks.items()
        }
        return {"all": float(residual.sum() / weights.sum())} | by_group

    def calibration(self, prediction: FloatArray) -> tuple[tuple[float, float, float], ...]:
        """The mean prediction, the mean outcome and the share of rows in each bin."""
        weights = self._sample.weights
        ordered = np.sort(prediction[self._described])
        bins = np.zeros(len(prediction), dtype=np.uint8)
        for edge in ordered[np.arange(1, _CALIBRATION_BINS) * len(ordered) // _CALIBRATION_BINS]:
            bins += (prediction > edge).view(np.uint8)
        totals = [np.bincount(bins, weights * v).tolist() for v in (prediction, self._sample.y, 1)]
        return tuple(
            (predicted / mass, observed / mass, mass / sum(totals[2]))
            for predicted, observed, mass in zip(*totals, strict=True)
            if mass
        )

    def finding(self, before: FloatArray, after: FloatArray) -> str:
        """The subgroup that a move chiefly corrects: a leaf of a small tree fitted to it."""
        sample, rows = self._sample, self._described
        move, weights = (after - before)[rows], sample.weights[rows]
        columns = [*self._columns, score_column(before[rows], self._update)]
        everyone, bins = np.arange(len(rows)), self._bins
        gradient = weights * move / (np.sqrt(np.average(move**2, weights=weights)) or 1.0)
        # The features say more than the score does, so the score is tried only where they fail.
        for _ in range(2):
            tree = grow_tree(
                bins,
                everyone,
                gradient,
                weights,
                max_leaves=4,
                min_rows=max(len(rows) // 100, 5),
                split_cost=0.02 * weights.sum(),
            )
            mass = np.bincount(tree.leaves(columns), weights, len(tree.values))
            if bins is not self._bins or tree.values**2 @ mass > _EXPLAINED * weights.sum():
                break
            bins = bins.beside(Bins.cut(columns[-1:], everyone))
        path = tree.path(int(np.argmax(tree.values**2 * mass)))
        scored = [*sample.columns, score_column(before, self._update)]
        inside = sample.weights.copy()
        for condition in path:
            inside *= condition.holds(scored)
        residual = inside @ (sample.y - before) / inside.sum()
        side = "under" if residual > 0 else "over"
        size = numbers.number(abs(residual))
        return f"{describe_all(path, columns)}: {side}-predicted by {size}"
