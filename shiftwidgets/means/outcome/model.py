"""A model of the outcome that gives any target its mean and interval, with no source row."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...data.arrays import FloatArray, chunks
from ...data.columns import Column
from ...learning.glm.basis import level_slots
from ...learning.glm.model import Model
from ...learning.learners import Predictor
from ...mcboost.rounds import Round, replay
from ...mcboost.updates import Update
from .closing_audit import ClosingAudit, slope_of


@dataclass(frozen=True, eq=False)
class OutcomeModel:
    """An initial model, MCBoost's rounds and the closing audit.

    Without `corrects`, the audit's correction is left out of the estimate and counted as bias.
    """

    initial: Model | Predictor
    update: Update
    rounds: tuple[Round, ...]
    audit: ClosingAudit
    corrects: bool

    def boosted(self, columns: Sequence[Column]) -> FloatArray:
        predict = self.initial.predict if isinstance(self.initial, Model) else self.initial
        prediction = predict(columns, np.arange(len(columns[0].values)))
        for stage in replay(self.rounds, columns, prediction, self.update):
            prediction = stage
        return prediction

    def predict(self, columns: Sequence[Column]) -> FloatArray:
        prediction, terms = self.boosted(columns), self.audit.terms
        for rows in chunks(len(prediction), terms.width):
            correction = self.audit.correction(columns, rows, terms.design(columns, rows))
            prediction[rows] += slope_of(prediction[rows], self.update.binary) * correction
        return prediction

    def sums(
        self, columns: Sequence[Column], rows: slice, weights: FloatArray, values: FloatArray
    ) -> FloatArray:
        """Each group's sums for the source's part of the variance; corrects `values` in place."""
        audit, values = self.audit, values[rows]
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

    def source_error(self, totals: FloatArray, weight: float) -> tuple[float, float, float]:
        """The variance that the source causes, its effective rows, and the audit's correction."""
        audit = self.audit
        ends = np.cumsum([1, 1, audit.terms.width, *(len(table.shares) for table in audit.tables)])
        (correction,), (own,), means, *levels = np.split(totals / weight, ends[:-1])
        slope = means[0]
        # Rows that fall in a level by chance are already in the target's part of the variance.
        by_level = -own / weight
        for table, shares in zip(audit.tables, levels, strict=True):
            by_level += (shares - table.shares * slope / table.shares.sum()) ** 2 @ table.variances
        variance = float(means @ audit.covariance @ means + max(by_level, 0))
        return variance, audit.noise * slope / variance, float(correction)
