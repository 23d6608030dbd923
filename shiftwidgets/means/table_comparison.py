"""The source beside a target's rows: a sample, or a census table cut into rows."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..data.arrays import BoolArray, FloatArray, IntArray
from ..data.columns import Column, stack
from ..data.design import Design
from ..data.notes import Note
from ..data.survey import SurveyColumns
from ..data.table import column_if_present
from ..inference.estimate import Estimate
from ..inference.overlap import Caution, Uncovered
from ..inference.variance import Sampling
from ..learning.folds import interleaved, shuffled_order
from ..learning.misfit import Imbalance
from .comparison import Comparison
from .noise import RowNoise
from .options import MethodOptions
from .outcome.sums import TargetSums, sum_target
from .respondents import Respondents
from .source import Description
from .target import Extent, TargetGroup, read_observed, read_target
from .target_result import small_in_target, target_notes
from .weighting.balance import balance_table
from .weighting.calibration import Calibrator
from .weighting.constraints import of_table
from .weighting.linear_design import LinearDesign
from .weighting.propensity import Pair, Propensity, fit_logistic, fit_with_learner


class TableComparison(Comparison):
    def __init__(
        self,
        rows: Respondents,
        name: Any,
        options: MethodOptions,
        table: Any,
        design: SurveyColumns,
    ) -> None:
        super().__init__(rows, name, options)
        self.target = read_target(table, name, rows.inputs, rows.by, design)
        self.groups, weights = self.target.groups, self.target.survey.weights
        self.extent = Extent.of(table, len(weights), weights.sum())

    @property
    def sums(self) -> TargetSums:
        """The sums under whichever model has been summed, for the parts that need none."""
        return self.once("sums", lambda: self.sums_under(None, 0.0))

    def sums_under(self, model: Any, centre: float) -> TargetSums:
        support = self.rows.support
        sums = sum_target(self.target, support, model, centre)
        self._made.setdefault("sums", sums.checked(self.name, self.rows.inputs, support))
        return sums

    @cached_property
    def target_weights(self) -> FloatArray:
        """Scaled, like the source's, to sum to their effective size."""
        everyone = self.sums.everyone.values
        return self.target.survey.weights * (everyone.effective_rows / everyone.total.w)

    @cached_property
    def pair(self) -> Pair:
        theirs = LinearDesign(self.rows.basis, self.target.columns)
        return Pair(self.rows.matrix, theirs, self.rows.weights, self.target_weights)

    @cached_property
    def propensity(self) -> Propensity:
        return self.fit_propensity(self.pair)

    @cached_property
    def columns(self) -> list[Column]:
        return stack(self.rows.columns, self.target.columns)

    @cached_property
    def design(self) -> Design:
        ours, theirs = self.rows.survey, self.target.survey
        return ours.design.above(theirs.design, len(ours.rows), len(theirs.rows))

    def fit_propensity(self, pair: Pair) -> Propensity:
        learner, rows = self.options.propensity_learner, self.rows
        if learner is None:
            return fit_logistic(pair)
        clusters = self.design.clusters
        return fit_with_learner(learner, pair, self.columns, clusters, rows.folds, rows.seed)

    def _calibrator(self, crossed: bool) -> Calibrator:
        count, frames = len(self.rows), (self.rows.survey.frame, self.target.survey.frame)

        def spelled(column: Column, row: int) -> Any:
            frame = frames[row >= count]
            name = column_if_present(frame, column.name)
            return (
                column.values[row]
                if name is None
                else frame[name].iloc[row - count * (row >= count)]
            )

        shares = self.target_weights / self.target_weights.sum()
        is_census = self.sums.everyone.values.is_census
        constraints = of_table(self.columns, shares, spelled, is_census, crossed)
        return Calibrator(
            constraints, self.rows.weights, self.options.bounds, None if is_census else shares
        )

    def members(self, group: TargetGroup) -> BoolArray:
        return group.among(self.rows.columns)

    def misfit(
        self, group: TargetGroup, weights: FloatArray, residuals: FloatArray, like: FloatArray
    ) -> float:
        def check() -> tuple[FloatArray, Imbalance]:
            excess = self._excess(like, True)
            return like, Imbalance(self.columns, self._order, excess, self.design.clusters)

        if not (imbalance := self.once(("imbalance", id(like)), check)[1]):
            return 0.0
        nothing = np.zeros(len(self.target_weights))
        rows = np.append(self.rows.weights * (weights > 0), nothing)
        centred = np.append(residuals - np.average(residuals, weights=weights), nothing)
        return imbalance.bias(self._excess(weights, group.members), centred, rows)

    def _excess(self, weights: FloatArray, members: BoolArray | bool) -> FloatArray:
        shares = self.target_weights * members
        return np.append(-weights / weights.sum(), shares / shares.sum())

    @cached_property
    def _order(self) -> IntArray:
        """The rows of both tables at random."""
        rows = np.arange(len(self.target_weights))
        theirs = shuffled_order(self.target.columns, rows, self.rows.seed, self.target_weights)
        return interleaved([self.rows.order, len(self.rows) + theirs])

    def sampling(self, group: TargetGroup, weights: FloatArray, mean: Estimate) -> Sampling:
        if len(mean.influence) == len(self.rows):
            return super().sampling(group, weights, mean)
        return self.both_samples(group)

    def both_samples(self, group: TargetGroup) -> Sampling:
        """The two tables as independent samples, with the group's target rows as the core."""

        def make() -> Sampling:
            core = np.append(np.zeros(len(self.rows), dtype=bool), group.members)
            return Sampling(np.append(self.rows.weights, self.target_weights), core, self.design)

        return make() if group.at else self.once("both", make)

    def size(self, group: TargetGroup) -> tuple[float, RowNoise | None]:
        survey = self.target.survey
        weights = survey.weights * group.members
        if self.sums.everyone.values.is_census:
            return float(weights.sum()), None
        influence = np.append(np.zeros(len(self.rows)), weights)
        sampling = self.both_samples(self.groups[0])
        return float(weights.sum()), RowNoise(*sampling.parts_of_total(influence, len(self.rows)))

    def uncovered(self, group: TargetGroup, unmatched: FloatArray | None = None) -> Uncovered:
        found = self.sums.groups[group.key].uncovered(self.rows.inputs, self.rows.support)
        if unmatched is None:
            return found
        share = np.average(unmatched, weights=self.target_weights * group.members)
        return found.or_unmatched(float(share))

    def _lack(self, group: TargetGroup) -> Caution | None:
        return self.sums.groups[group.key].lack

    def observed(self, source: Description) -> FloatArray | None:
        return read_observed(self.target, self.name, source)

    def small_groups(self) -> set[str]:
        return super().small_groups() | small_in_target(self.sums)

    def notes(self) -> list[Note]:
        return target_notes(self.sums, self.rows.inputs, self.rows.support)

    def balance(self, weights: dict[str, FloatArray]) -> pd.DataFrame:
        rows = self.rows
        return balance_table(rows.basis, rows.inputs.fields, self.pair, rows.squares, weights)
