"""Auditors: each looks for a function of the features that the residuals still follow."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
lazy from sklearn.utils.validation import has_fit_parameter

from ..data.arrays import FloatArray, IntArray
from ..data.columns import Column
from ..data.errors import InputError, listing
from ..data.groups import MIN_CELL
from ..learning.glm.model import Folds, coarsened
from ..learning.learners import check_learner, final_step, fit_learner
from ..learning.sample import Sample
from ..learning.trees.bins import Bins
from ..learning.trees.conditions import Condition
from ..learning.trees.tree import Tree, grow_tree
from .rounds import Correction, odds_of, score_column
from .tilts import Tilts
from .updates import Update

_MIN_LEAF_ROWS = 20
_LEAVES, _ROWS_A_LEAF = (8, 16), 3000
_TREES_A_ROUND = 6
_TREE_RATE = 0.7
_LARGEST_LEAF = 3.0
_GROUP_SWEEPS, _GROUPS_A_ROUND = 3, 20
_NEWTON_STEPS = 3
_ROUNDING = 1e-9


@dataclass(frozen=True, eq=False)
class Residuals:
    """What one audit sees: the `rows` of a sample, and the current prediction.

    Given the rows' `folds`, an auditor may also fit its model without each.
    """

    sample: Sample
    rows: IntArray
    prediction: FloatArray
    update: Update
    sees_score: bool
    groups: Mapping[str, Condition]
    eta: float
    seed: int
    strength: float
    folds: Folds | None = None

    @cached_property
    def columns(self) -> list[Column]:
        score = [score_column(self.prediction, self.update)] if self.sees_score else []
        return [*self.sample.columns, *score]

    @cached_property
    def newton_terms(self) -> tuple[FloatArray, FloatArray]:
        """Each row's score and curvature, in units of the noise; zero outside `rows`."""
        weights = np.zeros(len(self.prediction))
        weights[self.rows] = self.sample.weights[self.rows]
        gradient = weights * (self.sample.y - self.prediction)
        curvature = weights * self.update.slope(self.prediction)
        noise = max(gradient @ gradient / curvature.sum(), np.finfo(float).tiny ** 0.25)
        noise *= self.sample.dependence
        return gradient / noise, curvature / noise

    def working(self, correction: FloatArray | float = 0.0) -> tuple[FloatArray, FloatArray]:
        """The correction that each of `rows` asks for, and its weight, given one so far."""
        prediction = self.update.move(self.prediction[self.rows], correction)
        slope = self.update.slope(prediction)
        # A floor keeps a prediction near zero from turning its residual into an outlier.
        slope = np.maximum(slope, 0.02 * slope.mean())
        weights = self.sample.weights[self.rows] * slope / slope.mean()
        return correction + (self.sample.y[self.rows] - prediction) / slope, weights

    def settle(self, cells: IntArray, values: FloatArray) -> FloatArray:
        """Newton steps from `values` to the corrections that leave no residual in any cell."""
        rows, size = self.rows, len(values)
        cells, weights, y = cells[rows], self.sample.weights[rows], self.sample.y[rows]
        for _ in range(_NEWTON_STEPS):
            values = _limited(values, self)
            prediction = self.update.move(self.prediction[rows], values[cells])
            curvature = weights * self.update.slope(prediction)
            # Half a row that agrees with the prediction keeps a cell with no event finite.
            prior = curvature.sum() / weights.sum() / 2
            pull = np.bincount(cells, weights * (y - prediction), size) - prior * values
            values = values + pull / (np.bincount(cells, curvature, size) + prior)
        return _limited(values, self)

    def cost(self, candidates: float) -> float:
        """The gain that the best of so many useless candidates seldom reaches."""
        # A short step leaves part of a real fault behind, which must stay detectable.
        return (2 * np.log(candidates) + 3) * min(self.eta, 1.0)


Auditor = Callable[[Residuals], Correction | None]


def _smooth(residuals: Residuals, growth: int) -> Correction:
    sample, rows = residuals.sample, residuals.rows
    fit = partial(sample.fit_glm, residuals.columns, rows, rounds=growth)
    if residuals.update.name != "multiplicative":
        fit = partial(fit, folds=residuals.folds)
    if residuals.update.name == "logit":
        offset = residuals.update.link(residuals.prediction[rows])
        model = fit(sample.y[rows], sample.weights[rows], logistic=True, offset=offset)
    else:
        model = fit(*residuals.working(), logistic=False)
        for _ in range(2 * (residuals.update.name == "multiplicative")):
            so_far = _limited(model.link(residuals.columns, rows), residuals)
            model = fit(*residuals.working(so_far), logistic=False)
    return Correction(model=model)


def _trees(residuals: Residuals, count: int, rate: float) -> Correction | None:
    sample, columns = residuals.sample, residuals.columns
    bins = sample.bins
    if residuals.sees_score:
        bins = bins.beside(Bins.cut(columns[-1:], sample.order))
    gradient, curvature = residuals.newton_terms
    rows = np.sort(residuals.rows)
    trees = []
    for _ in range(count):
        tree = grow_tree(
            bins,
            rows,
            gradient,
            curvature,
            max_leaves=int(np.clip(len(rows) // _ROWS_A_LEAF, *_LEAVES)),
            min_rows=min(_MIN_LEAF_ROWS, max(len(rows) // 8, 5)),
            split_cost=residuals.cost(3 * len(columns)),
        )
        if not tree.parents and tree.values[0] ** 2 * curvature.sum() < residuals.cost(10):
            break
        values = rate * _limited(tree.values, residuals)
        if count == 1:
            values = residuals.settle(tree.leaves(columns), values)
        trees.append(Tree(tree.parents, tree.conditions, values))
        gradient = gradient - curvature * trees[-1].predict(columns)
    return Correction(trees=tuple(trees)) if trees else None


def _limited(steps: FloatArray, residuals: Residuals) -> FloatArray:
    """A Newton step on a log scale overshoots without limit where the prediction is near 0."""
    if residuals.update.name == "additive":
        return steps
    return np.clip(steps, -_LARGEST_LEAF, _LARGEST_LEAF)


def _groups(residuals: Residuals, alpha: float | None = None) -> Correction | None:
    """Correct the worst named group, again and again, while one stands out from the noise.

    With `alpha`, while one has |E[c(X) (Y - p)]| above it, for c the group's indicator.
    """
    sample, counted = residuals.sample, residuals.rows
    fewest = MIN_CELL if alpha is None or sample.publishable else 1
    conditions = [
        condition
        for condition in residuals.groups.values()
        if np.count_nonzero(condition.holds(residuals.columns)[counted]) >= fewest
    ]
    members = [condition.holds(residuals.columns) for condition in conditions]
    values, sweeps = np.zeros(len(members)), _GROUP_SWEEPS * len(members)
    for _ in range(min(sweeps, _GROUPS_A_ROUND) if alpha is None else 10 * sweeps):
        if alpha is None:
            gradient, curvature = residuals.newton_terms
            gains = [(gradient @ mask) ** 2 / (curvature @ mask + 1) for mask in members]
        else:
            weighted = sample.weights * (sample.y - residuals.prediction) / sample.weights.sum()
            gains = [abs(weighted @ mask) for mask in members]
        worst = int(np.argmax(gains))
        if gains[worst] <= (residuals.cost(len(members)) if alpha is None else alpha):
            break
        step = residuals.settle(members[worst].astype(int), np.zeros(2))[1]
        values[worst] += step
        moved = residuals.update.move(residuals.prediction, step * members[worst])
        residuals = replace(residuals, prediction=moved)
    trees = tuple(
        Tree((0,), (condition,), np.array([0.0, value]))
        for condition, value in zip(conditions, values, strict=True)
        if value
    )
    return Correction(trees=trees) if trees else None


def _odds(residuals: Residuals, alpha: float | None = None) -> Correction | None:
    """Move along the odds of the tilt under which the mean residual is largest, if over `alpha`."""
    sample, rows = residuals.sample, residuals.rows
    tilts = Tilts.of(sample.columns, rows, sample.y - residuals.prediction, sample.weights)
    worst = tilts.worst(residuals.strength)
    if abs(worst.residual) <= (alpha or 0):
        return None
    log_odds = coarsened(worst.log_odds)
    terms = np.array([np.ones(len(rows)), odds_of(log_odds.link(sample.columns, rows))])
    gradient, curvature = (values[rows] for values in residuals.newton_terms)
    steps = np.linalg.lstsq(terms * curvature @ terms.T, terms @ gradient)[0]
    moves = steps @ terms
    level, tilt = steps * np.abs(_limited(moves, residuals)).max() / (np.abs(moves).max() or 1)
    return Correction(log_odds, (Tree((), (), np.array([level])),), tilt=float(tilt))


def _learner(residuals: Residuals, learner: Any) -> Correction:
    response, weights = residuals.working()
    if not _takes_weights(learner):
        response, weights = response * weights, np.ones(len(weights))
    fitted = fit_learner(
        learner,
        residuals.columns,
        residuals.rows,
        response,
        weights,
        binary=False,
        seed=residuals.seed,
        role="auditor",
    )
    return Correction(learner=fitted.predict)


def _takes_weights(learner: Any) -> bool:
    return has_fit_parameter(final_step(learner)[0], "sample_weight")


_NAMED: dict[str, dict[str, Auditor]] = {
    "auto": {
        "smooth": partial(_smooth, growth=6),
        "trees": partial(_trees, count=_TREES_A_ROUND, rate=_TREE_RATE),
    },
    "ridge": {"ridge": partial(_smooth, growth=0)},
    "tree": {"tree": partial(_trees, count=1, rate=1.0)},
    "odds": {"odds": _odds},
    "groups": {"groups": _groups},
}
AUDITORS = tuple(_NAMED)


def auditors_for(auditor: Any, has_groups: bool) -> dict[str, Auditor]:
    """The searches that an `auditor` argument stands for, by name, in the order of their use."""
    if not isinstance(auditor, str):
        check_learner(auditor, "auditor")
        return {type(auditor).__name__: partial(_learner, learner=auditor)}
    if auditor not in _NAMED:
        raise InputError(
            f"auditor must be one of {listing(AUDITORS)} or a scikit-learn regressor; "
            f"got {auditor!r}."
        )
    if auditor == "groups" and not has_groups:
        raise InputError('auditor="groups" needs groups to audit. Name them with groups= or by=.')
    return _NAMED[auditor] | (_NAMED["groups"] if auditor == "auto" and has_groups else {})


def guarantors_for(auditor: Any, has_groups: bool, alpha: float | None) -> dict[str, Auditor]:
    """The searches whose whole class a stated `alpha` must hold for in the end."""
    found: dict[str, Auditor] = {}
    if alpha is not None and has_groups:
        found["groups"] = partial(_groups, alpha=max(alpha, _ROUNDING))
    if alpha is not None and auditor == "odds":
        found["odds"] = partial(_odds, alpha=max(alpha, _ROUNDING))
    return found
