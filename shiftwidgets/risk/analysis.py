"""One grid, fitted: its estimates, intervals and tests."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from ..crossfit.engine import Engine
from ..crossfit.fits import Linearised, Term
from ..crossfit.influence import expand
from ..crossfit.quantity import Loss, Metric, Pilot, Quantity, contrast, mean_of, outcome_mean
from ..crossfit.sites import Sites
from ..data import numbers
from ..data.arrays import FloatArray
from ..data.errors import first_few
from ..data.groups import OVERALL, Group
from ..data.notes import Note, Topic
from ..inference.intervals import Uncertainty
from ..inference.spread import AcrossSites
from ..learning.misfit import misfit_notes
from .events import FoldRecord, FoldReporter
from .metrics.catalogue import spoken
from .question import Question
from .sample import MIN_TARGET_UNITS
from .specification import Test, specification_test

Key = tuple[Metric, Group | None]


@dataclass(frozen=True)
class Reading:
    """A quantity's figures in one grid; NaN where the data cannot give them.

    Where they allow for a spread between `sites`, `exact` holds those that do not.
    """

    estimate: float
    se: float = math.nan
    ci_low: float = math.nan
    ci_high: float = math.nan
    uncertainty: Uncertainty | None = None
    test: Test | None = None
    sites: Sites | None = None
    exact: Reading | None = None

    @property
    def figures(self) -> dict[str, float]:
        return {name: getattr(self, name) for name in ("estimate", "se", "ci_low", "ci_high")}

    @property
    def p_value(self) -> float:
        return self.test.p_value if self.test else math.nan

    @property
    def misfit(self) -> float:
        return self.uncertainty.misfit if self.uncertainty else 0.0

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

        def weights() -> np.ndarray:
            fit.fit([], lambda repeat, fold: reporter.waiting())
            return fit.pilot()

        groups: list[Group | None] = [None, *question.groups]
        pilot_of = partial(Pilot, weights, fit.shares[0], fit.layout.columns[0], common={})
        self.pilots = {group: pilot_of(group) for group in groups}
        self.quantities: dict[Key, Quantity] = {
            (metric, group): metric.build(self.pilots[group]).within(group)
            for metric in question.metrics
            for group in groups
        }
        self._level = _outcome_level(question) if self.shares_rows else None
        is_tested = baseline is not None and question.tests_level
        if not is_tested and max(fit.source_counts.values(), default=0) < 2:
            self._level = None
        self._fit_folds(reporter)
        for pilot in self.pilots.values():
            # The listener belongs to this one run, and may not be pickled.
            pilot.find_weights = fit.pilot
        if baseline is not None:
            # The tests need these from the baseline too, and one pass over its folds fits them all.
            baseline.fit.fit(self._terms)
        # A loss can be blind to a difference in the outcome's level, so that is always read.
        self.outcome_reading: Reading | None = None
        asked = [q for (m, group), q in self.quantities.items() if m.name == "mean" and not group]
        mean = self._level or next(iter(asked), None)
        self.outcome_reading = self.read(mean) if mean else None
        self.readings: dict[Key, Reading] = {}
        for (metric, group), quantity in self.quantities.items():
            whole = self.readings[metric, None] if group else None
            known = self.outcome_reading if quantity is mean else None
            self.readings[metric, group] = known or self.read(quantity, whole=whole)
        self._move_folds(next(iter(self.readings.values())))

    def _move_folds(self, watched: Reading) -> None:
        """The spread is known only after the last fold, and then moves them all alike."""
        move = watched.estimate - (watched.exact or watched).estimate
        self.folds = [
            (repeat, fold, value and value + move, running and running + move)
            for repeat, fold, value, running in self.folds
        ]

    @property
    def _terms(self) -> list[Term]:
        wanted = [*self.quantities.values(), *([self._level] if self._level else [])]
        return [*self.fit.terms(quantity) for quantity in wanted]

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

        fit.fit(self._terms, on_fold)

    def read(
        self,
        quantity: Quantity,
        level: float | None = None,
        test: bool = True,
        whole: Reading | None = None,
    ) -> Reading:
        """The spread in the outcome's mean informs a loss's, and that of the `whole` a group's."""
        fit, base, level = self.fit, self.baseline, level or self.level
        linear = fit.linearise(quantity)
        if math.isnan(linear.value):
            return Reading(math.nan)
        if not self._has_enough(quantity.group):
            low, high = quantity.bounds
            return Reading(min(max(linear.value, low), high), math.nan, _finite(low), _finite(high))
        expansion = expand(fit, linear)
        error = self.engine.uncertainty(expansion)
        exact = _reading(linear, error, level)
        if not self.shares_rows:
            return exact
        own_weights, like = base.fit.shares[-1] if base else None, whole or self.outcome_reading
        sites = self.engine.sites(expansion, own_weights, like.sites if like else None)
        allows = any(each.spread for each in sites.blocks)
        is_linear = len(linear.terms) == 1
        found, curvature = None, 0.0
        if (
            base is not None
            and base._has_enough(quantity.group)
            and (test or (allows and not is_linear))
        ):
            alone = expand(base.fit, linear)
            found = specification_test(
                fit, expansion, alone, abs(exact.estimate) + exact.se, error.misfit
            )
            if allows and not is_linear:
                own = base.fit.linearise(quantity).value
                curvature = float(np.nan_to_num(own - linear.value + found.bias.value))
        if not allows:
            return replace(exact, test=found, sites=sites)
        allowed = _reading(linear, sites.allow(error, curvature), level)
        return replace(allowed, test=found, sites=sites, exact=exact)

    def read_contrast(
        self, first: Key, second: Key, log_ratio: bool = False, level: float | None = None
    ) -> Reading:
        """Its estimate is that of the two readings, though each leans on the sources in its own
        degree; its interval rests on the spread of the contrast itself."""
        quantity = contrast(self.quantities[first], self.quantities[second], log_ratio=log_ratio)
        ends = np.array([self.readings[key].estimate for key in (first, second)])
        if not all(self._has_enough(group) for _, group in (first, second)):
            is_defined = not log_ratio or ends.min() > 0
            return Reading(
                float(np.subtract(*(np.log(ends) if log_ratio else ends)))
                if is_defined
                else math.nan
            )
        found = self.read(quantity, level, test=False)
        if not isinstance(found.uncertainty, AcrossSites) or (log_ratio and ends.min() <= 0):
            return found
        error = found.uncertainty.about(float(np.subtract(*(np.log(ends) if log_ratio else ends))))
        return Reading(*error.figures(level or self.level), error)

    def influence(self, quantity: Quantity, reading: Reading) -> FloatArray:
        """Each row's part in a reading that may lean toward the target's labels."""
        linear = self.fit.linearise(quantity)
        exact = expand(self.fit, linear).influence
        if not isinstance(reading.uncertainty, AcrossSites) or self.baseline is None:
            return exact
        leaning = reading.uncertainty.mixture.leaning
        return exact + leaning * (expand(self.baseline.fit, linear).influence - exact)

    def p_sources(self, reading: Reading) -> float:
        """Whether the sources agree, in this quantity and in the outcome's mean (Bonferroni)."""
        both = (
            each.sites.p_value for each in (reading, self.outcome_reading) if each and each.sites
        )
        distinct = {round(p, 12) or p for p in both if not math.isnan(p)}
        return min(len(distinct) * min(distinct), 1.0) if distinct else math.nan

    def _has_enough(self, group: Group | None) -> bool:
        if group is None:
            return True
        sample = self.question.sample
        rows = sample.in_target if self.shares_rows else self.fit.layout.members[-1]
        return sample.sampling.count_units(rows & group.mask) >= MIN_TARGET_UNITS

    @cached_property
    def notes(self) -> list[Note]:
        notes = [*overlap.notes() for overlap in self.engine.overlaps]
        if notes and self.fit.problem.chances is not None and not self.shares_rows:
            expansions = map(self.engine.expand, self.quantities.values())
            is_felt = (np.any(o.allowance(e)) for e in expansions for o in self.engine.overlaps)
            notes = notes if any(is_felt) else []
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
            if any(metric.term for metric in self.question.metrics):
                text += " Nor has a term a value where it is constant, or repeats others."
            notes.append(Note(Topic.UNDEFINED, text, serious=True))
        notes += misfit_notes({describe(key): each.misfit for key, each in self.readings.items()})
        return notes + self.rejections

    @cached_property
    def rejections(self) -> list[Note]:
        """A note for each of the two tests that rejects, allowing for how many were made."""
        named = {describe(key): reading for key, reading in self.readings.items()}
        if self._level is not None and self.outcome_reading is not None:
            named["the outcome's mean"] = self.outcome_reading
        notes, allows = [], any(reading.exact for reading in self.readings.values())
        tests = {name: reading.test for name, reading in named.items() if reading.test}
        if name := _worst({name: test.p_value for name, test in tests.items()}, self.level):
            evidence = numbers.p_phrase(tests[name].p_value) + (
                f" for {name}" if len(tests) > 1 else ""
            )
            text = (
                f"The test rejects this assumption ({evidence}): with exact sharing the estimate "
                f"differs from target-only by {numbers.number(tests[name].bias.value)}"
            )
            text += ". The one shown allows for a spread." if allows else ", so it may be biased."
            if named[name].misfit:
                text += " The fit is in doubt, and may be the cause."
            if any(not prediction.trained_here for prediction in self.question.predictions):
                text += " A model that was trained on these source rows would also cause this."
            notes.append(Note(Topic.REJECTED, text, serious=True))
        if self.fit.p_mixture < 1 - self.level:
            text = (
                f"The test rejects this assumption ({numbers.p_phrase(self.fit.p_mixture)}): no "
                "mix of the sources' classes has the target's features. The estimate may be biased."
            )
            notes.append(Note(Topic.REJECTED, text, serious=True))
        between = {name: reading.sites.p_value for name, reading in named.items() if reading.sites}
        if name := _worst(between, self.level):
            evidence = f"{numbers.p_phrase(between[name])} for {name}"
            result = (
                "and the intervals allow for it" if allows else "so the intervals are too narrow"
            )
            text = f"The sources disagree among themselves ({evidence}), {result}."
            notes.append(Note(Topic.DISAGREEMENT, text, serious=not allows))
        return notes


def _worst(p_values: dict[str, float], level: float) -> str | None:
    """The test with the smallest p-value, if that is significant among them all."""
    known = {name: p for name, p in p_values.items() if not math.isnan(p)}
    worst = min(known, key=known.__getitem__, default=None)
    return worst if worst and known[worst] * len(known) < 1 - level else None


def _outcome_level(question: Question) -> Quantity | None:
    """The outcome's mean, or the share of its commonest class, unless that is asked for already."""
    outcome = question.outcome
    if outcome is None or (
        question.stored_loss is None and any(m.name == "mean" for m in question.metrics)
    ):
        return None
    if outcome.kind != "multiclass":
        return outcome_mean(outcome)
    commonest = np.bincount(outcome.values[question.labelled].astype(int)).argmax()
    return mean_of(Loss(1.0 * (outcome.values == commonest), is_indicator=True), (0.0, 1.0))


def _reading(linear: Linearised, error: Uncertainty, level: float) -> Reading:
    return Reading(*linear.limited(error, level).figures(level), error)


def _finite(limit: float) -> float:
    return limit if math.isfinite(limit) else math.nan


def group_name(group: Group | None) -> str:
    return OVERALL if group is None else group.name


def describe(key: Key) -> str:
    metric, group = key
    model = f" of {metric.model}" if metric.model else ""
    return f"{spoken(metric.label)}{model}{f' in {group.name}' if group else ''}"
