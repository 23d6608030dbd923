"""What is estimated: a smooth function of the target means of one or more losses."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from ..data.arrays import FloatArray, IntArray
from ..data.columns import Column
from ..data.groups import Group
from ..data.numbers import is_number
from ..data.outcome import Outcome
from ..inference.estimate import UNBOUNDED
from ..inference.intervals import Uncertainty


@dataclass(frozen=True, eq=False)
class Loss:
    """A number for each row, zero where the row has none.

    Where `values` is `if_not + slope * y`, as it always is for a binary outcome, one fit of E[y |
    x] serves every loss. `is_indicator` marks a 0/1 loss that the outcome alone does not fix. A
    squared error has the signed error as its `root`.
    """

    values: FloatArray
    if_not: FloatArray | None = None
    slope: FloatArray | None = None
    is_indicator: bool = False
    root: FloatArray | None = None

    @classmethod
    def of_event(cls, y: FloatArray, if_not: FloatArray, if_event: FloatArray) -> Loss:
        slope, if_not = zero_missing(if_event - if_not), zero_missing(if_not)
        values = slope * zero_missing(y)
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
class Guards:
    """What a quantity's interval allows for. The defaults suit a mean.

    `jumps` are for one more event, and `tail` for a long tail away from a bound. A fit follows
    each row by its `leverage` h, and the row's first step is then divided by 1 - h.
    """

    jumps: bool = True
    tail: bool = True
    leverage: FloatArray | float = 0.0


@dataclass(frozen=True, eq=False)
class Quantity:
    """`combine` maps the means of `losses` to the value and its gradient.

    With a `group`, the means are those within it. `masks` instead multiply each loss by a
    group's indicator. `limits` replaces the usual interval.
    """

    losses: tuple[Loss, ...]
    combine: Combine
    bounds: tuple[float, float] = UNBOUNDED
    group: Group | None = None
    limits: Limits | None = None
    masks: tuple[Group | None, ...] = ()
    guards: Guards = field(default_factory=Guards)

    def within(self, group: Group | None) -> Quantity:
        return replace(self, group=group)

    def ungrouped(self) -> Quantity:
        """The same value, from means over the whole target; the group's share of it comes last."""
        if self.group is None:
            return replace(self, masks=self.masks or (None,) * len(self.losses))
        losses = (*self.losses, Loss.constant(len(self.losses[0].values)))

        def combine(means: FloatArray) -> tuple[float, FloatArray]:
            if means[-1] <= 0:
                return np.nan, np.zeros(len(means))
            within = means[:-1] / means[-1]
            value, gradient = self.combine(within)
            return value, np.append(gradient, -gradient @ within) / means[-1]

        return Quantity(
            losses, combine, self.bounds, masks=(self.group,) * len(losses), guards=self.guards
        )


def undefined(n_rows: int, bounds: tuple[float, float] = UNBOUNDED) -> Quantity:
    return Quantity((Loss.constant(n_rows),), lambda _: (np.nan, np.zeros(1)), bounds)


def corrected(first_guess: float, change: Loss, bounds: tuple[float, float]) -> Quantity:
    """The pilot's value, plus the target mean of its linearisation."""
    return Quantity((change,), lambda means: (first_guess + means[0], np.ones(1)), bounds)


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
    if first.group is not second.group:
        first, second = first.ungrouped(), second.ungrouped()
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
    bounds = UNBOUNDED if log_ratio else widest
    guards = replace(
        first.guards, leverage=np.maximum(first.guards.leverage, second.guards.leverage)
    )
    return Quantity(losses, combine, bounds, first.group, None, first.masks + second.masks, guards)


@dataclass(eq=False)
class Pilot:
    """A first look at the target, or at a group of it, for a metric that must be linearised.

    `first` holds the first block's weights, which need no fit. Metrics that share work keep it in
    `shared`, and the pilots of all groups have one `common`.
    """

    find_weights: Callable[[], FloatArray]
    first: FloatArray
    first_columns: Sequence[Column]
    group: Group | None = None
    shared: dict[object, Any] = field(default_factory=dict)
    common: dict[object, Any] = field(default_factory=dict)

    @cached_property
    def weights(self) -> FloatArray:
        """Those that make the rows with a loss resemble the target."""
        return self._within(self.find_weights())

    def weights_for(self, columns: Sequence[Column]) -> FloatArray:
        """The best weights for the mean of a function of these columns alone."""
        is_first = all(column in self.first_columns for column in columns)
        return self._within(self.first) if is_first else self.weights

    def _within(self, weights: FloatArray) -> FloatArray:
        return weights if self.group is None else weights * self.group.mask


Build = Callable[[Pilot], Quantity]


def stitched(parts: Sequence[tuple[IntArray, Quantity]], n_rows: int) -> list[Quantity]:
    """Quantities of one kind, each on its own rows, with losses of a binary outcome in common.

    Each is then right within its rows alone, and one fit of each loss serves them all.
    """
    whole = np.zeros((len(parts[0][1].losses) if parts else 0, 3, n_rows))
    for rows, quantity in parts:
        for own, loss in zip(whole, quantity.losses, strict=True):
            own[:, rows] = loss.values, loss.if_not, loss.slope
    losses = tuple(Loss(*each) for each in whole)
    return [replace(quantity, losses=losses) for _, quantity in parts]


def as_build(made: Quantity | Build) -> Build:
    return (lambda _: made) if isinstance(made, Quantity) else made


@dataclass(frozen=True, eq=False)
class Metric:
    """One model under one loss, at one of several thresholds or for one term, if it has those.

    `higher_is_better` is None where neither end is.
    """

    model: str
    name: str
    build: Build
    higher_is_better: bool | None = False
    threshold: float | None = None
    term: str | None = None

    @property
    def label(self) -> str:
        return loss_label(self.name, self.threshold, self.term)


def loss_label(name: str, threshold: Any = None, term: Any = None) -> str:
    """Such as "recall at 0.2" or "regression: age"."""
    if isinstance(term, str):
        return f"{name}: {term}"
    return f"{name} at {threshold:.10g}" if is_number(threshold) else name
