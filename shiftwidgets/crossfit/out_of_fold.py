"""Predictions for every row from models that did not see it."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from ..data.arrays import BoolArray, FloatArray, IntArray
from ..data.columns import Column
from ..learning.learners import fit_learner, is_classifier
from ..runtime.parallel import stream
from .problem import Learner, Problem

_PARALLEL_VALUES = 250_000


def out_of_fold(
    problem: Problem,
    columns: Sequence[Column],
    responses: Sequence[FloatArray],
    known: BoolArray,
    split: tuple[IntArray, IntArray],
    on_fold: Callable[[int], None] = lambda fold: None,
    is_linear: bool = False,
) -> FloatArray:
    """For each response, its mean given the columns, learnt on the `known` rows of other folds."""
    (order, folds), found = split, np.zeros((len(responses), len(known)))
    held = [folds == fold for fold in range(problem.n_folds)]
    size = len(known) * len(columns) * len(responses)
    work = partial(_fold, problem, columns, responses, order[known[order]], is_linear)
    fitted = stream(work, held, problem.fitting.n_jobs, worthwhile=size > _PARALLEL_VALUES)
    for fold, (rows, values) in enumerate(zip(held, fitted, strict=True)):
        found[:, rows] = values
        on_fold(fold)
    return found


def _fold(
    problem: Problem,
    columns: Sequence[Column],
    responses: Sequence[FloatArray],
    order: IntArray,
    is_linear: bool,
    held: BoolArray,
) -> FloatArray:
    rows, at = order[~held[order]], np.flatnonzero(held)
    rows = rows if len(rows) else order
    weights, clusters, found = problem.sampling.weights[rows], problem.sampling.clusters, []
    for response in responses:
        y, learner = response[rows], problem.fitting.outcome_learner
        is_binary = bool(((y == 0) | (y == 1)).all())
        learner = (
            learner if is_binary or not is_classifier(learner.estimator) else Learner(None, "")
        )
        if not columns or not len(at):
            found.append(np.full(len(at), np.average(y, weights=weights)))
            continue
        fitted = fit_learner(
            learner.estimator,
            columns,
            rows,
            y,
            weights,
            binary=is_binary,
            seed=problem.fitting.seed,
            role=learner.role,
            clusters=None if clusters is None else clusters[rows],
            is_linear=is_linear,
        )
        found.append(fitted.predict(columns, at))
    return np.array(found)
