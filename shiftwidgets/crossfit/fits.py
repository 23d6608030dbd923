"""The estimator: one formula for every grid.

With a_k a row's share of block k (its weight, times w_k, over the target's size) and L_K the loss,

    estimate = sum over rows of  a_1 L_1 + a_2 (L_2 - L_1) + ... + a_K (L_K - L_{K-1}).
"""

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np

from ..data.arrays import FloatArray, IntArray, rows_where
from ..data.groups import Group
from ..data.labels import Labels
from ..inference.intervals import Stated, Uncertainty
from ..runtime.parallel import stream
from .nuisance import FoldFit, fit_fold
from .problem import Problem
from .quantity import Loss, Quantity

# Below this many values in the feature table, threads cost more than they save.
_PARALLEL_VALUES = 60_000

Term = tuple[Loss, Group | None]
OnFold = Callable[[int, int], None]


@dataclass(frozen=True, eq=False)
class Linearised:
    """A quantity near its estimate: a sum of target means, each with a coefficient."""

    quantity: Quantity
    value: float
    means: FloatArray
    terms: list[Term]
    gradient: FloatArray

    @property
    def loss(self) -> FloatArray:
        """The linearised loss of each row, as if it were in the quantity's group."""
        parts = zip(self.terms, self.gradient, strict=True)
        return np.sum([slope * loss.values for (loss, _), slope in parts], axis=0)

    @property
    def slope(self) -> FloatArray | None:
        """How that loss follows a binary outcome, if every term says."""
        parts = [(x.slope, slope) for (x, _), slope in zip(self.terms, self.gradient, strict=True)]
        if any(own is None for own, _ in parts):
            return None
        return np.sum([own * slope for own, slope in parts], axis=0)

    def limited(self, error: Uncertainty, level: float) -> Uncertainty:
        """With the quantity's own limits in place of the usual interval, if it has any."""
        if (limits := self.quantity.limits) is None:
            return error
        floor, ceiling = self.quantity.bounds
        moved = error.value - np.clip(self.value, floor, ceiling)
        low, high = np.add(limits(self.means, error, level), moved).clip(floor, ceiling)
        return Stated.between(error, float(low), float(high), level)


@dataclass(frozen=True, eq=False)
class Repeat:
    """One split into folds. By block, `weights` holds w_k (but for the first) and `shares` a_k."""

    order: IntArray
    folds: IntArray
    weights: dict[int, FloatArray]
    shares: list[FloatArray]


def _run(problem: Problem, losses: Sequence[Loss], task: tuple[IntArray, IntArray, int]) -> FoldFit:
    return fit_fold(problem, losses, *task)


class CrossFit:
    """The out-of-fold nuisance values of one grid. Losses are fitted when first needed."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.layout = problem, problem.layout
        self.in_target, self.row_weights = problem.layout.in_target, problem.weights
        self.target_size = self.row_weights @ self.in_target
        self.target_share = self.row_weights * self.in_target / self.target_size
        first = self.row_weights * self.layout.members[0]
        first /= first.sum()
        n_rows, later = len(first), range(1, len(self.layout.members))
        self.repeats: list[Repeat] = []
        for repeat in range(problem.fitting.repeats if later else 1):
            order, folds = problem.split(repeat) if later else (np.arange(0), np.arange(0))
            weights: dict[int, FloatArray] = {block: np.zeros(n_rows) for block in later}
            shares = [first, *(np.zeros(n_rows) for _ in later)]
            self.repeats.append(Repeat(order, folds, weights, shares))
        # The guards and diagnostics read the first repeat alone.
        self.weights, self.shares = self.repeats[0].weights, self.repeats[0].shares
        self._regressions: dict[Term, list[list[FloatArray]]] = {}
        self._group_means: dict[tuple[Loss, Labels], FloatArray] = {}
        self._has_weights = not later
        self._lock = threading.RLock()

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _lock=threading.RLock())

    def pilot(self) -> FloatArray:
        """Weights that make the rows with a loss resemble the target."""
        shares = np.mean([repeat.shares[-1] for repeat in self.repeats], axis=0)
        return shares if shares.any() else self.row_weights * self.layout.members[-1]

    @cached_property
    def loss_rows(self) -> IntArray | slice:
        """Those of the last block."""
        return rows_where(self.layout.members[-1])

    @cached_property
    def shared_rows(self) -> dict[int, tuple[IntArray, IntArray]]:
        """For each block that sources share: their rows in it, and the target's."""
        return {
            block: (np.flatnonzero(rows & ~self.in_target), np.flatnonzero(rows & self.in_target))
            for block, rows in enumerate(self.layout.members)
            if (rows & ~self.in_target).any()
        }

    @cached_property
    def source_counts(self) -> dict[int, int]:
        sites = self.problem.sites
        return {
            block: 1 if sites is None else int(np.count_nonzero(np.bincount(sites[sources])))
            for block, (sources, _) in self.shared_rows.items()
        }

    def mean_weight(self, block: int) -> FloatArray:
        return np.mean([repeat.weights[block] for repeat in self.repeats], axis=0)

    def own_share(self, block: int) -> float:
        """The share of the target that is itself among the block's rows."""
        return float(self.target_share @ self.layout.members[block])

    def terms(self, quantity: Quantity) -> list[Term]:
        """The target means that a quantity needs."""
        whole = quantity.ungrouped()
        return list(zip(whole.losses, whole.masks, strict=True))

    def _fitted_as(self, term: Term) -> Term:
        """A group that the first block fixes passes through every regression, with no new fit."""
        loss, group = term
        return (loss, None) if self.layout.fixes(group) else term

    def fit(self, terms: Sequence[Term], on_fold: OnFold | None = None) -> None:
        """Fit what these terms still lack. `on_fold(repeat, fold)` may read the folds so far."""
        with self._lock:
            wanted = dict.fromkeys(map(self._fitted_as, terms))
            new = [term for term in wanted if term not in self._regressions]
            if len(self.layout.members) == 1 or (self._has_weights and not new):
                return
            for term in new:
                self._regressions[term] = [
                    [np.zeros(len(self.in_target)) for _ in r.weights] for r in self.repeats
                ]
            try:
                for repeat, fold, fitted in self._fold_fits([_masked(term) for term in new]):
                    self._store(repeat, fitted, new)
                    if on_fold is not None:
                        on_fold(repeat, fold)
            except BaseException:
                for term in new:
                    del self._regressions[term]
                raise
            self._has_weights = True

    def _fold_fits(self, losses: list[Loss]) -> Iterator[tuple[int, int, FoldFit]]:
        problem, fitting = self.problem, self.problem.fitting
        places = [(r, fold) for r in range(len(self.repeats)) for fold in range(problem.n_folds)]
        size = len(self.in_target) * sum(map(len, self.layout.columns))
        fits = stream(
            partial(_run, problem, losses),
            [(self.repeats[r].order, self.repeats[r].folds, fold) for r, fold in places],
            fitting.n_jobs,
            worthwhile=size > _PARALLEL_VALUES or fitting.outcome_learner.estimator is not None,
        )
        try:
            for (repeat, fold), fitted in zip(places, fits, strict=True):
                yield repeat, fold, fitted
        finally:
            fits.close()

    def _store(self, repeat: int, fitted: FoldFit, terms: list[Term]) -> None:
        rows, own = fitted.rows, self.repeats[repeat]
        scale = self.row_weights[rows] / self.target_size
        for block, weight in enumerate(fitted.weights, start=1):
            own.weights[block][rows] = weight
            own.shares[block][rows] = weight * scale * self.layout.members[block][rows]
        for term, regressions in zip(terms, fitted.regressions, strict=True):
            for stored, values in zip(self._regressions[term][repeat], regressions, strict=True):
                stored[rows] = values

    def levels(self, term: Term, repeat: int) -> list[FloatArray]:
        """L_1 to L_K."""
        fitted_as = self._fitted_as(term)
        earlier = self._regressions[fitted_as][repeat] if len(self.layout.members) > 1 else []
        loss, group = term
        if group is None:
            return [*earlier, loss.values]
        mask = group.mask
        earlier = earlier if fitted_as[1] else [each * mask for each in earlier]
        return [*earlier, loss.values * mask]

    def mean(self, term: Term) -> float:
        total, (loss, group) = 0.0, term
        if group is not None and self.layout.fixes(group):
            if (loss, group.labels) not in self._group_means:
                self._group_means[loss, group.labels] = self._means_by(loss, group.labels)
            return float(self._group_means[loss, group.labels][group.code + 1])
        for at, repeat in enumerate(self.repeats):
            shares, levels = repeat.shares, self.levels(term, at)
            total += sum(float(a @ level) for a, level in zip(shares, levels, strict=True))
            total -= sum(float(a @ level) for a, level in zip(shares[1:], levels, strict=False))
        return total / len(self.repeats)

    def _means_by(self, loss: Loss, labels: Labels) -> FloatArray:
        """The part of a mean that lies in each group, with that of the missing label first."""
        parts = sum(
            (repeat.shares * np.diff(self.levels((loss, None), at), axis=0, prepend=0)).sum(axis=0)
            for at, repeat in enumerate(self.repeats)
        )
        return np.bincount(labels.codes + 1, parts, len(labels.names) + 2) / len(self.repeats)

    def fold_sums(self, quantity: Quantity, repeat: int, fold: int) -> FloatArray:
        """One fold's part of each block's mean of each term; the first row holds its mass."""
        rows = np.flatnonzero(self.repeats[repeat].folds == fold)
        shares = np.array([a[rows] for a in self.repeats[repeat].shares])
        sums = [[shares[0].sum(), *[self.target_share[rows].sum()] * (len(shares) - 1)]]
        for term in self.terms(quantity):
            levels = np.array([level[rows] for level in self.levels(term, repeat)])
            sums.append((shares * np.diff(levels, axis=0, prepend=0)).sum(axis=1))
        return np.array(sums)

    def linearise(self, quantity: Quantity) -> Linearised:
        terms = self.terms(quantity)
        self.fit(terms)
        means = np.array([self.mean(term) for term in terms])
        value, gradient = quantity.ungrouped().combine(means)
        means = means if quantity.group is None else means[:-1] / (means[-1] or 1)
        return Linearised(quantity, float(value), means, terms, gradient)

    @cached_property
    def p_mixture(self) -> float:
        """Of a test that needs no target labels, where the grid has one."""
        return math.nan

    def doubt(self, linear: Linearised) -> FloatArray | float:
        """Parts of a variance that no row's influence shows."""
        return 0.0

    def loss_variances(self, linear: Linearised, steps: Sequence[FloatArray]) -> list[float]:
        """The parts of the loss's variance in the target that each block explains."""
        parts = zip(self.shares, steps, strict=True)
        return [float(share @ step**2 / (share.sum() or 1)) for share, step in parts]

    def steps(self, linear: Linearised, repeat: int) -> list[FloatArray]:
        """L_1, then each L_k - L_{k-1}, of the linearised loss."""
        self.fit(linear.terms)
        levels: list[Any] = [0.0] * len(self.layout.members)
        group = linear.quantity.group if self.layout.fixes(linear.quantity.group) else None
        for term, slope in zip(linear.terms, linear.gradient, strict=True):
            if slope:
                parts = self.levels((term[0], None) if group else term, repeat)
                levels = [level + slope * part for level, part in zip(levels, parts, strict=True)]
        if group is not None:
            mask = group.mask
            levels = [level * mask for level in levels]
        levels = [np.broadcast_to(level, self.row_weights.shape) for level in levels]
        return [levels[0], *(after - before for before, after in pairwise(levels))]


def _masked(term: Term) -> Loss:
    loss, group = term
    if group is None:
        return loss
    # Unless the first block fixes the group, it may be unknown where P(y | x) is evaluated.
    return Loss(loss.values * group.mask)
