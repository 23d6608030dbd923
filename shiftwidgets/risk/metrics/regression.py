"""The outcome's regression on some columns, in the target."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...crossfit.quantity import Metric
from ...data.arrays import FloatArray
from ...data.columns import Column
from ...data.errors import InputError
from ...data.outcome import Outcome
from ...data.table import as_list
from .equation import Regressors

MAX_TERMS = 100
INTERCEPT = "intercept"


@dataclass(frozen=True)
class Regression:
    columns: tuple[Hashable, ...]
    __name__ = "regression"

    def __repr__(self) -> str:
        return f"regression({list(self.columns)!r})"


def regression(columns: Any) -> Regression:
    """The coefficients of the outcome on these columns in the target, to pass as `loss=`.

    The regression is logistic for a binary outcome and linear otherwise, and needs no model. The
    table gains a `term`: a number's own name, "column=level" against the first level, and
    "intercept".

    Examples
    --------
    >>> import shiftwidgets as sw
    >>> people = sw.datasets.health_insurance()
    >>> loss = sw.regression(["age", "gender"])
    >>> sw.estimate_risk(people, outcome="insurance", loss=loss).table()["term"].tolist()
    ['age', 'gender=male', 'intercept']
    """
    return Regression(tuple(dict.fromkeys(as_list(columns))))


def coefficients(name: str, outcome: Outcome, columns: Sequence[Column]) -> list[Metric]:
    outcome.require_mean()
    if (count := sum(len(c.levels) - 1 if c.levels else 1 for c in columns)) > MAX_TERMS:
        raise InputError(f"The regression has {count:,} terms, and the limit is {MAX_TERMS}.")
    terms: list[tuple[str, FloatArray]] = [(INTERCEPT, np.ones(len(outcome.values)))]
    for column in columns:
        if column.levels is None:
            terms.append((str(column.name), column.values))
        for code, level in list(enumerate(column.levels or ()))[1:]:
            terms.append((f"{column.name}={level}", 1.0 * (column.values == code)))
    regressors = Regressors(outcome, np.array([values for _, values in terms]), columns)
    return [
        Metric("", name, regressors.coefficient(at), None, term=terms[at][0])
        for at in (*range(1, len(terms)), 0)
    ]
