"""The source's rows and one target side by side: what all methods and outcomes share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from copy import copy
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from ..data.arrays import BoolArray, FloatArray
from ..data.errors import NotApplicable
from ..data.groups import too_small
from ..data.notes import Note
from ..data.survey import effective_size
from ..inference.estimate import Estimate
from ..inference.overlap import Caution, Trouble, Uncovered
from ..inference.variance import Sampling
from .group_estimate import GroupEstimate
from .noise import RowNoise
from .options import MethodOptions
from .respondents import Respondents
from .source import Description
from .target import Extent, TargetGroup
from .weighting.calibration import Calibration, Calibrator

_MIN_GROUP_ROWS = 2


class Comparison(ABC):
    """Where rows of both tables stand together, the source's come first."""

    groups: list[TargetGroup]
    extent: Extent

    def __init__(self, rows: Respondents, name: Any, options: MethodOptions) -> None:
        self.rows, self.name, self.options = rows, name, options
        self._whole = self
        self._made: dict[Hashable, Any] = {}

    def among(self, rows: Respondents) -> Self:
        """The same target beside those who answered one question."""
        if rows is self.rows:
            return self
        part = copy(self)
        cached = (k for k in vars(self) if isinstance(getattr(type(self), k, 0), cached_property))
        for name in cached:
            delattr(part, name)
        part.rows, part._made = rows, {}
        return part

    def once[Made](self, key: Hashable, make: Callable[[], Made]) -> Made:
        if key not in self._made:
            try:
                self._made[key] = make()
            except NotApplicable as error:
                self._made[key] = error
        if isinstance(self._made[key], NotApplicable):
            raise self._made[key]
        return self._made[key]

    def calibration(self, crossed: bool) -> Calibration:
        """Weights that meet the target's margins, or its cells."""
        whole = self._whole
        calibrator = whole.once(("calibrator", crossed), lambda: whole._calibrator(crossed))
        return calibrator.fit(self.rows.positions)

    @abstractmethod
    def _calibrator(self, crossed: bool) -> Calibrator: ...

    @abstractmethod
    def members(self, group: TargetGroup) -> BoolArray:
        """The source's rows in the group."""

    @abstractmethod
    def size(self, group: TargetGroup) -> tuple[float, RowNoise | None]:
        """The number of people in the group, by the target alone, and its noise."""

    @abstractmethod
    def notes(self) -> list[Note]: ...

    @abstractmethod
    def balance(self, weights: dict[str, FloatArray]) -> pd.DataFrame: ...

    def within(self, group: TargetGroup, weights: FloatArray) -> FloatArray:
        return weights * self.members(group) if group.at else weights

    def _for_all_outcomes[Made](
        self, what: str, group: TargetGroup, weights: FloatArray, make: Callable[[], Made]
    ) -> Made:
        """Made once for the whole target's weights; those of its groups are too many to keep."""
        return make() if group.at else self.once((what, id(weights)), lambda: (make(), weights))[0]

    def effective_rows(self, group: TargetGroup, weights: FloatArray) -> float:
        return self._for_all_outcomes("rows", group, weights, lambda: effective_size(weights))

    def sampling(self, group: TargetGroup, weights: FloatArray, mean: Estimate) -> Sampling:
        """The source as a sample, with the group's rows, which have these weights, as the core."""
        design = self.rows.survey.design
        return self._for_all_outcomes(
            "sampling", group, weights, lambda: Sampling(weights, weights > 0, design)
        )

    def uncovered(self, group: TargetGroup, unmatched: FloatArray | None = None) -> Uncovered:
        return Uncovered()

    def misfit(
        self, group: TargetGroup, weights: FloatArray, residuals: FloatArray, like: FloatArray
    ) -> float:
        """The closing check of a group's weights, where the weights `like` leave an imbalance."""
        return 0.0

    def observed(self, source: Description) -> FloatArray | None:
        """The outcome in each of the target's rows, if it holds any."""
        return None

    def small_groups(self) -> set[str]:
        """Those with too few rows to publish."""
        return self.once(
            "small",
            lambda: too_small({g.label: (g.at, int(self.members(g).sum())) for g in self.groups}),
        )

    def _lack(self, group: TargetGroup) -> Caution | None:
        return None

    def lacking(
        self, group: TargetGroup, weights: np.ndarray, needs_target: bool = True
    ) -> GroupEstimate | None:
        """The empty row of a group that these source weights cannot estimate."""
        count, clusters = int(np.count_nonzero(weights)), self.rows.survey.clusters
        lack = self._lack(group) if needs_target else None
        if count < _MIN_GROUP_ROWS:
            lack = Caution(Trouble.NOT_COVERED, f"{count} source rows")
        elif not lack and clusters is not None and np.ptp(clusters[weights > 0]) == 0:
            lack = Caution(Trouble.NOT_COVERED, "one source cluster")
        return GroupEstimate.lacking(group.label, count, lack) if lack else None
