"""Labelled rows, ready to learn from."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ..data.arrays import FloatArray, IntArray
from ..data.columns import Column
from ..data.design import Design
from .folds import assign_folds
from .glm.model import Model, coarsened, fit_glm
from .learners import dependence
from .trees.bins import Bins


@dataclass(frozen=True, eq=False)
class Sample:
    """The labelled rows. `order` lists those that count, at random; weights count as rows.

    `folds` is the user's count of folds, or each row's fold. What is learnt from a `publishable`
    sample must give no row away.
    """

    columns: Sequence[Column]
    y: FloatArray
    weights: FloatArray
    order: IntArray
    binary: bool
    design: Design = field(default_factory=Design)
    folds: int | IntArray | None = None
    publishable: bool = False

    @property
    def clusters(self) -> IntArray | None:
        return self.design.clusters

    @cached_property
    def bins(self) -> Bins:
        return Bins.cut(self.columns, self.order)

    @cached_property
    def dependence(self) -> float:
        """How many clustered rows carry the information of one independent row."""
        if self.clusters is None:
            return 1.0
        return dependence(self.columns, self.order, self.y[self.order], self.clusters[self.order])

    def fit_glm(
        self, columns: Sequence[Column], rows: IntArray, *data: Any, **options: Any
    ) -> Model:
        """`fit_glm`, under this sample's design."""
        clusters = None if self.clusters is None else self.clusters[rows]
        options |= {"dependence": self.dependence, "publishable": self.publishable}
        return coarsened(fit_glm(columns, rows, *data, clusters=clusters, **options))

    def fit_default(self, rows: IntArray) -> Model:
        return self.fit_glm(
            self.columns,
            rows,
            self.y[rows],
            self.weights[rows],
            logistic=self.binary,
            stands_alone=True,
        )

    @cached_property
    def default_model(self) -> Model:
        return self.fit_default(self.order)

    def deal(self, default: int) -> IntArray:
        """Each row's fold, with clusters whole and events spread evenly."""
        if isinstance(self.folds, np.ndarray):
            return self.folds
        kinds = self.y.astype(int) if self.binary else np.zeros(len(self.y), dtype=int)
        return assign_folds(self.order, self.folds or default, kinds, self.clusters)
