"""The options of the methods, and a configured MCBoost as a source of them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

from ..data.errors import InputError, check_count, check_fraction
from ..data.table import as_list
from ..learning.learners import check_learner
from ..mcboost.boosting import BoostSettings
lazy from ..mcboost.estimators import MCBoostClassifier, MCBoostRegressor

_KEYWORD_OF = {"estimator": "outcome_learner", "groups": "by"}


@dataclass(frozen=True, eq=False)
class MethodOptions:
    """As `estimate_mean` documents them."""

    boosting: BoostSettings
    level: float = 0.95
    propensity_learner: Any = None
    trim: float = 0.99
    classes: int = 5
    bandwidth: float | None = None
    bounds: Any = None

    def __post_init__(self) -> None:
        check_fraction("level", self.level)
        check_learner(self.propensity_learner, "propensity_learner")
        check_fraction("trim", self.trim)
        check_count("classes", self.classes, 2, 100)
        width = self.bandwidth
        if width is not None and not (isinstance(width, Real) and 0 < float(width) < float("inf")):
            raise InputError(f"bandwidth must be a number above 0; got {width!r}.")
        if self.bounds is not None:
            object.__setattr__(self, "bounds", _check_bounds(self.bounds))


def _check_bounds(bounds: Any) -> tuple[float, float]:
    ends = as_list(bounds)
    if len(ends) == 2 and all(isinstance(end, Real | None) for end in ends):
        low, high = float(ends[0] or 0), math.inf if ends[1] is None else float(ends[1])
        if 0 <= low < 1 < high:
            return low, high
    raise InputError(
        "bounds must be the lowest and the highest weight, as multiples of the mean weight, such "
        f"as (0.3, 3) or (None, 5); got {bounds!r}."
    )


def with_mcboost(mcboost: Any, keywords: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords of a call, with those that a configured MCBoost sets."""
    merged = dict(keywords)
    if mcboost is None:
        return merged
    if not isinstance(mcboost, MCBoostClassifier | MCBoostRegressor):
        raise InputError(
            f"mcboost must be an MCBoostClassifier or MCBoostRegressor; got {mcboost!r}."
        )
    if mcboost.score_column is not None or isinstance(mcboost.groups, Mapping):
        raise InputError(
            "mcboost: score_column, and groups as a dict, cannot be used here. List the score "
            "among the features, and give groups as a list of columns."
        )
    defaults = type(mcboost)().get_params()
    for name, value in mcboost.get_params(deep=False).items():
        if value != defaults[name]:
            keyword = _KEYWORD_OF.get(name, name)
            if merged.get(keyword) not in (None, defaults[name], value):
                raise InputError(f"{keyword} is given, and mcboost sets {name} too. Give one.")
            merged[keyword] = value
    return merged
