"""Sums over a target's rows that add up across partitions."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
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
from ..observed import ObservedSums
from ..respondents import Inputs
from ..target import EVERYONE, GroupKey, Target
from .model import OutcomeModel


@dataclass(frozen=True, eq=False)
class GroupSums:
    """One group's weighted sums: of its predictions less the source's mean, and of what `Support`
    and `OutcomeModel` ask for."""

    label: str
    values: MeanSums
    support: FloatArray
    model: FloatArray

    def __add__(self, other: GroupSums) -> GroupSums:
        return GroupSums(
            self.label,
            self.values + other.values,
            self.support + other.support,
            self.model + other.model,
        )

    @property
    def support_means(self) -> FloatArray:
        return self.support / self.values.total.w

    def uncovered(self, source: Inputs, support: Support) -> Uncovered:
        return support.uncovered(self.support_means, self.values.effective_rows, source.fields)

    @property
    def lack(self) -> Caution | None:
        """Why the group cannot show its sampling error, if it cannot."""
        if self.values.n_units > 1 or self.values.is_census:
            return None
        return Caution(
            Trouble.NO_INTERVAL, f"one target {'cluster' if self.values.clustered else 'row'}"
        )


@dataclass(frozen=True, eq=False)
class TargetSums:
    """The sums of each group that has rows, by the group's key."""

    groups: Mapping[GroupKey, GroupSums]
    unknown: Mapping[int, tuple[str, ...]]
    left_out: Counter[str]
    notes: tuple[Note, ...]
    observed: ObservedSums = field(default_factory=dict)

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
            {
                **self.observed,
                **{k: x + self.observed.get(k, 0) for k, x in other.observed.items()},
            },
        )

    @property
    def everyone(self) -> GroupSums:
        return self.groups[EVERYONE]

    def checked(self, name: object, source: Inputs, support: Support) -> TargetSums:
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
    target: Target, support: Support, model: OutcomeModel | None, centre: float
) -> TargetSums:
    """Sum a target's rows by group. With no model, only what every method shares is summed."""
    survey, masks = target.survey, [group.members for group in target.groups]
    count, groups = len(survey.rows), {}
    if count:
        values = np.full(count, centre) if model is None else model.boosted(target.columns)
        totals: list[Any] = [0.0, 0.0]
        for rows in chunks(count, max(len(masks), len(target.columns), 64), 1024):
            weights = np.array([mask[rows] for mask in masks]) * survey.weights[rows]
            parts = (
                support.sums(target.columns, rows, weights),
                model.sums(target.columns, rows, weights, values) if model else weights[:, :0],
            )
            totals = [total + part for total, part in zip(totals, parts, strict=True)]
        sums = zip(target.groups, mean_sums(survey, values - centre, masks), *totals, strict=True)
        groups = {group.key: GroupSums(group.label, *parts) for group, *parts in sums}
    return TargetSums(groups, target.unknown, Counter(survey.left_out), target.notes)
