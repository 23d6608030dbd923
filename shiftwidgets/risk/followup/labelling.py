"""Which of the target's rows to label next, and what such labels would buy.

With shares t, a loss's conditional variance v and chances p of a label, the labels' part of the
variance is the sum of t^2 v / p. It is least where p follows t sqrt(v).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import scipy
from scipy import special

from ...crossfit.out_of_fold import out_of_fold
from ...crossfit.quantity import Metric, zero_missing
from ...data.arrays import BoolArray, FloatArray, IntArray
from ...data.errors import InputError, check_count
from ...learning.folds import shuffled_order
from ..analysis import Analysis
from ..specification import POWER

# Added to every row's variance, as a share of the mean one, since the fit may be wrong about it.
_CAUTION = 0.02


@dataclass(frozen=True, eq=False)
class Labelling:
    analysis: Analysis
    metric: Metric

    @cached_property
    def rows(self) -> IntArray:
        """The target's."""
        return np.flatnonzero(self.analysis.question.sample.in_target)

    @cached_property
    def _is_labelled(self) -> BoolArray:
        question = self.analysis.question
        return (question.labelled | question.censored)[self.rows]

    @cached_property
    def _shares(self) -> FloatArray:
        weights = self.analysis.fit.problem.sampling.weights[self.rows]
        return weights / weights.sum()

    @cached_property
    def _so_far(self) -> FloatArray:
        """Each row's chance of having a label already: as given, or else as fitted."""
        known, alone = self.analysis.question.chances, self.analysis.baseline or self.analysis
        if known is not None:
            return known[self.rows]
        if not self._is_labelled.any():
            return np.zeros(len(self.rows))
        weights = (
            alone.fit.mean_weight(len(alone.fit.shares) - 1)[self.rows] if alone.fit.weights else 0
        )
        is_even = np.std(weights) <= 0.2 * np.mean(weights)
        return (
            np.full(len(self.rows), self._is_labelled.mean())
            if is_even
            else 1 / np.maximum(weights, 1)
        )

    @cached_property
    def moments(self) -> FloatArray:
        """The linearised loss's mean and variance in each of the target's rows.

        The sources' labels and a column that only the target has may each know what the other does
        not, so where there are both, the two fits are averaged.
        """
        analysis, alone = self.analysis, self.analysis.baseline
        found = [self._moments_by(analysis)]
        if alone is not None and _names(alone) - _names(analysis):
            found.append(self._moments_by(alone))
        return np.mean(found, axis=0)

    def _moments_by(self, analysis: Analysis) -> FloatArray:
        linear = self.analysis.fit.linearise(self.analysis.quantities[self.metric, None])
        if np.isnan(linear.value):
            raise InputError("The estimate is undefined so far. Label some rows at random first.")
        problem, layout = analysis.fit.problem, analysis.fit.layout
        columns = [c for block in layout.columns for c in block if c.name in _names(analysis)]
        split = problem.split(0)

        def mean_of(values: FloatArray) -> FloatArray:
            return out_of_fold(problem, columns, [values], layout.members[-1], split)[0]

        if (slope := linear.slope) is not None and layout.event is not None:
            y = zero_missing(layout.event)
            chance = mean_of(y).clip(0, 1)
            mean, variance = linear.loss + slope * (chance - y), slope**2 * chance * (1 - chance)
        elif len(ends := np.unique(linear.loss[layout.members[-1]])) == 2:
            chance, size = mean_of(1.0 * (linear.loss == ends[1])).clip(0, 1), ends[1] - ends[0]
            mean, variance = ends[0] + size * chance, size**2 * chance * (1 - chance)
        else:
            mean = mean_of(linear.loss)
            distances = np.abs(linear.loss - mean)
            variance = mean_of(distances).clip(0) ** 2
            known = layout.members[-1]
            variance *= np.mean(distances[known] ** 2) / (variance[known].mean() or 1.0)
        return np.array([mean, variance])[:, self.rows]

    def _check(self, count: object) -> int:
        if not (left := int((~self._is_labelled).sum())):
            raise InputError("Every row of the target has its label. Add the unlabelled rows.")
        return check_count("The number of rows to label", count, 1, left)

    def chances(self, count: int, at_random: bool = False) -> FloatArray:
        """Each row's chance of a label, old or new, after `count` more."""
        variance, before = self.moments[1], self._so_far
        sizes = self._shares * np.sqrt(variance + (_CAUTION * (self._shares @ variance) or 1.0))

        def after(scale: float) -> FloatArray:
            if at_random:
                return before + (1 - before) * special.expit(scale)
            return np.clip(np.exp(scale) * sizes / sizes.max(), before, 1)

        def excess(scale: float) -> float:
            return float(self._new(after(scale)).sum() - count)

        return after(scipy.optimize.brentq(excess, -60, 60, xtol=1e-13) if excess(60) > 0 else 60)

    def _new(self, chances: FloatArray) -> FloatArray:
        """Those of the rows that have no label yet."""
        return ~self._is_labelled * (chances - self._so_far) / (1 - self._so_far).clip(1e-12)

    def draw(self, count: object, seed: int) -> tuple[FloatArray, BoolArray]:
        """The chances, and just `count` rows drawn with them, systematically in a random order."""
        chances = self.chances(self._check(count))
        columns = [*block for block in self.analysis.fit.layout.columns]
        order = np.searchsorted(self.rows, shuffled_order(columns, self.rows, seed))
        # A later round must not repeat the first one's start.
        start = np.random.default_rng([seed, int(self._is_labelled.sum())]).uniform(1e-6, 1 - 1e-6)
        passed = np.floor(start + np.append(0, self._new(chances)[order].cumsum()))
        chosen = np.zeros(len(order), dtype=bool)
        chosen[order] = np.diff(passed) > 0
        return chances, chosen

    def plan(self, counts: Sequence[int] | None) -> pd.DataFrame:
        analysis, left = self.analysis, int((~self._is_labelled).sum())
        self._check(1)
        if counts is None:
            steps = np.geomspace(min(20, left), min(left, 2000), 8)
            counts = sorted({min(int(float(f"{step:.1g}")), left) for step in steps})
        (mean, variance), shares = self.moments, self._shares
        settled = shares**2 @ (mean - shares @ mean) ** 2
        critical = special.ndtri((1 + analysis.level) / 2)
        reading = analysis.readings[self.metric, None]
        of_grid = max((reading.exact or reading).se ** 2 - settled, 0)
        rows = []
        for count in map(self._check, np.atleast_1d(counts).tolist()):
            chosen, random = (
                shares**2 @ (variance / self.chances(count, x)) for x in (False, True)
            )
            widths = (2 * critical * np.sqrt(settled + each) for each in (chosen, random))
            seen = (critical + special.ndtri(POWER)) * np.sqrt(chosen + of_grid)
            saving = 1 - (settled + chosen) / (settled + random or 1.0)
            rows.append((count, *widths, saving, seen if analysis.shares_rows else np.nan))
        return pd.DataFrame(
            rows, columns=["added", "width", "width_at_random", "saving", "detectable"]
        )


def _names(analysis: Analysis) -> set[object]:
    """The columns of its blocks that are known before a row is labelled."""
    question = analysis.question
    answers = {each.name for each in (question.outcome, question.stored_loss) if each}
    return {c.name for block in analysis.fit.layout.columns for c in block} - answers
