"""One grid, fitted: its estimates, intervals and tests."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import stdtrit

from ..crossfit.engine import Engine
from ..crossfit.influence import expand
from ..crossfit.quantity import Metric, Quantity
from ..data import numbers
from ..data.errors import first_few
from ..data.groups import OVERALL, Group
from ..data.notes import Note, Topic
from ..inference.intervals import Uncertainty
from ..inference.multiplicity import holm
from .events import FoldRecord, FoldReporter
from .question import Question
from .sample import MIN_TARGET_UNITS
from .specification import Test, specification_test

SPOKEN = {
    "brier": "Brier score",
    "auc": "AUC",
    "f1": "F1 score",
    "log_loss": "log loss",
    "error": "error rate",
    "squared_error": "mean squared error",
    "absolute_error": "mean absolute error",
}


@dataclass(frozen=True)
class Reading:
    """A quantity's figures in one grid; NaN where the data cannot give them."""

    estimate: float
    se: float = math.nan
    ci_low: float = math.nan
    ci_high: float = math.nan
    uncertainty: Uncertainty | None = None
    test: Test | None = None

    @property
    def figures(self) -> dict[str, float]:
        return {name: getattr(self, name) for name in ("estimate", "se", "ci_low", "ci_high")}

    @property
    def p_value(self) -> float:
        return self.test.p_value if self.test else math.nan

    def gain_over(self, alone: Reading | None) -> float:
        return 1 - (self.se / alone.se) ** 2 if alone is not None and alone.se > 0 else math.nan


class Analysis:
    """`baseline` is the target-only analysis, where the target has labels and this is another."""

    def __init__(
        self,
        question: Question,
        engine: Engine,
        level: float,
        baseline: Analysis | None,
        reporter: FoldReporter,
    ) -> None:
        self.question, self.engine, self.level, self.baseline = question, engine, level, baseline
        self.fit = fit = engine.fit
        self.shares_rows = any((rows & ~fit.in_target).any() for rows in fit.layout.members)
        self.folds: list[FoldRecord] = []

        def pilot() -> np.ndarray:
            fit.fit([], lambda repeat, fold: reporter.waiting())
            return fit.pilot()

        groups: list[Group | None] = [None, *question.groups]
        self.quantities: dict[tuple[Metric, Group | None], Quantity] = {
            (metric, group): metric.build(_within(pilot, group)).within(group)
            for metric in question.metrics
            for group in groups
        }
        self._fit_folds(reporter)
        if baseline is not None:
            # The tests need these from the baseline too, and one pass over its folds fits them all.
            baseline.fit.fit([t for each in self.quantities.values() for t in fit.terms(each)])
        self.readings = {key: self.read(quantity) for key, quantity in self.quantities.items()}

    def _fit_folds(self, reporter: FoldReporter) -> None:
        fit, watched = self.fit, next(iter(self.quantities.values()))
        sums = []

        def value(total: np.ndarray) -> float | None:
            if not total[0].all():
                return None
            found = float(watched.combine((total[1:] / total[0]).sum(axis=1))[0])
            return found if math.isfinite(found) else None

        def on_fold(repeat: int, fold: int) -> None:
            sums.append(fit.fold_sums(watched, repeat, fold))
            self.folds.append((repeat, fold, value(sums[-1]), value(np.sum(sums, axis=0))))
            reporter.fold(self.folds[-1])

        fit.fit([term for each in self.quantities.values() for term in fit.terms(each)], on_fold)

    def read(self, quantity: Quantity, level: float | None = None, test: bool = True) -> Reading:
        fit, level = self.fit, level or self.level
        linear = fit.linearise(quantity)
        if math.isnan(linear.value):
            return Reading(math.nan)
        if not self._has_enough(quantity.group):
            value = min(max(linear.value, quantity.bounds[0]), quantity.bounds[1])
            return Reading(
                value, math.nan, _finite(quantity.bounds[0]), _finite(quantity.bounds[1])
            )
        expansion = expand(fit, linear)
        error = self.engine.uncertainty(expansion)
        _, se, low, high = error.figures(level)
        if quantity.limits is not None:
            low, high = map(_finite, quantity.limits(linear.means, error, level))
            implied = (high - low) / 2 / stdtrit(error.df, (1 + level) / 2)
            se = implied if math.isfinite(implied) else se
        found = None
        base = self.baseline
        if test and base is not None and self.shares_rows and base._has_enough(quantity.group):
            alone = expand(base.fit, linear)
            found = specification_test(fit, expansion, alone, abs(error.value) + se)
        return Reading(error.value, float(se), float(low), float(high), error, found)

    def _has_enough(self, group: Group | None) -> bool:
        if group is None:
            return True
        sample = self.question.sample
        rows = sample.in_target if self.shares_rows else self.fit.layout.members[-1]
        return sample.sampling.count_units(rows & group.mask) >= MIN_TARGET_UNITS

    @cached_property
    def notes(self) -> list[Note]:
        notes = [note for overlap in self.engine.overlaps for note in overlap.notes()]
        blank = [
            describe(key)
            for key, reading in self.readings.items()
            if math.isnan(reading.se + reading.ci_low + reading.ci_high)
        ]
        if blank:
            text = (
                f"{first_few(blank, 4, '; ')}: the "
                "target has too few rows, events or predicted events for a full interval."
            )
            notes.append(Note(Topic.UNDEFINED, text, serious=True))
        tests = {key: reading.test for key, reading in self.readings.items() if reading.test}
        if tests:
            adjusted = holm(np.array([test.p_value for test in tests.values()]))
            if adjusted.min() < 1 - self.level:
                notes.append(self._rejection(*list(tests.items())[adjusted.argmin()], len(tests)))
        return notes

    def _rejection(self, key: tuple[Metric, Group | None], test: Test, count: int) -> Note:
        text = (
            f"The test rejects this assumption ({numbers.p_phrase(test.p_value)}"
            f"{f' for {describe(key)}' if count > 1 else ''}): the estimate differs from "
            f"target-only by {numbers.number(test.bias.value)}, so it may be biased."
        )
        if any(not prediction.trained_here for prediction in self.question.predictions):
            text += " A model that was trained on these source rows would also cause this."
        return Note(Topic.REJECTED, text, serious=True)


def _within(pilot: Callable[[], np.ndarray], group: Group | None) -> Callable[[], np.ndarray]:
    return pilot if group is None else lambda: pilot() * group.mask


def _finite(limit: float) -> float:
    return limit if math.isfinite(limit) else math.nan


def group_name(group: Group | None) -> str:
    return OVERALL if group is None else group.name


def describe(key: tuple[Metric, Group | None]) -> str:
    metric, group = key
    model = f" of {metric.model}" if metric.model else ""
    return f"{SPOKEN.get(metric.name, metric.name)}{model}{f' in {group.name}' if group else ''}"
