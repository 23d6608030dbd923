"""What the engine is given: arrays, and no table."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import cloudpickle
import numpy as np

from ..data.arrays import BoolArray, FloatArray, IntArray
from ..data.columns import Column, fingerprint
from ..data.groups import Group
from ..data.outcome import Outcome
from ..inference.variance import Sampling
from ..learning.folds import assign_folds, interleaved, shuffled_order
from ..learning.learners import check_learner
from ..learning.pretrained import is_frozen
from ..runtime.cache import Cache
from .stand_ins import Reweighting

# The propensity's prior variances are this many times those that would predict best: the weights
# exist to undo the regression's shrinkage, so they must be shrunk less than it is.
PROPENSITY_LOOSENESS = 3.0


@dataclass(frozen=True, eq=False)
class Layout:
    """For each block: its name, its columns, and the rows R_k that estimate it.

    `labelled` marks the rows with a loss. `derives` says that the loss is fixed by the earlier
    blocks and the outcome in the last. `first_columns` name the groups that the first block
    fixes. In a layout that `is_mixture`, the target's class shares must be inferred.
    """

    names: tuple[str, ...]
    columns: tuple[tuple[Column, ...], ...]
    members: tuple[BoolArray, ...]
    in_target: BoolArray
    labelled: BoolArray
    outcome: Outcome | None
    outcome_block: int | None
    derives: bool
    first_columns: frozenset[Hashable]
    is_mixture: bool = False

    @classmethod
    def covariate_shift(
        cls, features: Sequence[Column], outcome: Outcome, in_target: BoolArray
    ) -> Layout:
        """The target's features, then the outcome of every row that has one."""
        labelled = ~np.isnan(outcome.values)
        return cls(
            ("features", "outcome"),
            (tuple(features), (outcome.column,)),
            (in_target, labelled),
            in_target,
            labelled,
            outcome,
            outcome_block=1,
            derives=outcome.kind == "binary",
            first_columns=frozenset(column.name for column in features),
        )

    @property
    def event(self) -> FloatArray | None:
        """The outcome, if it is binary."""
        return self.outcome.values if self.outcome and self.outcome.kind == "binary" else None

    @property
    def derives_from_event(self) -> bool:
        return self.derives and self.event is not None

    def fixes(self, group: Group | None) -> bool:
        """Whether the first block says who is in the group."""
        return group is not None and self.first_columns.issuperset(group.columns)

    def given(self, block: int) -> list[Column]:
        """The columns that a block is conditioned on."""
        return [*columns for columns in self.columns[:block]]


@dataclass(frozen=True, eq=False)
class Learner:
    """A user's estimator, or None for the default, under the name of its argument."""

    estimator: Any
    role: str

    def __post_init__(self) -> None:
        check_learner(self.estimator, self.role)
        if is_frozen(self.estimator):
            # Its prediction is among the columns, and the default learner recalibrates it.
            object.__setattr__(self, "estimator", None)

    @property
    def looseness(self) -> float:
        return PROPENSITY_LOOSENESS if self.role == "propensity_learner" else 1.0

    @cached_property
    def fingerprint(self) -> bytes:
        return fingerprint(cloudpickle.dumps(self.estimator), self.looseness)


@dataclass(frozen=True, eq=False)
class Fitting:
    """How the nuisance functions are fitted. `folds` is their number, or each row's fold.

    With `direct`, each regression is of the loss itself, in the target. That loses robustness, and
    serves only to show as much.
    """

    folds: int | IntArray = 5
    repeats: int = 1
    outcome_learner: Learner = field(default=Learner(None, "outcome_learner"))
    propensity_learner: Learner = field(default=Learner(None, "propensity_learner"))
    seed: int = 0
    n_jobs: int | None = None
    cache: Cache = field(default_factory=Cache)
    direct: bool = False

    def count_folds(self, sampling: Sampling, in_target: BoolArray, labelled: BoolArray) -> int:
        """No more folds than the target can fill."""
        if not isinstance(self.folds, int):
            return int(self.folds.max()) + 1
        units = sampling.count_units(in_target & labelled) or sampling.count_units(in_target)
        return min(self.folds, units)


@dataclass(frozen=True, eq=False)
class Problem:
    """All that a fold needs; it travels whole to a worker.

    `sites` gives each row's population, and `spread` their stated spread, or None to learn it.
    Under a `reweighting`, some rows stand in for others, which the layout then leaves out. With
    `sampled`, each row's share of a finite target, the estimand is that target's own figure.
    `chances` are the target rows' known chances of having a loss.
    """

    layout: Layout
    sampling: Sampling
    fitting: Fitting
    sites: IntArray | None = None
    spread: float | None = None
    reweighting: Reweighting | None = None
    sampled: FloatArray | None = None
    chances: FloatArray | None = None

    @property
    def weights(self) -> FloatArray:
        return (self.reweighting or self.sampling).weights

    def once(
        self,
        make: Callable[[], Any],
        columns: Sequence[Column],
        *rest: object,
        bytes_a_row: int = 8,
    ) -> Any:
        """What `make` gives, kept under the columns and the `rest` that it depends on."""
        count = len(self.layout.in_target)
        key = fingerprint(*(column.fingerprint(count) for column in columns), *rest)
        return self.fitting.cache.once(key, make, size=bytes_a_row * count)

    @cached_property
    def n_folds(self) -> int:
        return self.fitting.count_folds(self.sampling, self.layout.in_target, self.layout.labelled)

    def split(self, repeat: int) -> tuple[IntArray, IntArray]:
        """The rows in random order, and each row's fold.

        Rows with a loss and without are shuffled apart, so that what is learnt from the labelled
        ones serves any target. The target's rows and the others' are dealt apart.
        """
        layout, sampling, seed = self.layout, self.sampling, self.fitting.seed + repeat
        columns, parts = layout.given(len(layout.columns)), (sampling.clusters, self.sites)
        orders = [
            shuffled_order(columns, rows, seed, sampling.weights, parts, layout.in_target)
            for rows in map(np.flatnonzero, (layout.labelled, ~layout.labelled))
            if len(rows)
        ]
        order = interleaved(orders)
        if not isinstance(self.fitting.folds, int):
            return order, self.fitting.folds
        # The target's rows come first, so that a cluster with any of them is dealt as theirs.
        strata = 2 * ~layout.in_target + ~layout.labelled
        return order, assign_folds(order, self.n_folds, strata, sampling.clusters)
