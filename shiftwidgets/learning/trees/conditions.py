"""A yes-or-no question about one feature: the unit of tree splits and of audited subgroups."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...data.arrays import BoolArray
from ...data.columns import Column

_LEVELS_NAMED = 4


@dataclass(frozen=True)
class Condition:
    """`feature > threshold`, or `feature in levels` where there is no threshold.

    `missing` says whether a missing value passes, and `negated` reverses the whole answer.
    """

    feature: int
    threshold: float | None = None
    levels: tuple[float, ...] = ()
    missing: bool = False
    negated: bool = False

    def holds(self, columns: Sequence[Column]) -> BoolArray:
        values = columns[self.feature].values
        if self.threshold is None:
            passed = np.zeros(len(values), dtype=bool)
            for level in self.levels:
                passed |= values == level
        else:
            passed = values > self.threshold
        if self.missing:
            passed |= np.isnan(values)
        return ~passed if self.negated else passed

    def opposite(self) -> Condition:
        return replace(self, negated=not self.negated)

    def describe(self, columns: Sequence[Column]) -> str:
        column = columns[self.feature]
        missing = np.isnan(column.values)
        if self.threshold is None:
            return self._describe_levels(column)
        if (missing | (column.values == 0) | (column.values == 1)).all():
            text = f"not {column.name}" if self.negated else str(column.name)
        else:
            text = f"{column.name} {'≤' if self.negated else '>'} {self.threshold:.10g}"
        return f"({text} or missing)" if self.missing != self.negated and missing.any() else text

    def _describe_levels(self, column: Column) -> str:
        chosen, negated, names = list(self.levels), self.negated, column.levels
        if names and negated and not self.missing and len(chosen) < len(names) <= 2 * len(chosen):
            chosen, negated = [code for code in range(len(names)) if code not in chosen], False
        labels = [names[int(code)] if names else f"{code:g}" for code in chosen]
        labels += ["missing"] * self.missing
        if len(labels) > _LEVELS_NAMED:
            labels[_LEVELS_NAMED - 1 :] = [f"{len(labels) - _LEVELS_NAMED + 1} more"]
        return f"{column.name} is {'not ' * negated}{' or '.join(labels) or 'a common level'}"


def describe_all(conditions: Iterable[Condition], columns: Sequence[Column]) -> str:
    """A conjunction in words, without the thresholds that a later, tighter one makes idle."""
    kept: dict[object, Condition] = {}
    for condition in conditions:
        key = condition if condition.threshold is None else (condition.feature, condition.negated)
        kept[key] = condition
    return " and ".join(condition.describe(columns) for condition in kept.values()) or "all rows"
