"""A model of the outcome that gives any target its mean and interval, with no source row."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...data.arrays import FloatArray, IntArray, chunks
from ...data.columns import Column
from ...inference.sums import MeanSums
from ...learning.glm.model import Model
from ...learning.learners import Predictor
from ...learning.misfit import largest
from ...mcboost.rounds import Round, replay
from ...mcboost.updates import Update
from .closing_audit import ClosingAudit
from .small_areas import smallness
from .tables import slope_of


class SourceError(NamedTuple):
    """The variance that the source causes, its effective rows, and two findings of the audit.

    The product of the two `factors` is that variance, chance levels aside. `pooling` is the part
    of the correction that only a small area gets.
    """

    variance: float
    rows: float
    correction: float
    pooling: float
    misfit: float
    factors: tuple[FloatArray, FloatArray]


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
        own, by_cell = np.zeros(len(weights)), []
        for table, slots in zip(audit.tables, audit.terms.basis.slots(columns, rows), strict=True):
            own += sloped**2 @ table.variances[slots]
            by_cell.append(_by_cell(sloped, slots, len(table.shares)))
        for check in audit.checks:
            slots = check.partition.slots(columns, rows, design.dense)
            by_cell.append(_by_cell(weights, slots, len(check.shares)))
        if self.corrects:
            values += correction
        return np.column_stack([weights @ correction, own, (design @ sloped.T).T, *by_cell])

    def source_error(self, totals: FloatArray, target: MeanSums, unsampled: float) -> SourceError:
        """`unsampled` is the share of the target's population that its rows leave out."""
        audit, weight = self.audit, target.total.w
        sizes = [len(t.shares) for t in audit.tables] + [len(c.shares) for c in audit.checks]
        ends = np.cumsum([1, 1, audit.terms.width, *sizes])
        (correction,), (own,), means, *cells = np.split(totals / weight, ends[:-1])
        slope = means[0]
        left, right = [means], [audit.covariance @ means]
        pooling = 0.0
        for table, shares in zip(audit.tables, cells, strict=False):
            pooling += smallness(shares) * float(shares @ table.pooling)
            moves, explained = table.moves(shares, slope)
            left += [moves, explained]
            right += [moves, -explained]
        by_terms, *by_level = (a @ b for a, b in zip(left, right, strict=True))
        # Rows that fall in a level by chance are already in the target's part of the variance.
        variance = float(by_terms + max(sum(by_level) - unsampled * own / weight, 0))
        checked = zip(audit.checks, cells[len(audit.tables) :], strict=True)
        rows = min(target.effective_rows, target.n_units), audit.df
        misfit = largest(check.bias(shares, *rows) for check, shares in checked)
        factors = np.concatenate(left), np.concatenate(right)
        return SourceError(
            variance, audit.noise * slope / variance, correction + pooling, pooling, misfit, factors
        )


def _by_cell(weights: FloatArray, slots: IntArray, size: int) -> FloatArray:
    return np.array([np.bincount(slots, row, size) for row in weights])
