"""A model moved to the target's level and slope, and its risk there."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from ...data import numbers
from ...data.arrays import FloatArray
from ...data.columns import read_numbers
from ...data.errors import InputError
from ...learning.folds import assign_folds, shuffled_order
from ..analysis import Analysis
from ..metrics.calibration import link_of, log_odds, on_prediction
from ..metrics.catalogue import spoken
from ..metrics.judged import Judged
from ..models import Scorer
from .curves import read_all

_FOLDS = 10


@dataclass(frozen=True, eq=False, repr=False)
class Recalibrated:
    """A model whose log odds, or whose number, is `intercept_` plus `slope_` times the old one's.

    It holds no rows, and can be passed as `model=`. `comparison` has the new model's risk minus
    the old one's.

    Examples
    --------
    >>> import shiftwidgets as sw
    >>> urban = sw.datasets.cohort().query("site == 'urban'")
    >>> model = sw.estimate_risk(urban, outcome="hiv", model="old_score").recalibrate()
    >>> bool(np.isclose(model.predict_proba(urban)[:, 1].mean(), urban.hiv.mean()))
    True
    """

    name: str
    intercept_: float
    slope_: float
    comparison: pd.DataFrame
    _risks: pd.DataFrame
    _scorer: Scorer
    _classes: tuple[Any, ...]

    @property
    def feature_names_in_(self) -> np.ndarray:
        return np.array(self._scorer.inputs, dtype=object)

    @property
    def classes_(self) -> np.ndarray:
        if not self._classes:
            raise AttributeError("A model of a measurement has no classes.")
        return np.array(self._classes)

    def _link(self, X: Any) -> FloatArray:
        if hasattr(X, "columns") or np.shape(X)[1:] == (len(self._scorer.inputs),):
            old = self._scorer.of(X).values
        else:
            old = read_numbers(pd.Series(np.asarray(X), name="X"), "X")
        if self._classes and ((old < 0) | (old > 1)).any():
            raise InputError(f'The predictions of "{self.name}" must lie within [0, 1].')
        return self.intercept_ + self.slope_ * (log_odds(old) if self._classes else old)

    @property
    def predict_proba(self) -> Callable[[Any], FloatArray]:
        """From a table, or the old model's scores: the probability of each of `classes_`."""
        signs = np.linspace(-1, 1, len(self.classes_))
        return lambda X: special.expit(self._link(X)[:, None] * signs)

    def predict(self, X: Any) -> np.ndarray:
        """The likelier class, or the number."""
        return self.classes_[1 * (self._link(X) > 0)] if self._classes else self._link(X)

    def table(self) -> pd.DataFrame:
        """The risk of the old model and, out of fold, of the new one."""
        return self._risks.copy()

    def summary(self) -> str:
        """The new model, and what it gains, in words."""
        change, scale = self.comparison.iloc[0], "log odds" if self._classes else "prediction"
        show = numbers.alike([change["ci_low"]], [change["ci_high"]])
        return (
            f"Recalibrated, the {scale} of {self.name} get the intercept "
            f"{numbers.number(self.intercept_)} and the slope "
            f"{numbers.number(self.slope_)}. Out of "
            f"fold, the {spoken(change['loss'])} changes by {show(change['estimate'])} "
            f"({numbers.interval(change['ci_low'], change['ci_high'], show)})."
        )

    def __repr__(self) -> str:
        return (
            f"{self.summary()}\n\n{self._risks.to_string(index=False, float_format=numbers.number)}"
        )


def fit_line(
    analysis: Analysis, judged: Judged, slope: bool, seed: int
) -> tuple[float, float, FloatArray]:
    """The intercept, the slope, and each row's new prediction from the other folds' coefficients.

    Without fold k of K, a coefficient moves by -K / (K - 1) times that fold's influence.
    """
    link, pilot = link_of(judged), analysis.pilots[None]
    # About the target's centre, the two coefficients can lean on the sources each in its own
    # degree.
    centre = float(np.average(np.nan_to_num(link), weights=pilot.weights))
    regressors = (
        on_prediction(judged, link - centre)
        if slope
        else on_prediction(judged, offset=link - centre)
    )
    quantities = [regressors.coefficient(at)(pilot) for at in range(1 + slope)]
    readings = read_all(analysis, quantities)
    if any(np.isnan(reading.estimate) for reading in readings):
        raise InputError(
            f'Model "{judged.prediction.name}" cannot be recalibrated from these rows: it is '
            "constant, or there are too few events, or it separates them. Try slope=False."
        )
    sampling, in_target = analysis.engine.sampling, analysis.question.sample.in_target
    columns, rows = [judged.outcome.column, *judged.prediction.columns], np.arange(len(link))
    order = shuffled_order(
        columns, rows, seed, sampling.weights, [sampling.clusters, 1 * in_target]
    )
    folds = assign_folds(
        order, _FOLDS, 2 * ~in_target + ~analysis.question.labelled, sampling.clusters
    )
    whole, by_row = [0.0, 1.0], [np.zeros(len(link)), np.ones(len(link))]
    for at, (quantity, reading) in enumerate(zip(quantities, readings, strict=True)):
        moves = np.bincount(folds, analysis.influence(quantity, reading))
        whole[at] = reading.estimate
        by_row[at] = reading.estimate - moves[folds] * _FOLDS / (_FOLDS - 1)
    new = by_row[0] + by_row[1] * (link - centre)
    return (
        whole[0] - whole[1] * centre,
        whole[1],
        special.expit(new) if judged.outcome.kind == "binary" else new,
    )


def class_labels(judged: Judged) -> tuple[Any, ...]:
    """The other label, then the event."""
    outcome = judged.outcome
    if outcome.kind != "binary":
        return ()
    others, event = (outcome.words or outcome.classes)[: -outcome.events], outcome.event
    labels = others[0] if len(others) == 1 else f"not {event}", event
    return tuple(map(int, labels)) if all(map(str.isdecimal, labels)) else labels
