"""The source's rows that count, with their features and design, whatever the outcome."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ..data.arrays import FloatArray, IntArray
from ..data.columns import Column, take
from ..data.missing import NonAnswers
from ..data.schema import Field
from ..data.survey import Survey, kish_scaled
from ..learning.folds import shuffled_order
from ..learning.glm.basis import Basis
from ..learning.pretrained import INITIAL, Pretrained
from ..learning.support import Support, fit_support
from .weighting.linear_design import LinearDesign, main_effects


@dataclass(frozen=True, kw_only=True)
class Inputs:
    """Enough to read a target as the source was read."""

    fields: tuple[Field, ...]
    non_answers: NonAnswers = field(default_factory=dict)
    pretrained: Pretrained | None = None

    @property
    def required(self) -> list[Hashable]:
        """The columns that a target must have."""
        own = [each.name for each in self.fields if not each.is_optional and each.name != INITIAL]
        return list(dict.fromkeys([*own, *(self.pretrained.inputs if self.pretrained else ())]))


@dataclass(frozen=True, eq=False)
class Respondents:
    """The rows with a weight and some answer; or those at `positions` among them, with one answer.

    Each entry of `by` lists features to cross. `spread` is the sites' stated one.
    """

    inputs: Inputs
    survey: Survey
    all_columns: list[Column]
    by: tuple[tuple[int, ...], ...]
    seed: int
    folds: int | None
    sites: IntArray | None
    spread: float | None
    positions: IntArray | None = None

    def take(self, positions: IntArray) -> Respondents:
        sites = None if self.sites is None else self.sites[positions]
        return replace(self, survey=self.survey.take(positions), sites=sites, positions=positions)

    def __len__(self) -> int:
        return len(self.survey.rows)

    @cached_property
    def columns(self) -> list[Column]:
        return (
            self.all_columns if self.positions is None else take(self.all_columns, self.positions)
        )

    @cached_property
    def weights(self) -> FloatArray:
        return kish_scaled(self.survey.weights)

    @property
    def grouping(self) -> list[int]:
        return list(dict.fromkeys(*entry for entry in self.by))

    def shuffled(self, *more: Column) -> IntArray:
        """The rows at random. Those that only `more` tells apart keep no order of the table's."""
        columns, rows = [*more, *self.columns], np.arange(len(self))
        return shuffled_order(columns, rows, self.seed, self.weights, [self.survey.clusters])

    @cached_property
    def order(self) -> IntArray:
        return self.shuffled()

    @cached_property
    def support(self) -> Support:
        return fit_support(self.columns, self.order, self.weights)

    @cached_property
    def basis(self) -> Basis:
        return main_effects(self.columns)

    @cached_property
    def matrix(self) -> LinearDesign:
        return LinearDesign(self.basis, self.columns)

    @cached_property
    def squares(self) -> FloatArray:
        """The mean square of each main effect."""
        return self.matrix.sum(self.weights / self.weights.sum(), power=2)
