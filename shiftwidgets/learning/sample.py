"""Labelled rows, ready to learn from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..data.arrays import FloatArray, IntArray
from ..data.columns import Column
from .folds import assign_folds
from .glm.model import Model, coarsened, fit_glm
from .learners import dependence
from .trees.bins import Bins


@dataclass(frozen=True, eq=False)
class Sample:
    """The labelled rows. `order` lists those that count, at random; weights count as rows.

    `folds` is the user's count of folds, or each row's fold.
    """

    columns: Sequence[Column]
    y: FloatArray
    weights: FloatArray
    order: IntArray
    binary: bool
    clusters: IntArray | None = None
    strata: IntArray | None = None
    folds: int | IntArray | None = None

    @cached_property
    def bins(self) -> Bins:
        return Bins.cut(self.columns, self.order)

    @cached_property
    def dependence(self) -> float:
        """How many clustered rows carry the information of one independent row."""
        if self.clusters is None:
            return 1.0
        return dependence(self.columns, self.order, self.y[self.order], self.clusters[self.order])

    def fit_default(self, rows: IntArray) -> Model:
        y, weights = self.y[rows], self.weights[rows]
        fitted = fit_glm(
            self.columns, rows, y, weights, logistic=self.binary, dependence=self.dependence
        )
        return coarsened(fitted)

    @cached_property
    def default_model(self) -> Model:
        return self.fit_default(self.order)

    def deal(self, default: int) -> IntArray:
        """Each row's fold, with clusters whole and events spread evenly."""
        if isinstance(self.folds, np.ndarray):
            return self.folds
        kinds = self.y.astype(int) if self.binary else np.zeros(len(self.y), dtype=int)
        return assign_folds(self.order, self.folds or default, kinds, self.clusters)
