"""Nuisance learners that are wrong on purpose, to show what robustness means."""

from collections.abc import Collection
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator

from ..data.arrays import FloatArray
from ..data.columns import Column
from ..learning.glm.model import fit_glm


def _columns(table: Any) -> list[Column]:
    return [Column(at, values) for at, values in enumerate(np.asarray(table, dtype=float).T)]


class FlattenedLine(BaseEstimator):
    """A linear or logistic model whose slopes are multiplied by `keep`.

    With `only_widths`, it is wrong only in fits on that many columns, and so in chosen blocks.
    """

    def __init__(
        self, logistic: bool, keep: float, only_widths: Collection[int] | None = None
    ) -> None:
        self.logistic, self.keep, self.only_widths = logistic, keep, only_widths

    def fit(self, X: Any, y: FloatArray) -> Self:
        columns, rows = _columns(X), np.arange(len(y))
        self.model_ = fit_glm(columns, rows, y, logistic=self.logistic, rounds=0)
        is_wrong = self.only_widths is None or len(columns) in self.only_widths
        self.keep_, self.mean_ = self.keep if is_wrong else 1.0, y.mean()
        return self

    def predict(self, X: Any) -> FloatArray:
        fitted = self.model_.predict(_columns(X), np.arange(len(X)))
        return self.mean_ + self.keep_ * (fitted - self.mean_)
