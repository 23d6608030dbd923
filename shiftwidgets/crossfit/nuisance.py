"""One fold's nuisance functions: the weights w_k and the sequential regressions L_k."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..data.arrays import BoolArray, FloatArray, IntArray
from ..learning.learners import is_classifier
from .conditional import Conditionals, Response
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
    problem: Problem, losses: Sequence[Loss], order: IntArray, folds: IntArray, fold: int
) -> FoldFit:
    own, blocks = _Fold(problem, order, folds, fold), range(1, len(problem.layout.members))
    # Odd folds begin with the regressions, so that two threads share out the common searches.
    early = [own.regressions(loss) for loss in losses if fold % 2]
    weights = [own.weight(block) for block in blocks]
    return FoldFit(own.test, weights, early or [own.regressions(loss) for loss in losses])


class _Fold:
    def __init__(self, problem: Problem, order: IntArray, folds: IntArray, fold: int) -> None:
        self.problem, self.layout, self.fitting = problem, problem.layout, problem.fitting
        self._learn = Conditionals(problem, order, folds, fold)
        layout, held_out = self.layout, self._learn.held_out
        active = np.logical_or.reduce([layout.in_target, *layout.members])
        self.test = np.flatnonzero(active & held_out)
        own = layout.in_target & layout.labelled
        self._learn_from = [own if self.fitting.direct else rows for rows in layout.members]
        for block, rows in enumerate(self._learn_from):
            self._learn.training(rows, block)
        self._rows = []
        for block, rows in enumerate(layout.members):
            needed = rows | layout.members[block - 1]
            # From the third block on, a regression is the next one's response in every fold.
            self._rows.append(np.flatnonzero(needed if block > 1 else needed & held_out))
        self._is_unshared = [not (rows ^ layout.in_target).any() for rows in layout.members]

    def weight(self, block: int) -> FloatArray:
        """P(target | z) / P(R_k | z), from P(target | z) and the target's chance to be in R_k."""
        target, members = self.layout.in_target, self.layout.members[block]
        either = target | members
        at = self.test[either[self.test]]
        pool = np.count_nonzero(self._learn.training(either, block))
        is_target = self._chance(block, target, either, at)
        known = self._known_chances(block)
        if known is None:
            is_member: Any = self._chance_of_label(block, at)
        else:
            is_member = 1 / np.mean(1 / known[target & (known > 0)])
        weight = np.zeros(len(self.test))
        # The floor stands in for a classifier that is certain: no finite sample can be.
        chance_of_member = np.maximum(1 - is_target * (1 - is_member), 1 / pool)
        weight[either[self.test]] = is_target / chance_of_member
        if known is not None:
            own = target[self.test]
            weight[own] *= is_member / np.where(known > 0, known, 0.5 / pool**2)[self.test[own]]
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

    def _chance(self, block: int, event: BoolArray, among: BoolArray, at: IntArray) -> FloatArray:
        response = Response(self.fitting.propensity_learner, block, among, 1.0 * event, True)
        return self._learn.mean(response, at)[0].clip(0, 1)

    def _chance_of_label(self, block: int, at: IntArray) -> FloatArray:
        """Labels are often drawn at random, and then the default learner's fit is only noise."""
        members, target = self.layout.members[block], self.layout.in_target
        rows = np.flatnonzero(self._learn.training(target, block))
        if (
            self.fitting.propensity_learner.estimator is not None
            or members[rows].all()
            or not members[rows].any()
        ):
            return self._chance(block, members, target, at)
        both = self._chance(block, members, target, np.append(at, rows))
        (chance, own), weights = np.split(both, [len(at)]), self.problem.weights[rows]
        share = np.average(members[rows], weights=weights)
        gains = np.log(np.where(members[rows], own / share, (1 - own) / (1 - share)).clip(1e-9))
        return chance if 2 * weights @ gains > LEAST_DEVIANCE else np.full(len(at), share)

    def regressions(self, loss: Loss) -> list[FloatArray]:
        last = len(self.layout.members) - 1
        fitted: list[FloatArray] = []
        for block in range(last, 0, -1):
            is_of_loss = block == last or self.fitting.direct
            response = loss.values if is_of_loss else fitted[0]
            if block == last and self.layout.derives and loss.slope is not None:
                mean, left_out = self._derive(loss)
            elif block == last and loss.root is not None and self._splits_squares:
                mean, left_out = self._bias_then_noise(loss.root)
            else:
                mean, left_out = self._regress(block, response, is_of_loss)
                mean = self._for_an_unseen_class(mean, loss) if block == last else mean
            if left_out is not None and self._is_unshared[block]:
                rows = self._training(block)
                seen = left_out[rows], response[rows], self.problem.weights[rows]
                mean = _as_far_as_trusted(mean, *seen, self._constant(loss))
            fitted.insert(0, np.zeros(len(loss.values)))
            fitted[0][self._rows[block]] = mean
        return [values[self.test] for values in fitted]

    def _training(self, block: int) -> IntArray:
        return np.flatnonzero(self._learn.training(self._learn_from[block], block))

    def _constant(self, loss: Loss) -> float:
        """The same in every fold, so that it cancels from the estimate and from its variance."""
        rows = self.layout.members[-1]
        return float(np.average(loss.values[rows], weights=self.problem.weights[rows]))

    def _response(self, block: int, values: FloatArray, binary: bool, **more: bool) -> Response:
        more.setdefault("left_out", self._is_unshared[block])
        learner, among = self.fitting.outcome_learner, self._learn_from[block]
        return Response(learner, block, among, values, binary, **more)

    @cached_property
    def _outcome_mean(self) -> tuple[FloatArray, FloatArray | None]:
        outcome, last = self.layout.outcome, len(self.layout.members) - 1
        assert outcome is not None
        response = self._response(last, outcome.values, outcome.kind == "binary")
        return self._learn.mean(response, self._rows[last])

    def _derive(self, loss: Loss) -> tuple[FloatArray, FloatArray | None]:
        """The mean loss that follows from the one fit of E[y | x]."""
        assert loss.if_not is not None
        assert loss.slope is not None
        at, (chance, left_out) = self._rows[-1], self._outcome_mean
        if left_out is not None:
            left_out = loss.if_not + loss.slope * left_out
        return loss.if_not[at] + loss.slope[at] * chance, left_out

    @property
    def _splits_squares(self) -> bool:
        is_default = self.fitting.outcome_learner.estimator is None
        return is_default and self._learn.cells[-1] is None

    def _bias_then_noise(self, errors: FloatArray) -> tuple[FloatArray, FloatArray | None]:
        """E[e^2 | z] = b^2 + E[(e - b)^2 | z], with b = E[e | z]: each is far easier to learn."""
        last = len(self.layout.members) - 1
        of_errors, at = self._response(last, errors, False, left_out=True), self._rows[last]
        bias, known = self._learn.mean(of_errors, at)
        if is_common := self._learn.shares_search(of_errors):
            known = self._learn.on_own_rows(of_errors)
        elif known is None:
            known, rows = np.zeros(len(errors)), self._training(last)
            known[rows] = self._learn.mean(of_errors, rows)[0]
        squares = self._response(last, (errors - known) ** 2, False, is_common=is_common)
        noise, own_noise = self._learn.mean(squares, at)
        return bias**2 + noise, None if own_noise is None else known**2 + own_noise

    def _regress(
        self, block: int, values: FloatArray, is_common: bool
    ) -> tuple[FloatArray, FloatArray | None]:
        rows = self._learn_from[block]
        binary = not (rows & (values != 0) & (values != 1)).any()
        response = self._response(block, values, binary, is_common=is_common)
        learner = response.learner
        if is_classifier(learner.estimator) and not binary and self.layout.derives_from_event:
            # The classifier has fitted the outcome; earlier blocks need a regressor.
            response = replace(response, learner=Learner(None, learner.role))
        return self._learn.mean(response, self._rows[block])

    def _for_an_unseen_class(self, mean: FloatArray, loss: Loss) -> FloatArray:
        """Where one class has no rows to learn from, ask what the other's would have lost."""
        cells, is_by_class = self._learn.cells[-1], self.layout.outcome_block == 0
        if cells is None or not is_by_class or len(self.layout.members) > 2:
            return mean
        if self.fitting.outcome_learner.estimator is not None or loss.slope is None:
            return mean
        rows, at = self._training(1), self._rows[1]
        if loss.if_not is None or cells[rows].min() < cells[rows].max():
            return mean
        guess = (loss.if_not[rows] + loss.slope[rows] * (2 - cells[rows[0]])).mean()
        return np.where(cells[at] == cells[rows[0]], mean, guess)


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
