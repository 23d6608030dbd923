"""What is estimated: a smooth function of the target means of one or more losses."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from ..data.arrays import FloatArray
from ..data.groups import Group
from ..data.outcome import Outcome
from ..inference.estimate import UNBOUNDED
from ..inference.intervals import Uncertainty


@dataclass(frozen=True, eq=False)
class Loss:
    """A number for each row, zero where the row has none.

    For a binary outcome, `values` is `if_not + slope * y`; that lets one fit of P(y | x) serve
    every loss. `is_indicator` marks a 0/1 loss that the outcome alone does not fix. A squared
    error has the signed error as its `root`.
    """

    values: FloatArray
    if_not: FloatArray | None = None
    slope: FloatArray | None = None
    is_indicator: bool = False
    root: FloatArray | None = None

    @classmethod
    def of_event(cls, y: FloatArray, if_not: FloatArray, if_event: FloatArray) -> Loss:
        slope, if_not = zero_missing(if_event - if_not), zero_missing(if_not)
        values = slope * (y == 1)
        values += if_not
        return cls(values, if_not, slope)

    @staticmethod
    @lru_cache(maxsize=64)
    def constant(n_rows: int) -> Loss:
        return Loss(np.broadcast_to(1.0, n_rows))


def zeros_and_ones(n_rows: int) -> tuple[FloatArray, FloatArray]:
    return np.broadcast_to(0.0, n_rows), np.broadcast_to(1.0, n_rows)


def zero_missing(values: FloatArray) -> FloatArray:
    missing = np.isnan(values)
    return np.where(missing, 0.0, values) if missing.any() else values


Combine = Callable[[FloatArray], tuple[float, FloatArray]]
Limits = Callable[[FloatArray, Uncertainty, float], tuple[float, float]]


@dataclass(frozen=True, eq=False)
class Quantity:
    """`combine` maps the means of `losses` to the value and its gradient.

    With a `group`, the means are those within it. `limits` replaces the usual interval.
    """

    losses: tuple[Loss, ...]
    combine: Combine
    bounds: tuple[float, float] = UNBOUNDED
    group: Group | None = None
    limits: Limits | None = None

    def within(self, group: Group | None) -> Quantity:
        return replace(self, group=group)


def mean_of(loss: Loss, bounds: tuple[float, float]) -> Quantity:
    return Quantity((loss,), lambda means: (means[0], np.ones(1)), bounds)


def outcome_mean(outcome: Outcome) -> Quantity:
    values = zero_missing(outcome.values)
    loss = Loss(values, *zeros_and_ones(len(values))) if outcome.kind == "binary" else Loss(values)
    return mean_of(loss, outcome.bounds)


def ratio_of(part: Loss, whole: Loss, bounds: tuple[float, float] = (0.0, 1.0)) -> Quantity:
    """The ratio of two means."""

    def combine(means: FloatArray) -> tuple[float, FloatArray]:
        if means[1] <= 1e-12:
            return np.nan, np.zeros(2)
        share = means[0] / means[1]
        return share, np.array([1, -min(max(share, bounds[0]), bounds[1])]) / means[1]

    return Quantity((part, whole), combine, bounds)


def contrast(first: Quantity, second: Quantity, log_ratio: bool = False) -> Quantity:
    """The first minus the second, on the plain or the logarithmic scale."""
    split = len(first.losses)

    def combine(means: FloatArray) -> tuple[float, FloatArray]:
        a, gradient_a = first.combine(means[:split])
        b, gradient_b = second.combine(means[split:])
        if not log_ratio:
            return a - b, np.concatenate([gradient_a, -gradient_b])
        if not (a > 0 and b > 0):
            return np.nan, np.zeros(len(means))
        return np.log(a / b), np.concatenate([gradient_a / a, -gradient_b / b])

    widest = (first.bounds[0] - second.bounds[1], first.bounds[1] - second.bounds[0])
    losses = first.losses + second.losses
    return Quantity(losses, combine, UNBOUNDED if log_ratio else widest, first.group)


Pilot = Callable[[], FloatArray]


@dataclass(frozen=True, eq=False)
class Metric:
    """One model under one loss. `build` is given the pilot: weights that make the labelled rows
    resemble the target. Only metrics of ranks call it."""

    model: str
    name: str
    build: Callable[[Pilot], Quantity]
    higher_is_better: bool = False
