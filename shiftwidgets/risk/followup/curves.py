"""Curves with bands: smooth calibration, and net benefit by threshold."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from ...crossfit.quantity import Quantity
from ...data.arrays import FloatArray
from ...data.errors import InputError, check_choice, check_count, check_fraction
from ...data.survey import effective_size
from ...data.table import as_list
from ..analysis import Analysis, Reading
from ..metrics.calibration import link_of, on_prediction
from ..metrics.classification import benefit_of, net_benefit
from ..metrics.judged import Judged
from ..question import MAX_THRESHOLDS

TREAT_ALL, TREAT_NONE = "treat all", "treat none"
# Each count of knots, as quantiles, and the rows of the rarer class that it needs.
_KNOTS = {200: (0.05, 0.275, 0.5, 0.725, 0.95), 60: (0.05, 0.35, 0.65, 0.95), 0: (0.1, 0.5, 0.9)}
_SHOWN = (0.025, 0.975)
_FEWEST_ROWS = 20


def judged_for(analysis: Analysis, purpose: str, model: str | None) -> list[Judged]:
    """The models, or the one named, that predict a number or a probability."""
    question = analysis.question
    scored = [p for p in question.predictions if p.kind == "value" and model in (None, p.name)]
    if not scored or question.outcome is None:
        raise InputError(f"A {purpose} needs a model that predicts a number or probability.")
    return [Judged(purpose, prediction, question.outcome, 0.5, []) for prediction in scored]


def calibrated(analysis: Analysis, model: str | None, of: Any) -> Judged:
    """One model's number or probability: for several classes, that `of` one or of the likeliest."""
    question = analysis.question
    by_class = [p for p in question.predictions if p.kind == "classes" and model in (None, p.name)]
    if by_class and question.outcome is not None:
        judged = Judged("calibration curve", by_class[0], question.outcome, 0.5, [])
        if of is None:
            return judged.likeliest_class()
        name = check_choice("of", str(of), question.outcome.classes)
        return judged.classes(is_called=False)[question.outcome.classes.index(name)]
    if of is not None:
        raise InputError(
            "of= names a class, for a model that gives several classes' probabilities."
        )
    return judged_for(analysis, "calibration curve", model)[0]


def read_all(
    analysis: Analysis, quantities: Sequence[Quantity], level: float | None = None
) -> list[Reading]:
    """One pass over the folds fits them all."""
    analysis.fit.fit([*analysis.fit.terms(each) for each in quantities])
    return [analysis.read(quantity, level, test=False) for quantity in quantities]


def _spline(x: FloatArray, knots: FloatArray) -> list[FloatArray]:
    """The line, and the terms of a cubic spline that is straight beyond its outer knots."""

    def bend(knot: float) -> FloatArray:
        return (np.maximum(x - knot, 0) ** 3 - np.maximum(x - knots[-1], 0) ** 3) / (
            knots[-1] - knot
        )

    return [x, *(bend(knot) - bend(knots[-2]) for knot in knots[:-2])]


def calibration_curve(analysis: Analysis, judged: Judged, points: int) -> pd.DataFrame:
    pilot = analysis.pilots[None]
    link, y, is_event = link_of(judged), judged.outcome.values, judged.outcome.kind == "binary"
    if np.count_nonzero(pilot.weights) < _FEWEST_ROWS:
        raise InputError(f"A smooth calibration curve needs {_FEWEST_ROWS} labelled rows.")
    weights = pilot.weights_for(judged.prediction.columns)
    rows = np.flatnonzero(weights)
    classes = (y == 1, y == 0) if is_event else (~np.isnan(y),)
    size = min(effective_size(pilot.weights * members) for members in classes)
    shares = (*_SHOWN, *next(each for least, each in _KNOTS.items() if size >= least))
    low, high, *knots = np.quantile(
        link[rows], shares, weights=weights[rows], method="inverted_cdf"
    )
    if low == high:
        raise InputError(f'Model "{judged.prediction.name}" hardly varies, so it has no curve.')
    regressors = on_prediction(judged, *_spline(link, np.unique(knots)))
    grid = np.linspace(low, high, check_count("points", points, 2, 200))
    at_grid = np.array([np.ones(len(grid)), *_spline(grid, np.unique(knots))]).T
    found = read_all(analysis, [regressors.combination(each)(pilot) for each in at_grid])
    figures = np.array([grid, *np.transpose([(r.estimate, r.ci_low, r.ci_high) for r in found])])
    columns = ["predicted", "observed", "ci_low", "ci_high"]
    table = pd.DataFrame((special.expit(figures) if is_event else figures).T, columns=columns)
    table.insert(0, "model", judged.prediction.name)
    return table


def decision_curve(analysis: Analysis, thresholds: Any) -> pd.DataFrame:
    models = judged_for(analysis, "decision curve", None)
    y, stops = models[0].event, _stops(analysis, models[0], thresholds)
    quantities = {
        (each.prediction.name, stop): net_benefit(replace(each, threshold=stop))
        for each in models
        for stop in stops
    }
    treat_all = {stop: benefit_of(y, np.ones(len(y)), stop) for stop in stops}
    keys = [*quantities, *((TREAT_ALL, stop) for stop in stops), *((TREAT_NONE, s) for s in stops)]
    found = read_all(analysis, [*quantities.values(), *treat_all.values()])
    found += [Reading(0.0, 0.0, 0.0, 0.0)] * len(stops)
    return pd.DataFrame(
        {"strategy": strategy, "threshold": stop, **reading.figures}
        for (strategy, stop), reading in zip(keys, found, strict=True)
    )


def _stops(analysis: Analysis, judged: Judged, thresholds: Any) -> list[float]:
    """Those asked for, here or in the call; else round steps up to where few rows are called."""
    listed = analysis.question.threshold
    if thresholds is None and isinstance(listed, tuple) and len(listed) > 1:
        thresholds = listed
    if thresholds is None:
        top = float(np.nanquantile(judged.means[analysis.pilots[None].weights > 0], 0.97))
        step = next((step for step in (0.001, 0.002, 0.005, 0.01, 0.02) if 25 * step >= top), 0.05)
        thresholds = np.arange(step, min(top + 2 * step, 0.99), step).round(3)
    if not 0 < len(stops := as_list(thresholds)) <= MAX_THRESHOLDS:
        raise InputError(f"Give from 1 to {MAX_THRESHOLDS} thresholds.")
    return sorted({check_fraction("threshold", stop) for stop in stops})
