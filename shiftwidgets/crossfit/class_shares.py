"""A target's class shares, from its features alone or with a few labels, under label shift.

For any functions h, the shares p solve E_target h = sum_y p_y E[h | y]. The best h_k is class k's
density over a mixture of them all, which out-of-fold class probabilities give. The target's labels
add the equations E_target 1(y = k) = p_k. All are weighted by the inverse of their covariance.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from ..data.arrays import FloatArray, IntArray
from ..data.survey import effective_size
from ..inference.estimate import Estimate
from ..inference.simplex import on_simplex
from ..inference.variance import Sampling

_PASSES = 3
_ROWS_A_FUNCTION = 25
_LEAST_SHARE = 0.1


class Solution(NamedTuple):
    """The shares but the first move by `response` times the target means of the `functions`.

    `doubt` times its transpose is the covariance that the rows' noise does not account for.
    """

    shares: FloatArray
    functions: FloatArray
    of_labels: FloatArray
    response: FloatArray
    doubt: FloatArray


@dataclass(frozen=True, eq=False)
class ClassMixture:
    """`classes` is each row's, or -1. Each array of weights is 0 for the rows that it leaves out.

    `target` and `own` (its labelled rows) add up to one, and `within` to one in each class.
    """

    classes: IntArray
    count: int
    target: FloatArray
    own: FloatArray
    within: FloatArray
    sampling: Sampling

    def class_means(self, values: FloatArray) -> FloatArray:
        return np.bincount(self.classes + 1, self.within * values, self.count + 1)[1:].astype(float)

    def weights(self, shares: FloatArray) -> FloatArray:
        """Those under which the labelled rows have these class shares."""
        return self.within * shares[self.classes]

    @cached_property
    def _indicators(self) -> FloatArray:
        """For the target's labels, of every class but the first."""
        count = self.count if self.own.any() else 1
        return 1.0 * (self.classes == np.arange(1, count)[:, None])

    def _equations(
        self, functions: FloatArray, shares: FloatArray
    ) -> tuple[list[Estimate], FloatArray]:
        """Each function's target mean less class 0's mean, and how the shares move that."""
        weights, sides, slopes = self.weights(shares), [], []
        for h in functions:
            mean, by_class = float(self.target @ h), self.class_means(h)
            noise = self.target * (h - mean) - weights * (h - by_class[self.classes])
            sides.append(Estimate(mean - by_class[0], noise))
            slopes.append(by_class[1:] - by_class[0])
        return sides, np.reshape(slopes, (-1, self.count - 1))

    def solve(self, probabilities: FloatArray, prior: FloatArray) -> Solution:
        """`probabilities` are by class, where the classes have the shares `prior`."""
        shares, densities = prior, probabilities / prior[:, None]
        squares = np.bincount(self.classes + 1, self.within**2, self.count + 1)[1:]
        for _ in range(_PASSES):
            mixture = shares.clip(0.01) * (self.target @ self.target + shares * squares)
            mixture /= mixture.sum()
            functions = np.delete(densities / (mixture @ densities), mixture.argmax(), axis=0)
            functions = functions[functions.std(axis=1) > 1e-9]
            sides, slopes = self._equations(functions, shares)
            means = self._indicators @ self.own
            sides += [
                Estimate(m, self.own * (x - m))
                for x, m in zip(self._indicators, means, strict=True)
            ]
            slopes = np.vstack([slopes, np.eye(len(means), self.count - 1)])
            seen = self.sampling.covariance(sides) if sides else np.zeros((0, 0))
            # A class that a few labels lack shows no variance.
            least = np.zeros(len(sides))
            least[len(functions) :] = (shares * (1 - shares))[1 : 1 + len(means)] * (
                self.own @ self.own
            )
            unseen = (least - seen.diagonal()).clip(0) + 1e-9 * seen.diagonal() + 1e-14
            weighted = np.linalg.solve(seen + np.diag(unseen), slopes).T
            shares, covariance = on_simplex(weighted @ slopes, weighted @ [x.value for x in sides])
        response = covariance @ weighted
        sizes, axes = np.linalg.eigh(covariance - response @ seen @ response.T)
        return Solution(
            shares, functions, self._indicators, response, axes * np.sqrt(sizes.clip(0))
        )

    def test(self, solution: Solution, candidates: FloatArray) -> float:
        """The p-value for the target being a mixture of the classes at all; NaN with no test.

        Further functions of the features, each 0 or 1, must meet their equations with the same
        shares. The least weighted sum of squared misses is referred to Hotelling's distribution.
        """
        weights = self.weights(solution.shares)
        rows = min(effective_size(self.target), effective_size(weights))
        means = candidates @ (self.target + weights) / 2
        extra = candidates[np.minimum(means, 1 - means) > _LEAST_SHARE / self.count * 2]
        extra = extra[: int(rows / _ROWS_A_FUNCTION)]
        if not len(extra):
            return math.nan
        sides, slopes = self._equations(np.vstack([solution.functions, extra]), solution.shares)
        sizes, axes = np.linalg.eigh(self.sampling.covariance(sides))
        whiten = (axes / np.sqrt(sizes.clip(1e-300))).T[sizes > 1e-9 * sizes[-1]]
        values, slopes = whiten @ [each.value for each in sides], whiten @ slopes
        fitted, _, rank, _ = np.linalg.lstsq(slopes, values)
        df, misses = len(values) - rank, values - slopes @ fitted
        left = min(rows, self.sampling.uncertainty(sides[-1]).df) - df + 1
        if df < 1 or left < 2:
            return math.nan
        return float(special.fdtrc(df, left, misses @ misses * left / (left + df - 1) / df))
