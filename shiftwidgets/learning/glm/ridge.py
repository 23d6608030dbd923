"""A penalised GLM whose penalties are set by the marginal likelihood, with no inner folds."""

from collections.abc import Sequence
from copy import copy

import numpy as np
from scipy.linalg import lapack
from scipy.special import expit
lazy from scipy import sparse

from ...data.arrays import FloatArray, IntArray
from .term_values import WIDE, Sparse, TermValues, squared_lengths

# Linear coefficients have a Student t prior, so that a few strong ones escape the shrinkage.
_PRIOR_DF = 2.0
_INTERCEPT_VARIANCE = 1e4
_GROWN_VARIANCE = 1.0
_FIRST_VARIANCE, _LARGEST_VARIANCE = 0.05, 9.0
# At this prior variance a level's odds, fitted out of fold, are about unbiased.
_LOOSEST_LEVELS = 2.5
_MAX_STEPS = 25
_VERY_WIDE = 700
# A narrow fit, and a wide one, keeps its curvature until the links have moved by this mean square.
_STALE = (0.02, 0.08)
# A step that moves the log likelihood by less than this cannot matter statistically.
_TOLERANCE = 0.05


def inverse_root(matrix: FloatArray) -> FloatArray:
    """R, such that R'R is the inverse of a positive definite matrix."""
    factor, failed = lapack.dpotrf(matrix, lower=True)
    if failed:
        sizes, axes = np.linalg.eigh(matrix)
        return (axes / np.sqrt(np.where(sizes > 1e-15 * sizes[-1], sizes, np.inf))).T
    return lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]


def _rough_root(matrix: FloatArray) -> FloatArray:
    """A very wide Hessian was summed in single precision, and may be factored so too."""
    if len(matrix) >= _VERY_WIDE:
        factor, failed = lapack.spotrf(matrix.T, lower=True)
        if not failed:
            return lapack.strtri(factor, lower=True, overwrite_c=True)[0].astype(float)
    return inverse_root(matrix)


def inverse(matrix: FloatArray) -> FloatArray:
    root = inverse_root(matrix)
    return root.T @ root


def solved(matrix: FloatArray, values: FloatArray) -> FloatArray:
    """For a positive definite matrix."""
    _, found, failed = lapack.dposv(matrix, values, lower=True)
    return inverse(matrix) @ values if failed else found


def working(
    link: FloatArray, y: FloatArray, weights: FloatArray, logistic: bool
) -> tuple[FloatArray, FloatArray]:
    """Each row's score and curvature."""
    if not logistic:
        return weights * (y - link), weights
    mean = expit(link)
    return weights * (y - mean), weights * (mean * (1 - mean) + 1e-9)


def _loosened(variance: float, factor: float) -> float:
    return min(variance * factor, max(variance, _LOOSEST_LEVELS))


class LevelEffects:
    """A shrunken effect for each level of a category."""

    def __init__(self, slots: IntArray, size: int, least_variance: float = 0.0) -> None:
        self.slots, self._least = slots, max(least_variance, 1e-8)
        self.effects: FloatArray = np.zeros(size)
        self.variance = _FIRST_VARIANCE
        self.looseness = 1.0

    def on_rows(self, slots: IntArray) -> LevelEffects:
        other = copy(self)
        other.slots = slots
        return other

    def _evidence(
        self, score: FloatArray, curvature: FloatArray, dispersion: float
    ) -> tuple[FloatArray, FloatArray]:
        size = len(self.effects)
        information = np.bincount(self.slots, curvature, size) / dispersion
        pull = np.bincount(self.slots, score, size) / dispersion + information * self.effects
        return information, pull

    def refitted(self, score: FloatArray, curvature: FloatArray, dispersion: float) -> FloatArray:
        """The effects after one step under the present prior."""
        information, pull = self._evidence(score, curvature, dispersion)
        return pull / (information + 1 / _loosened(self.variance, self.looseness))

    def update(self, score: FloatArray, curvature: FloatArray, dispersion: float) -> FloatArray:
        """Take one step, and return the change in each row's link."""
        information, pull = self._evidence(score, curvature, dispersion)
        for _ in range(5):
            effects = pull / (information + 1 / self.variance)
            used = (information / (information + 1 / self.variance)).sum()
            self.variance = min(
                max(effects @ effects / (used + 1e-12), self._least), _LARGEST_VARIANCE
            )
        if self.looseness != 1:
            effects = pull / (information + 1 / _loosened(self.variance, self.looseness))
        change = (effects - self.effects).clip(-2, 2)
        self.effects = self.effects + change
        return change[self.slots]


class Ridge:
    """The state of a fit. The design's rows are the intercept, linear terms, then grown terms.

    The `favoured` rows are known beforehand to matter, and share one wide prior.
    """

    def __init__(
        self,
        design: FloatArray,
        y: FloatArray,
        weights: FloatArray,
        offset: FloatArray,
        logistic: bool,
        tables: list[LevelEffects],
        favoured: Sequence[int] = (),
    ) -> None:
        self.values, self.y, self.weights = TermValues(design), y, weights
        self.logistic, self.tables, self.favoured = logistic, tables, favoured
        self.link = offset
        self.coef = np.zeros(len(design))
        self.dispersion = 1.0
        self._linear = np.delete(np.arange(len(design)), [0, *favoured])
        self._layers: list[slice] = []
        self._typical = 0.5 / len(design)
        self.variance = np.full(len(design), self._typical)
        self.variance[0] = _INTERCEPT_VARIANCE
        self.variance[list(favoured)] = _GROWN_VARIANCE / max(len(favoured), 1)
        self._root = np.diag(np.sqrt(self.variance))
        self._hessian: FloatArray = np.empty((0, 0))
        self._hessian_link = offset

    @property
    def posterior_variance(self) -> FloatArray:
        return np.einsum("ij,ij->j", self._root, self._root)

    def explained(self, shared: FloatArray) -> FloatArray:
        """S V S', for V the covariance of the coefficients."""
        reduced = shared @ self._root.T
        return reduced @ reduced.T

    def working(self) -> tuple[FloatArray, FloatArray]:
        return working(self.link, self.y, self.weights, self.logistic)

    @property
    def design(self) -> FloatArray:
        """Without the layers."""
        return self.values.dense

    def extend(self, rows: FloatArray) -> None:
        self.values = self.values.followed_by(rows)
        self._add_coefficients(len(rows), _GROWN_VARIANCE)

    def add_layer(self, layer: Sparse, shares_prior: bool) -> None:
        """After all other terms. Those that share a prior have its variance set by the data."""
        count, earlier = layer.shape[1], self.values.layers
        if shares_prior:
            self._layers.append(slice(len(self.coef), len(self.coef) + count))
        layers = layer if earlier is None else sparse.hstack([earlier, layer])
        self.values = TermValues(self.design, layers)
        self._add_coefficients(count, _FIRST_VARIANCE / 5 if shares_prior else _GROWN_VARIANCE)

    def _add_coefficients(self, count: int, variance: float) -> None:
        self.coef = np.append(self.coef, np.zeros(count))
        self.variance = np.append(self.variance, np.full(count, variance))

    def loosen(self, factor: float) -> None:
        """Refit with the linear terms' prior variances multiplied by `factor`.

        A level or a patch has few rows and is shrunk far more, so its factor is the square.
        """
        self.variance[self._linear] *= factor
        for terms in self._layers:
            # The variance that a coefficient of 1 gives to the rows' links.
            unit = np.sum(self.values.on(slice(500)).whole()[terms] ** 2, axis=0).mean()
            self.variance[terms] = _loosened(self.variance[terms][0] * unit, factor**2) / unit
        self.variance[1:] = self.variance[1:].clip(max=_LARGEST_VARIANCE)
        for table in self.tables:
            table.looseness = factor**2
        self.solve(tune=False)

    def solve(self, tune: bool = True) -> None:
        is_wide = len(self.coef) >= WIDE
        for _ in range(_MAX_STEPS):
            score, curvature = self.working()
            hessian, gradient = self._curvature(curvature), self.values @ score
            for _ in range(2 if tune and not is_wide else 1):
                penalty, precision = 1 / self.variance, hessian / self.dispersion
                precision.flat[:: len(penalty) + 1] += penalty
                self._root = _rough_root(precision)
                step = self._root @ (gradient / self.dispersion - penalty * self.coef) @ self._root
                posterior = self.posterior_variance
                used = (1 - posterior * penalty).clip(1e-12)
                if tune:
                    self._tune_penalties(self.coef + step, posterior, used)
                if not self.logistic:
                    squares = score @ (self.y - self.link) + step @ (hessian @ step - 2 * gradient)
                    freedom = max(self.weights.sum() - used.sum(), 1.0)
                    self.dispersion = max(squares / freedom, 1e-8)
            before = self.link
            self._move(step, penalty)
            for table in self.tables:
                self.link = self.link + table.update(*self.working(), self.dispersion)
            if curvature @ (self.link - before) ** 2 < _TOLERANCE * self.dispersion * (
                used.sum() / 3 if is_wide else 1
            ):
                return

    def _curvature(self, curvature: FloatArray) -> FloatArray:
        moved = curvature @ (self.link - self._hessian_link) ** 2 / curvature.sum()
        is_stale = self.logistic and moved > _STALE[len(self.coef) >= WIDE]
        is_short = len(self._hessian) < len(self.coef)
        if is_short and not is_stale and len(self._hessian) >= WIDE:
            before = working(self._hessian_link, self.y, self.weights, self.logistic)[1]
            self._hessian = self.values.gram(before, known=self._hessian)
        elif is_short or is_stale:
            self._hessian, self._hessian_link = self.values.gram(curvature, rough=True), self.link
        return self._hessian

    def _tune_penalties(self, coef: FloatArray, posterior: FloatArray, used: FloatArray) -> None:
        for terms in self._layers:
            variance = coef[terms] @ coef[terms] / used[terms].sum()
            self.variance[terms] = min(max(variance, 1e-8), _LARGEST_VARIANCE)
        linear = self._linear
        if not len(linear):
            return
        squares = coef[linear] ** 2
        second_moment = squares + posterior[linear]
        spread = (_PRIOR_DF + second_moment / self._typical) / (_PRIOR_DF + 1)
        self._typical = max((squares / spread).sum() / used[linear].sum(), 1e-8)
        self.variance[linear] = np.minimum(self._typical * spread, _LARGEST_VARIANCE)

    def _move(self, step: FloatArray, penalty: FloatArray) -> None:
        change = step @ self.values
        # A full Newton step can diverge on a rare indicator; a short one cannot.
        if self.logistic and np.abs(change).max() > 1:
            current = self._objective(self.link, self.coef, penalty)
            for _ in range(12):
                if self._objective(self.link + change, self.coef + step, penalty) <= current:
                    break
                step, change = step / 2, change / 2
        self.coef, self.link = self.coef + step, self.link + change

    def _objective(self, link: FloatArray, coef: FloatArray, penalty: FloatArray) -> float:
        softplus = np.maximum(link, 0) + np.log1p(np.exp(-np.abs(link)))
        return float(self.weights @ (softplus - self.y * link) + penalty @ coef**2 / 2)

    def left_out_link(self, dependence: float) -> FloatArray:
        """Each row's link had it been left out of the fit, to first order."""
        score, curvature = self.working()
        reach = squared_lengths(self._root, self.values.on, len(self.y)) / self.dispersion
        for table in self.tables:
            information = np.bincount(table.slots, curvature)[table.slots]
            reach += 1 / (information + self.dispersion / table.variance)
        reach *= dependence
        return self.link - reach * score / np.maximum(1 - reach * curvature, 0.05)
