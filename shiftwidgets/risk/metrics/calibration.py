"""Calibration: the outcome's regression on the prediction, and observed over expected."""

import math
from dataclasses import replace

import numpy as np
from scipy import special

from ...crossfit.quantity import Build, Guards, Loss, Quantity, ratio_of, zeros_and_ones
from ...data.arrays import FloatArray
from ...data.notes import Note, Topic
from .equation import Regressors
from .judged import Judged

_CLIP = 1e-10
_CERTAIN = 1e-3


def log_odds(scores: FloatArray) -> FloatArray:
    """A forest's 0 or 1 means rare, not impossible."""
    opened = np.where(scores <= 0, _CERTAIN, np.where(scores >= 1, 1 - _CERTAIN, scores))
    return special.logit(opened.clip(_CLIP, 1 - _CLIP))


def link_of(judged: Judged) -> FloatArray:
    """The prediction on the scale of the regression."""
    means = judged.means
    if judged.outcome.kind != "binary":
        return means
    if certain := np.count_nonzero((means == 0) | (means == 1)):
        text = (
            f'Model "{judged.prediction.name}" gives a probability of exactly 0 or 1 in '
            f"{certain:,} rows. For calibration these are read as {_CERTAIN:g} and "
            f"{1 - _CERTAIN:g}."
        )
        judged.notes.append(Note(Topic.CLIPPING, text, serious=True))
    return log_odds(means)


def on_prediction(
    judged: Judged, *terms: FloatArray, offset: FloatArray | float = 0.0
) -> Regressors:
    constant = np.ones(len(judged.outcome.values))
    return Regressors(
        judged.outcome, np.array([constant, *terms]), judged.prediction.columns, offset
    )


def calibration_slope(judged: Judged) -> Build:
    return on_prediction(judged, link_of(judged)).coefficient(1)


def calibration_intercept(judged: Judged) -> Build:
    """With the slope held at 1: calibration in the large."""
    return on_prediction(judged, offset=link_of(judged)).coefficient(0)


def observed_expected(judged: Judged) -> Quantity:
    y, expected = judged.outcome.values, judged.means
    observed = Loss.of_event(y, *zeros_and_ones(len(y)))
    floor = 0.0 if judged.outcome.bounds[0] >= 0 else -math.inf
    ratio = ratio_of(observed, Loss.of_event(y, expected, expected), (floor, math.inf))
    return replace(ratio, guards=Guards(tail=judged.outcome.kind != "binary"))
