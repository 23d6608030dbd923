"""The model that MCBoost starts from, with honest predictions for its own training rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
lazy from sklearn.base import clone

from ..data.arrays import FloatArray, IntArray
from ..data.columns import Column
from ..runtime.parallel import stream
from .glm.model import Model
from .learners import Fitted, Predictor, fit_learner
from .pretrained import INITIAL, is_frozen
from .sample import Sample


@dataclass(frozen=True, eq=False)
class InitialModel:
    """`predict` serves new rows. `model` is the default learner's fit, where that is the model.

    `on_sample` is out of fold or out of bag for a user's learner. The default learner spends few
    degrees of freedom, so its own fit serves, and each held-out check gets a fit of its own.
    """

    sample: Sample
    predict: Predictor
    on_sample: FloatArray
    model: Model | None = None

    def for_split(self, train: IntArray) -> FloatArray:
        if self.model is None or len(train) == len(self.sample.order):
            return self.on_sample
        everyone = np.arange(len(self.sample.y))
        return self.sample.fit_default(train).predict(self.sample.columns, everyone)


def fit_initial_model(
    sample: Sample, learner: Any, *, seed: int, role: str, n_jobs: int | None = None
) -> InitialModel:
    """Fit on the whole sample."""
    order, everyone = sample.order, np.arange(len(sample.y))
    if learner is None:
        model = sample.default_model
        return InitialModel(sample, model.predict, model.predict(sample.columns, everyone), model)

    if is_frozen(learner):
        return InitialModel(
            sample, _frozen_prediction, _frozen_prediction(sample.columns, everyone)
        )

    def fit(rows: IntArray, estimator: Any = learner) -> Fitted:
        y, weights = sample.y[rows], sample.weights[rows]
        return fit_learner(
            estimator, sample.columns, rows, y, weights, binary=sample.binary, seed=seed, role=role
        )

    def out_of_fold(held: np.ndarray) -> FloatArray:
        return fit(order[~held]).predict(sample.columns, order[held])

    # A cluster's other rows stay in the bag, and a heavily weighted row may never leave it.
    can_use_bag = sample.clusters is None and not np.ptp(sample.weights)
    bagged = _with_out_of_bag(learner) if can_use_bag else None
    whole = fit(order, learner if bagged is None else bagged)
    honest = np.full(len(everyone), np.average(sample.y, weights=sample.weights))
    if whole.left_out is not None and bagged is not None:
        honest[order] = whole.left_out
        return InitialModel(sample, whole.predict, honest)
    fold = sample.deal(5)[order]
    parts = [held for k in np.unique(fold) if not (held := fold == k).all()]
    for held, values in zip(parts, stream(out_of_fold, parts, n_jobs), strict=True):
        honest[order[held]] = values
    return InitialModel(sample, whole.predict, honest)


def _frozen_prediction(columns: Sequence[Column], rows: IntArray) -> FloatArray:
    return next(column for column in columns if column.name == INITIAL).values[rows]


def _with_out_of_bag(learner: Any) -> Any:
    """A forest big enough to leave every row out several times needs no folds."""
    settings = learner.get_params(deep=False)
    if (
        "oob_score" in settings
        and settings.get("bootstrap")
        and (settings["n_estimators"] or 0) >= 50
    ):
        return clone(learner).set_params(oob_score=True)
    return None
