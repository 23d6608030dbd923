"""The three ways in which MCBoost moves a prediction, and the loss that judges the move."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from ..data.arrays import FloatArray

UPDATES = ("logit", "additive", "multiplicative")
PROBABILITY_FLOOR = 1e-6
CERTAINTY = 1e-3
_LARGEST_LOG_FACTOR = 20.0


@dataclass(frozen=True)
class Update:
    """A scale on which corrections add up: the logit, the prediction itself, or its log."""

    name: str
    binary: bool

    def open(self, start: FloatArray) -> FloatArray:
        """A starting prediction that can be moved. A forest's 0 or 1 means rare, not impossible."""
        if self.binary:
            start = np.where(start <= 0, CERTAINTY, np.where(start >= 1, 1 - CERTAINTY, start))
        return self.bound(start)

    def bound(self, prediction: FloatArray) -> FloatArray:
        """Keep probabilities off 0 and 1, where neither a logit nor a log loss exists."""
        if self.binary:
            return np.clip(prediction, PROBABILITY_FLOOR, 1 - PROBABILITY_FLOOR)
        if self.name == "multiplicative":
            return np.maximum(prediction, np.finfo(np.float32).tiny, dtype=float)
        return prediction

    def link(self, prediction: FloatArray) -> FloatArray:
        if self.name == "logit":
            return logit(prediction)
        return np.log(prediction) if self.name == "multiplicative" else prediction

    def move(self, prediction: FloatArray, correction: FloatArray | float) -> FloatArray:
        if self.name == "additive":
            return self.bound(prediction + correction)
        if self.name == "logit":
            return self.bound(expit(logit(prediction) + correction))
        return self.bound(prediction * np.exp(np.minimum(correction, _LARGEST_LOG_FACTOR)))

    def slope(self, prediction: FloatArray) -> FloatArray:
        """How fast the prediction follows a small correction."""
        if self.name == "logit":
            return prediction * (1 - prediction)
        return prediction if self.name == "multiplicative" else np.ones_like(prediction)

    def losses(self, outcome: FloatArray, prediction: FloatArray) -> FloatArray:
        """Each row's log loss for a binary outcome, and squared error for any other."""
        if self.binary:
            return -np.log(np.where(outcome > 0.5, prediction, 1 - prediction))
        return (outcome - prediction) ** 2
