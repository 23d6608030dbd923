"""One fold's nuisance functions: the weights w_k and the sequential regressions L_k."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cloudpickle
import numpy as np

from ..data.arrays import BoolArray, FloatArray, IntArray
from ..data.columns import FEW_LEVELS, Column, fingerprint
from ..data.errors import InputError
from ..learning.learners import fit_learner, is_classifier
from .problem import Learner, Problem
from .quantity import Loss

# What a fit of who has a label must explain to be used.
LEAST_DEVIANCE = 8.0


@dataclass(frozen=True, eq=False)
class FoldFit:
    """On the fold's `rows`: w_k for each block after the first, and each loss's L_1 to L_{K-1}."""

    rows: IntArray
    weights: list[FloatArray]
    regressions: list[list[FloatArray]]


def fit_fold(
    problem: Problem, losses: Sequence[Loss], order: IntArray, held_out: BoolArray
) -> FoldFit:
    layout = problem.layout
    active = np.logical_or.reduce([problem.layout.in_target, *layout.members])
    fold = _Fold(problem, order[(active & ~held_out)[order]], np.flatnonzero(active & held_out))
    weights = [fold.weight(block) for block in range(1, len(layout.members))]
    return FoldFit(fold.test, weights, [fold.regressions(loss) for loss in losses])


def cells_of(columns: Sequence[Column]) -> IntArray | None:
    """Cell numbers, if the columns are so coarse that cell means are the complete model."""
    if len(columns) != 1:
        return None
    values, levels = columns[0].values, columns[0].levels
    is_flag = levels is None and ((values == 0) | (values == 1) | np.isnan(values)).all()
    if not is_flag and (levels is None or len(levels) > FEW_LEVELS):
        return None
    return np.fmax(values + 1, 0).astype(np.intp)


class _Fold:
    def __init__(self, problem: Problem, train: IntArray, test: IntArray) -> None:
        self.problem, self.layout, self.train, self.test = problem, problem.layout, train, test
        self.fitting = problem.fitting
        blocks = range(len(self.layout.members))
        self._given = [self.layout.given(block) for block in blocks]
        self._cells = [cells_of(columns) for columns in self._given]
        own = self.layout.in_target & self.layout.labelled
        self._learn_from = [
            self._among(own if self.fitting.direct else rows, block)
            for block, rows in enumerate(problem.layout.members)
        ]
        # With three blocks or more, the next regression learns from this one's fitted values.
        self._scope = np.concatenate([test, train]) if len(blocks) > 2 else test
        members = [rows[self._scope] for rows in self.layout.members]
        self._needed = [np.flatnonzero(members[block] | members[block - 1]) for block in blocks]
        self._rows = [self._scope[needed] for needed in self._needed]
        self._is_unshared = [
            not (rows ^ problem.layout.in_target).any() for rows in self.layout.members
        ]

    def _among(self, rows: BoolArray, block: int) -> IntArray:
        found = self.train[rows[self.train]]
        if not len(found):
            raise InputError(
                f'One fold holds every row that can estimate block "{self.layout.names[block]}", '
                "so none is left to learn from. Spread each population over at least two folds."
            )
        return found

    def weight(self, block: int) -> FloatArray:
        """P(target | z) / P(R_k | z), from P(target | z) and the target's chance to be in R_k."""
        target, members = self.layout.in_target, self.layout.members[block]
        either = target | members
        at = self.test[either[self.test]]
        pool = self._among(either, block)
        is_target = self._chance(block, target, pool, at)
        known = self._known_chances(block)
        if known is None:
            is_member: Any = self._chance_of_label(block, self._among(target, block), at)
        else:
            is_member = 1 / np.mean(1 / known[target & (known > 0)])
        weight = np.zeros(len(self.test))
        # The floor stands in for a classifier that is certain: no finite sample can be.
        chance_of_member = np.maximum(1 - is_target * (1 - is_member), 1 / len(pool))
        weight[either[self.test]] = is_target / chance_of_member
        if known is not None:
            own = target[self.test]
            weight[own] *= (
                is_member / np.where(known > 0, known, 0.5 / len(pool) ** 2)[self.test[own]]
            )
        return weight

    def _known_chances(self, block: int) -> FloatArray | None:
        """The target's labels then stand for all its rows, in a mean with what sources say.

        Rows with no chance must be left to any sources, and only a fit can tell which those are.
        """
        known, target = self.problem.chances, self.layout.in_target
        if known is None or block < len(self.layout.members) - 1:
            return None
        is_shared = (self.layout.members[block] & ~target).any()
        return known if known[target].all() or not is_shared else None

    def _chance(self, block: int, event: BoolArray, rows: IntArray, at: IntArray) -> FloatArray:
        y = event[rows].astype(float)
        return self._mean(self.fitting.propensity_learner, block, rows, y, at, True)[0].clip(0, 1)

    def _chance_of_label(self, block: int, rows: IntArray, at: IntArray) -> FloatArray:
        """Labels are often drawn at random, and then the default learner's fit is only noise."""
        members = self.layout.members[block]
        if (
            self.fitting.propensity_learner.estimator is not None
            or members[rows].all()
            or not members[rows].any()
        ):
            return self._chance(block, members, rows, at)
        chance, own = np.split(self._chance(block, members, rows, np.append(at, rows)), [len(at)])
        weights = self._weights(rows)
        share = np.average(members[rows], weights=weights)
        gains = np.log(np.where(members[rows], own / share, (1 - own) / (1 - share)).clip(1e-9))
        return chance if 2 * weights @ gains > LEAST_DEVIANCE else np.full(len(at), share)

    def regressions(self, loss: Loss) -> list[FloatArray]:
        last = len(self.layout.members) - 1
        fitted: list[FloatArray] = []
        for block in range(last, 0, -1):
            rows = self._learn_from[block]
            if block == last or self.fitting.direct:
                response = loss.values[rows]
            else:
                response = fitted[0][len(self.test) :][self.layout.members[block][self.train]]
            if block == last and self.layout.derives and loss.slope is not None:
                mean, left_out = self._derive(loss)
            elif block == last and loss.root is not None and self._splits_squares:
                mean, left_out = self._bias_then_noise(loss.root[self._learn_from[last]])
            else:
                mean, left_out = self._regress(block, response, loss if block == last else None)
            if left_out is not None and self._is_unshared[block]:
                mean = _as_far_as_trusted(
                    mean, left_out, response, self._weights(rows), self._constant(loss)
                )
            if len(mean) < len(self._scope):
                known, mean = mean, np.zeros(len(self._scope))
                mean[self._needed[block]] = known
            fitted.insert(0, mean)
        return [values[: len(self.test)].copy() if last > 1 else values for values in fitted]

    def _constant(self, loss: Loss) -> float:
        """The same in every fold, so that it cancels from the estimate and from its variance."""
        rows = np.flatnonzero(self.layout.members[-1])
        return float(np.average(loss.values[rows], weights=self._weights(rows)))

    @cached_property
    def _outcome_mean(self) -> tuple[FloatArray, FloatArray | None]:
        outcome = self.layout.outcome
        assert outcome is not None
        last = len(self.layout.members) - 1
        rows, at = self._learn_from[last], self._rows[last]
        return self._mean(
            self.fitting.outcome_learner,
            last,
            rows,
            outcome.values[rows],
            at,
            outcome.kind == "binary",
        )

    def _derive(self, loss: Loss) -> tuple[FloatArray, FloatArray | None]:
        """The mean loss that follows from the one fit of E[y | x]."""
        assert loss.if_not is not None
        assert loss.slope is not None
        rows, at = self._learn_from[-1], self._rows[-1]
        chance, left_out = self._outcome_mean
        if left_out is not None:
            left_out = loss.if_not[rows] + loss.slope[rows] * left_out
        return loss.if_not[at] + loss.slope[at] * chance, left_out

    @property
    def _splits_squares(self) -> bool:
        is_default = self.fitting.outcome_learner.estimator is None
        return is_default and self._cells[-1] is None

    def _bias_then_noise(self, errors: FloatArray) -> tuple[FloatArray, FloatArray | None]:
        """E[e^2 | z] = b^2 + E[(e - b)^2 | z], with b = E[e | z]: each is far easier to learn."""
        learner, last = self.fitting.outcome_learner, len(self.layout.members) - 1
        rows, at = self._learn_from[last], self._rows[last]
        bias, own_bias = self._mean(learner, last, rows, errors, np.concatenate([at, rows]), False)
        known = bias[len(at) :] if own_bias is None else own_bias
        noise, own_noise = self._mean(learner, last, rows, (errors - known) ** 2, at, False)
        return bias[: len(at)] ** 2 + noise, None if own_noise is None else known**2 + own_noise

    def _regress(
        self, block: int, response: FloatArray, loss: Loss | None
    ) -> tuple[FloatArray, FloatArray | None]:
        learner, rows, at = self.fitting.outcome_learner, self._learn_from[block], self._rows[block]
        binary = bool(((response == 0) | (response == 1)).all())
        if is_classifier(learner.estimator) and not binary and self.layout.derives_from_event:
            # The classifier has fitted the outcome; earlier blocks need a regressor.
            learner = Learner(None, learner.role)
        mean, left_out = self._mean(learner, block, rows, response, at, binary)
        cells = self._cells[block]
        by_outcome = cells is not None and learner.estimator is None and block == 1
        if by_outcome and self.layout.outcome_block == 0 and loss and loss.slope is not None:
            assert cells is not None
            assert loss.if_not is not None
            if cells[rows].min() == cells[rows].max():
                # One class has no rows to learn from: ask what the other's would have lost.
                other = 2 - cells[rows[0]]
                guess = (loss.if_not[rows] + loss.slope[rows] * other).mean()
                mean = np.where(cells[at] == cells[rows[0]], mean, guess)
        return mean, left_out

    @cached_property
    def _sources_end(self) -> int:
        return len(self.layout.in_target) - int(self.layout.in_target[::-1].argmin())

    def _weights(self, rows: IntArray) -> FloatArray:
        return self.problem.weights[rows]

    def _mean(
        self,
        learner: Learner,
        block: int,
        rows: IntArray,
        y: FloatArray,
        at: IntArray,
        binary: bool,
    ) -> tuple[FloatArray, FloatArray | None]:
        """The mean of `y` given the blocks before `block`, at the rows `at`."""
        fitting, columns, cells = self.fitting, self._given[block], self._cells[block]
        if y.min() == y.max():
            return np.full(len(at), y[0]), y if learner.estimator is None else None
        weights = self._weights(rows)
        if not columns:
            return np.full(len(at), weights @ y / weights.sum()), None
        if cells is not None and learner.estimator is None:
            sums, sizes = (
                np.bincount(cells[rows], w, FEW_LEVELS + 1) for w in (weights * y, weights)
            )
            means = np.where(sizes > 0, sums / sizes.clip(1e-300), sums.sum() / sizes.sum())
            return means[cells[at]], None
        clusters = self.problem.sampling.clusters
        clusters = None if clusters is None else clusters[rows]
        # A fit on the sources alone is the same whatever target follows them in the table.
        learns_from_target = self.layout.in_target[rows].any()
        stop = len(self.layout.in_target) if learns_from_target else self._sources_end
        known = [column.fingerprint(stop) for column in columns]
        left_out = learner.looseness == 1 and (self._is_unshared[block] or not binary)
        settings = learner.fingerprint, fitting.seed, binary, left_out
        key = fingerprint(*settings, *known, rows, y, weights, clusters)
        if (fitted := fitting.cache.get(key)) is None:
            fitted = fit_learner(
                learner.estimator,
                columns,
                rows,
                y,
                weights,
                binary=binary,
                seed=fitting.seed,
                role=learner.role,
                clusters=clusters,
                looseness=learner.looseness,
                left_out=left_out,
            )
            fitting.cache.put(key, fitted, len(cloudpickle.dumps(fitted)))
        return fitted.predict(columns, at), fitted.left_out if learner.estimator is None else None


def _as_far_as_trusted(
    mean: FloatArray,
    left_out: FloatArray,
    response: FloatArray,
    weights: FloatArray,
    constant: float,
) -> FloatArray:
    """Shrink a regression toward a constant by how well it predicts left-out rows.

    Its deviations are multiplied by min(1, (c / v) (1 - var(c) / c^2)), and by 0 where that is
    negative: c is the covariance of the left-out predictions with the response, v their variance.
    Where a block is not shared its weight is known to be 1, so this cannot bias the estimate; it
    keeps a fit on a few target rows from adding more noise than it removes.
    """
    share = weights / weights.sum()
    centre, level = share @ left_out, share @ response
    products = (left_out - centre) * (response - level)
    covariance = share @ products
    if covariance <= 0:
        return np.full(len(mean), constant)
    noise = share**2 @ (products - covariance) ** 2
    slope = covariance / (share @ (left_out - centre) ** 2) * max(1 - noise / covariance**2, 0)
    return constant + min(slope, 1.0) * (mean - centre + level - constant)
