"""A fitted MCBoost round, and its replay on new rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ..data.arrays import FloatArray
from ..data.columns import Column
from ..learning.glm.model import Model
from ..learning.learners import Predictor
from ..learning.trees.tree import Tree
from .updates import Update

SCORE = "score"
LARGEST_LOG_ODDS = 3.0


@dataclass(frozen=True, eq=False)
class Correction:
    """An auditor's function, for the rows whose prediction lies in (`low`, `high`].

    With a `tilt`, the model gives a shift's log odds, and the function is `tilt` times the odds.
    """

    model: Model | None = None
    trees: tuple[Tree, ...] = ()
    learner: Predictor | None = None
    low: float | None = None
    high: float | None = None
    tilt: float | None = None

    def __call__(self, columns: Sequence[Column], prediction: FloatArray) -> FloatArray:
        rows = np.arange(len(prediction))
        values = np.zeros(len(prediction))
        if self.model is not None:
            link = self.model.link(columns, rows)
            values += link if self.tilt is None else self.tilt * odds_of(link)
        if self.learner is not None:
            values += self.learner(columns, rows)
        for tree in self.trees:
            values += tree.predict(columns)
        if self.low is not None:
            values[prediction <= self.low] = 0
        if self.high is not None:
            values[prediction > self.high] = 0
        return values


@dataclass(frozen=True, eq=False)
class Round:
    """Predictions move by `step` times the sum of the corrections, one for each bucket."""

    corrections: tuple[Correction, ...]
    step: float = 1.0

    def direction(
        self, columns: Sequence[Column], prediction: FloatArray, update: Update
    ) -> FloatArray:
        scored = [*columns, score_column(prediction, update)]
        return np.sum([correction(scored, prediction) for correction in self.corrections], axis=0)


def odds_of(link: FloatArray) -> FloatArray:
    """Capped, so that no one row stands for much of a shifted population."""
    return np.exp(np.minimum(link, LARGEST_LOG_ODDS))


def score_column(prediction: FloatArray, update: Update) -> Column:
    """The current prediction as one more feature: what makes an audit one of calibration."""
    return Column(SCORE, prediction, is_probability=update.binary)


def replay(
    rounds: Sequence[Round], columns: Sequence[Column], start: FloatArray, update: Update
) -> Iterator[FloatArray]:
    """The starting prediction, then the prediction after each round."""
    yield start
    prediction = update.open(start) if rounds else start
    for fitted in rounds:
        direction = fitted.direction(columns, prediction, update)
        prediction = update.move(prediction, fitted.step * direction)
        yield prediction
