"""Prediction sets that cover in the target.

A row's conformity score says how far its outcome lies from the prediction. The sets hold every
outcome whose score is at most a threshold: the lowest at which the upper confidence bound on the
target's miscoverage is small enough, there and at every higher one.
"""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ...crossfit.quantity import Loss, Quantity, mean_of
from ...data import numbers
from ...data.arrays import FloatArray
from ...data.errors import InputError, check_fraction
from ...data.notes import Note, Topic
from ...data.outcome import Outcome
from ...result import Result
from ..analysis import Analysis
from ..metrics.judged import Judged
from ..models import Prediction, Scorer
from .curves import read_all
from .recalibration import class_labels

# Where the miscoverage is estimated, as multiples of the one allowed.
_KNOTS = np.array([3, 2, 1.4, 1, 0.85, 0.7, 0.55, 0.4, 0.2, 0])


def _by_class(prediction: Prediction) -> FloatArray:
    """Each class's score: one less its probability."""
    values = prediction.values
    return 1 - values if values.ndim > 1 else np.column_stack([values, 1 - values])


def _ends(prediction: Prediction) -> FloatArray:
    return np.broadcast_to(prediction.values.T, (2, len(prediction.values)))


def _scores(prediction: Prediction, outcome: Outcome) -> FloatArray:
    y = outcome.values
    if outcome.kind == "continuous":
        low, high = _ends(prediction)
        return np.maximum(low - y, y - high)
    return _by_class(prediction)[np.arange(len(y)), np.nan_to_num(y).astype(int)]


@dataclass(eq=False, repr=False)
class PredictionSets(Result):
    """Intervals for a number, or sets of classes, that hold the target's outcomes.

    Attributes
    ----------
    threshold : float
        An interval reaches this far beyond the prediction. A set holds each class whose probability
        is at least one less this. Infinite where the data can vouch for no smaller set.
    size : float
        The mean width, or number of classes, in the target.

    Examples
    --------
    >>> import shiftwidgets as sw
    >>> data, arguments = sw.datasets.demo()
    >>> sets = sw.estimate_risk(data, **arguments).prediction_sets(coverage=0.9)
    >>> sets.predict(data).shape
    (3490, 2)
    """

    model: str
    target: str
    coverage: float
    confidence: float
    threshold: float
    classes: tuple[Any, ...]
    _scorer: Scorer
    _curve: pd.DataFrame
    size: float = math.nan
    notes: list[Note] = field(default_factory=list)

    def predict(self, table: Any) -> pd.DataFrame:
        """For each row: `low` and `high`, or whether each class is in its set.

        A row with no prediction gets empty limits, or every class.
        """
        found = self._sets(self._scorer.of(table))
        return found.set_axis(table.index) if isinstance(table, pd.DataFrame) else found

    def _sets(self, prediction: Prediction) -> pd.DataFrame:
        if self.classes:
            return pd.DataFrame(
                ~(_by_class(prediction) > self.threshold), columns=list(self.classes)
            )
        low, high = _ends(prediction)
        # An outcome at the threshold must not fall outside by rounding.
        reach = self.threshold + 1e-12 * np.abs(np.nan_to_num([low, high], posinf=0, neginf=0)).max(
            axis=0
        )
        low, high = low - reach, high + reach
        return pd.DataFrame({"low": low, "high": np.maximum(low, high)})

    def table(self) -> pd.DataFrame:
        """The target's `coverage` at each `threshold`, its one-sided bounds, and the `source`'s."""
        return self._curve.copy()

    def summary(self) -> str:
        """What the sets promise, in plain words."""
        promise = (
            f"at least {100 * self.coverage:g}% of the outcomes in {self.target}, with "
            f"{100 * self.confidence:g}% confidence"
        )
        if math.isinf(self.threshold):
            return f"Only sets of every possible outcome are known to hold {promise}."
        if not self.classes:
            reach, width = numbers.number(self.threshold), numbers.number(self.size)
            said = f"Intervals that reach {reach} beyond {self.model} hold {promise}."
            return f"{said} They are {width} wide on average."
        return (
            f"Sets of the classes to which {self.model} gives {numbers.number(1 - self.threshold)} "
            f"or more hold {promise}. They have {self.size:.2f} classes on average."
        )


def prediction_sets(
    analysis: Analysis, prediction: Prediction, coverage: float, confidence: float
) -> PredictionSets:
    allowed, outcome = 1 - check_fraction("coverage", coverage), analysis.question.outcome
    if check_fraction("confidence", confidence) <= 0.5:
        raise InputError(f"confidence must be above 0.5; got {confidence!r}.")
    assert outcome is not None
    assert prediction.scorer is not None
    if outcome.kind != "continuous" and not (
        prediction.kind != "label" and prediction.is_probability
    ):
        raise InputError(
            f'Sets of classes need probabilities, which "{prediction.name}" does not give.'
        )
    fit, scores = analysis.fit, _scores(prediction, outcome)
    pilot = fit.pilot()
    support, ranks = np.unique(scores[pilot > 0], return_inverse=True)
    beyond = (1 - np.bincount(ranks, pilot[pilot > 0]).cumsum() / pilot.sum()).clip(0)
    wanted = np.minimum(allowed * _KNOTS, (1 + allowed) / 2) + 1e-12
    knots = np.unique(np.searchsorted(-beyond, -wanted).clip(max=len(support) - 1))
    quantities = [_miscoverage(prediction, outcome, scores, cut) for cut in support[knots].tolist()]
    readings = read_all(analysis, quantities, 2 * confidence - 1)
    missed, least, most = np.array([(r.estimate, r.ci_low, r.ci_high) for r in readings]).T
    bounds = np.maximum.accumulate(np.nan_to_num(most, nan=1.0)[::-1])
    is_safe = np.interp(beyond, beyond[knots][::-1], bounds, right=1.0) <= allowed
    threshold = float(support[is_safe.argmax()]) if is_safe.any() else math.inf
    sources = analysis.question.labelled & analysis.question.sample.rows_of(
        np.arange(len(analysis.question.sample.names)) != analysis.question.sample.target
    )
    weights = fit.problem.sampling.weights * sources
    in_source = [weights @ (scores <= support[at]) / (weights.sum() or math.nan) for at in knots]
    curve = {"threshold": support[knots], "coverage": 1 - missed, "ci_low": 1 - most}
    curve |= {"ci_high": 1 - least, "source": in_source}
    sets = PredictionSets(
        prediction.name,
        analysis.question.sample.target_name,
        coverage,
        confidence,
        threshold,
        _labels(analysis, prediction, outcome),
        prediction.scorer,
        pd.DataFrame(curve),
    )
    found = sets._sets(prediction)
    sizes = found.sum(axis=1) if sets.classes else found["high"] - found["low"]
    rows = fit.in_target & ~np.isnan(prediction.presence)
    sets.size = float(np.average(sizes[rows], weights=fit.row_weights[rows]))
    sets.notes = [note for note in analysis.notes if note.kind in (Topic.OVERLAP, Topic.REJECTED)]
    if math.isinf(threshold):
        text = (
            f"The labels are too few, or too unlike the target, to vouch for more than "
            f"{1 - bounds[0]:.1%}. Ask for less coverage or confidence, or label more rows."
        )
        sets.notes.append(Note(Topic.UNDEFINED, text, serious=True))
    return sets


def _miscoverage(
    prediction: Prediction, outcome: Outcome, scores: FloatArray, threshold: float
) -> Quantity:
    loss = Loss(1.0 * (scores > threshold), is_indicator=True)
    if outcome.kind == "binary":
        loss = Loss.of_event(outcome.values, *(1.0 * (_by_class(prediction) > threshold)).T)
    return mean_of(loss, (0.0, 1.0))


def _labels(analysis: Analysis, prediction: Prediction, outcome: Outcome) -> tuple[Any, ...]:
    """The classes as the table holds them, where each is one value of it."""
    if outcome.kind == "continuous":
        return ()
    question, count = analysis.question, len(outcome.classes)
    rows = [int(np.argmax(outcome.values == at)) for at in range(count)]
    if question.follow_up or any(outcome.values[row] != at for at, row in enumerate(rows)):
        return class_labels(Judged("", prediction, outcome, 0.5, [])) or outcome.classes
    return tuple(question.sample.frame[outcome.name].iloc[rows].tolist())
