"""Nuisance learners that are wrong on purpose, to show what robustness means."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..data.arrays import FloatArray, IntArray
from ..data.columns import Column
from ..learning.glm.model import Folds, Model, fit_glm
from ..learning.learners import ColumnLearner, Fitted


def _flattened(
    model: Model | None, mean: float, keep: float, columns: Sequence[Column], rows: IntArray
) -> FloatArray:
    fitted = model.predict(columns, rows) if model else np.zeros(len(rows))
    return mean + keep * (fitted - mean)


@dataclass(frozen=True)
class FlattenedLine(ColumnLearner):
    """A linear or logistic model whose slopes are multiplied by `keep`.

    With `only_widths`, it is wrong only in fits on that many columns, and so in chosen blocks.
    """

    logistic: bool
    keep: float
    only_widths: Collection[int] | None = None

    def fit_columns(
        self, columns: Sequence[Column], rows: IntArray, y: FloatArray, folds: Folds | None
    ) -> Fitted:
        keep = self.keep if self.only_widths is None or len(columns) in self.only_widths else 1.0
        means = (
            [y.mean(), *(y[folds[0] != k].mean() for k in range(folds[1]))] if folds else [y.mean()]
        )
        models: Sequence[Model | None] = [None] * len(means)
        if keep:
            line = fit_glm(columns, rows, y, logistic=self.logistic, rounds=0, folds=folds)
            models = [line, *line.without]
        whole, *without = (
            partial(_flattened, *each, keep) for each in zip(models, means, strict=True)
        )
        return Fitted(whole, without=without)
