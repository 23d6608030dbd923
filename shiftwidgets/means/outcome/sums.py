"""Sums over a target's rows that add up across partitions."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...data.arrays import FloatArray, chunks
from ...data.errors import InputError
from ...data.labels import MAX_GROUPS
from ...data.notes import Note
from ...data.survey import check_clusters
from ...inference.overlap import Caution, Trouble, Uncovered
from ...inference.sums import MeanSums, mean_sums
from ...learning.support import Support
from ..source import Description
from ..target import EVERYONE, GroupKey, Target
from .model import OutcomeModel


@dataclass(frozen=True, eq=False)
class GroupSums:
    """One group's weighted sums: of its predictions less the source's mean, of what `Support` and
    `OutcomeModel` ask for, and of the count, weight and value of any outcomes it holds."""

    label: str
    values: MeanSums
    support: FloatArray
    model: FloatArray
    observed: FloatArray

    def __add__(self, other: GroupSums) -> GroupSums:
        return GroupSums(
            self.label,
            self.values + other.values,
            self.support + other.support,
            self.model + other.model,
            self.observed + other.observed,
        )

    @property
    def support_means(self) -> FloatArray:
        return self.support / self.values.total.w

    def uncovered(self, source: Description, support: Support) -> Uncovered:
        return support.uncovered(self.support_means, self.values.effective_rows, source.fields)

    @property
    def lack(self) -> Caution | None:
        """Why the group cannot show its sampling error, if it cannot."""
        unit = "cluster" if self.values.clustered else "row"
        return (
            Caution(Trouble.NO_INTERVAL, f"one target {unit}") if self.values.n_units < 2 else None
        )


@dataclass(frozen=True, eq=False)
class TargetSums:
    """The sums of each group that has rows, by the group's key."""

    groups: Mapping[GroupKey, GroupSums]
    unknown: Mapping[int, tuple[str, ...]]
    left_out: Counter[str]
    notes: tuple[Note, ...]

    def __add__(self, other: TargetSums) -> TargetSums:
        groups = dict(self.groups)
        for key, group in other.groups.items():
            groups[key] = groups[key] + group if key in groups else group
        if len(groups) > (MAX_GROUPS + 2) * len({at for at, _ in groups}):
            raise InputError(f"by: a column has more than {MAX_GROUPS} different values.")
        return TargetSums(
            groups,
            {**other.unknown, **self.unknown},
            self.left_out + other.left_out,
            tuple(dict.fromkeys(self.notes + other.notes)),
        )

    @property
    def everyone(self) -> GroupSums:
        return self.groups[EVERYONE]

    def checked(self, name: object, source: Description, support: Support) -> TargetSums:
        """Refuse what only the whole of a target shows, and no one partition of it."""
        if EVERYONE not in self.groups or self.everyone.values.total.units < 2:
            raise InputError(
                f'Target "{name}" needs at least 2 rows that are not empty and have a weight.'
            )
        check_clusters(self.everyone.values.n_units, f'target "{name}"')
        for at in np.flatnonzero(support.split(self.everyone.support_means).missing > 1 - 1e-9):
            raise InputError(
                f'Target "{name}": column "{source.fields[at].name}" is empty in every row. '
                "Fill it in, or leave it out of the features."
            )
        return self


def sum_target(
    target: Target, source: Description, support: Support, model: OutcomeModel | None
) -> TargetSums:
    """Sum a target's rows by group. With no model, only what every method shares is summed."""
    survey, masks = target.survey, [group.members for group in target.groups]
    count, groups = len(survey.rows), {}
    if count:
        values = np.full(count, source.mean) if model is None else model.boosted(target.columns)
        totals: list[Any] = [0.0, 0.0, 0.0]
        for rows in chunks(count, max(len(masks), len(target.columns), 64), 1024):
            weights = np.array([mask[rows] for mask in masks]) * survey.weights[rows]
            y = (
                np.full(weights.shape[1], np.nan)
                if target.observed is None
                else target.observed[rows]
            )
            known = 1.0 * ~np.isnan(y)
            parts = (
                support.sums(target.columns, rows, weights),
                model.sums(target.columns, rows, weights, values) if model else weights[:, :0],
                np.column_stack(
                    [(weights > 0) @ known, weights @ known, weights @ np.nan_to_num(y)]
                ),
            )
            totals = [total + part for total, part in zip(totals, parts, strict=True)]
        sums = zip(
            target.groups, mean_sums(survey, values - source.mean, masks), *totals, strict=True
        )
        groups = {group.key: GroupSums(group.label, *parts) for group, *parts in sums}
    return TargetSums(groups, target.unknown, Counter(survey.left_out), target.notes)
