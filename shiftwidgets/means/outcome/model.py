"""A model of the outcome that gives any target its mean and interval, with no source row."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...data.arrays import FloatArray
from ...data.columns import Column
from ...inference.intervals import score_uncertainty
from ...learning.glm.basis import level_slots
from ...learning.glm.model import Model
from ...learning.learners import Predictor
from ...learning.support import Support
from ...mcboost.rounds import Round, replay
from ...mcboost.updates import Update
from ..group_estimate import GroupEstimate, line
from ..source import Description
from ..target import Target
from .closing_audit import ClosingAudit, slope_of
from .sums import GroupSums, TargetSums, moments, units_by_group


@dataclass(frozen=True, eq=False)
class OutcomeModel:
    """A start, MCBoost's rounds and the closing audit.

    Without `corrects`, the audit's correction is left out of the estimate and counted as bias.
    """

    start: Model | Predictor
    update: Update
    rounds: tuple[Round, ...]
    audit: ClosingAudit
    corrects: bool

    def boosted(self, columns: Sequence[Column]) -> FloatArray:
        predict = self.start.predict if isinstance(self.start, Model) else self.start
        prediction = predict(columns, np.arange(len(columns[0].values)))
        for stage in replay(self.rounds, columns, prediction, self.update):
            prediction = stage
        return prediction

    def predict(self, columns: Sequence[Column]) -> FloatArray:
        prediction, terms = self.boosted(columns), self.audit.terms
        for rows in terms.chunks(len(prediction)):
            correction = self.audit.correction(columns, rows, terms.design(columns, rows))
            prediction[rows] += slope_of(prediction[rows], self.update.binary) * correction
        return prediction

    def sums(
        self, target: Target, rows: slice, weights: FloatArray, values: FloatArray
    ) -> FloatArray:
        """Each group's sums for the source's part of the variance; corrects `values` in place."""
        audit, columns = self.audit, target.columns
        design = audit.terms.design(columns, rows)
        slope = slope_of(values, self.update.binary)
        correction = slope * audit.correction(columns, rows, design)
        sloped = weights * slope
        own, by_level = np.zeros(len(weights)), []
        for at, table in zip(audit.terms.basis.tabled, audit.tables, strict=True):
            slots = level_slots(columns[at], rows)
            own += sloped**2 @ table.variances[slots]
            by_level.append(
                np.array([np.bincount(slots, row, len(table.shares)) for row in sloped])
            )
        if self.corrects:
            values += correction
        return np.column_stack([weights @ correction, own, sloped @ design.T, *by_level])

    def source_error(self, cell: GroupSums) -> tuple[float, float, float]:
        """The variance that the source causes, its effective rows, and the audit's correction."""
        audit, sums = self.audit, cell.model / cell.weight
        means, at = sums[2 : 2 + audit.terms.width], 2 + audit.terms.width
        # Rows that fall in a level by chance are already in the target's part of the variance.
        by_level = -sums[1] / cell.weight
        for table in audit.tables:
            shares = sums[at : (at := at + len(table.shares))]
            by_level += (
                shares - table.shares * means[0] / table.shares.sum()
            ) ** 2 @ table.variances
        variance = float(means @ audit.covariance @ means + max(by_level, 0))
        return variance, audit.noise * means[0] / variance, float(sums[0])


def tally(
    target: Target, source: Description, support: Support, model: OutcomeModel | None
) -> TargetSums:
    """Sum a target's rows by group. With no model, only what every method shares is summed."""
    count = len(target.weights)
    cells = {}
    if count:
        values = np.full(count, source.mean) if model is None else model.boosted(target.columns)
        size = max(min(2**18 // max(len(target.groups), len(target.columns)), 4096), 1024)
        total = sum(
            _chunk_sums(target, slice(at, min(at + size, count)), source, support, model, values)
            for at in range(0, count, size)
        )
        ends = np.cumsum([10, 2 * len(support.low) + len(support.continuous), 2])
        units = units_by_group(target, values - source.mean)
        cells = {
            group.key: GroupSums(
                group.label,
                row[: ends[0]],
                row[ends[0] : ends[1]],
                row[ends[1] : ends[2]],
                row[ends[2] :],
                table,
            )
            for group, row, table in zip(target.groups, np.asarray(total), units, strict=True)
        }
    return TargetSums(
        cells, target.unknown, target.left_out, target.notes, target.clusters is not None
    )


def _chunk_sums(
    target: Target,
    rows: slice,
    source: Description,
    support: Support,
    model: OutcomeModel | None,
    values: FloatArray,
) -> FloatArray:
    members = np.array([group.members[rows] for group in target.groups], dtype=float)
    weights = members * target.weights[rows]
    of_model = [] if model is None else [model.sums(target, rows, weights, values[rows])]
    observed = np.zeros((len(weights), 2))
    if target.observed is not None:
        known = ~np.isnan(target.observed[rows])
        observed = weights @ np.array([known, np.where(known, target.observed[rows], 0)]).T
    # Values are centred, so that their squares lose no precision to a large mean.
    powers = members @ moments(target.weights[rows], values[rows] - source.mean).T
    return np.hstack([powers, support.sums(target.columns, rows, weights), observed, *of_model])


def _line(
    cell: GroupSums,
    counted: TargetSums,
    source: Description,
    support: Support,
    model: OutcomeModel,
    level: float,
) -> GroupEstimate:
    from_source, effective_n, correction = model.source_error(cell)
    effective_n = min(effective_n, source.rows)
    if lack := counted.lack(cell):
        return GroupEstimate(cell.label, None, effective_n, lack)
    from_target, third, target_df = counted.sampling_error(cell)
    value, variance = source.mean + cell.mean, from_source + from_target
    source_df = min(model.audit.df, np.inf if source.binary else max(effective_n - 1, 2))
    if source.binary:
        third += from_source * (1 - 2 * min(max(value, 0), 1)) / max(effective_n, 1)
    uncertainty = score_uncertainty(
        value,
        variance,
        variance**2 / (from_source**2 / source_df + from_target**2 / target_df),
        third_moment=third,
        bounds=source.bounds,
        jumps=source.jumps(effective_n),
    )
    gap = support.gap(cell.support / cell.weight, cell.effective_rows, source.fields)
    bias = 0.0 if model.corrects else correction
    return line(
        cell.label, uncertainty, effective_n, gap=gap, source=source, level=level, bias=bias
    )


def model_lines(
    counted: TargetSums, source: Description, support: Support, model: OutcomeModel, level: float
) -> list[GroupEstimate]:
    return [_line(cell, counted, source, support, model, level) for cell in counted.cells.values()]
