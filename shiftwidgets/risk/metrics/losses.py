"""The losses that are a mean over rows: named, callable or precomputed."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ...crossfit.quantity import Loss, Quantity, mean_of, zero_missing
from ...data.arrays import BoolArray, FloatArray
from ...data.errors import InputError
from ...data.notes import Note, Topic
from ...data.outcome import Outcome, evident_bounds
from ..models import Prediction
from .judged import Judged

LOG_LOSS_CLIP = 1e-15
_UNIT, _POSITIVE = (0.0, 1.0), (0.0, math.inf)


def _is_indicator(values: FloatArray) -> bool:
    return bool(((values == 0) | (values == 1)).all())


def stored_loss(values: FloatArray) -> Quantity:
    filled = zero_missing(values)
    return mean_of(Loss(filled, is_indicator=_is_indicator(filled)), evident_bounds(values))


def named_loss(name: str, judged: Judged) -> Quantity:
    prediction, outcome, notes = judged.prediction, judged.outcome, judged.notes
    if (name == "miscoverage") != (prediction.kind == "interval"):
        raise judged.mismatch()
    if outcome.kind == "binary":
        return _binary_loss(name, judged)
    y, values = outcome.values, prediction.values
    if name == "miscoverage":
        missed = (y < values[:, 0]) | (y > values[:, 1])
        return mean_of(Loss(missed.astype(float), is_indicator=True), _UNIT)
    if outcome.kind == "continuous" and name in ("squared_error", "brier", "absolute_error"):
        errors = zero_missing(y - values)
        loss = Loss(np.abs(errors)) if name == "absolute_error" else Loss(errors**2, root=errors)
        return mean_of(loss, _POSITIVE)
    if outcome.kind == "multiclass" and name in ("error", "accuracy"):
        right = y == judged.likeliest
        return mean_of(Loss((right == (name == "accuracy")) * 1.0, is_indicator=True), _UNIT)
    if prediction.kind != "classes" or name == "absolute_error":
        raise judged.mismatch()
    of_truth = zero_missing(values[np.arange(len(y)), zero_missing(y).astype(int)])
    if name == "log_loss":
        _note_clipping(of_truth[~np.isnan(y + prediction.presence)], prediction, notes)
        return mean_of(Loss(_surprise(of_truth)), _POSITIVE)
    return mean_of(Loss(zero_missing((values**2).sum(axis=1)) - 2 * of_truth + 1), (0.0, 2.0))


def _surprise(probabilities: FloatArray) -> FloatArray:
    return -np.log(probabilities.clip(LOG_LOSS_CLIP, 1))


def _note_clipping(probabilities: FloatArray, prediction: Prediction, notes: list[Note]) -> None:
    clipped = int((probabilities < LOG_LOSS_CLIP).sum())
    if clipped:
        text = (
            f'Model "{prediction.name}" gives a probability of exactly 0 or 1 in {clipped:,} rows. '
            f"For log loss these are clipped at {LOG_LOSS_CLIP:g}, so each such miss costs "
            f"{-math.log(LOG_LOSS_CLIP):.1f}."
        )
        notes.append(Note(Topic.CLIPPING, text, serious=True))


def _binary_loss(name: str, judged: Judged) -> Quantity:
    prediction, notes, y = judged.prediction, judged.notes, judged.event
    p = judged.means if name in ("brier", "log_loss") else prediction.values
    if name in ("error", "accuracy"):
        called = judged.calls
        if_not = called if name == "error" else 1 - called
        return mean_of(replace(Loss.of_event(y, if_not, 1 - if_not), is_indicator=True), _UNIT)
    if not prediction.is_probability:
        notes.append(Note(Topic.MODEL, f"The {judged.out_of_range}", serious=True))
    if name == "log_loss":
        _note_clipping(np.minimum(p, 1 - p), prediction, notes)
        return mean_of(Loss.of_event(y, _surprise(1 - p), _surprise(p)), _POSITIVE)
    power = 1 if name == "absolute_error" else 2
    loss = Loss.of_event(y, np.abs(p) ** power, np.abs(1 - p) ** power)
    return mean_of(loss, _UNIT if prediction.is_probability else _POSITIVE)


def callable_loss(
    name: str,
    function: Callable[[Any, Any], Any],
    prediction: Prediction | None,
    outcome: Outcome,
    labelled: BoolArray,
) -> Quantity:
    """`function(y, prediction)` sees 0 and 1 for a binary outcome, and names for classes."""

    def evaluate(y: FloatArray, rows: BoolArray) -> FloatArray:
        truth: Any = y[rows]
        guess: Any = None if prediction is None else prediction.values[rows]
        if outcome.kind == "multiclass":
            names = np.array([*outcome.classes, None], dtype=object)
            truth = names[truth.astype(int)]
            guess = names[guess.astype(int)] if prediction and prediction.kind == "label" else guess
        values = np.full(len(y), np.nan)
        output = np.asarray(function(truth, guess), dtype=float)
        if output.shape != truth.shape:
            raise InputError(
                f'loss "{name}" must return one number for each row; it returned shape '
                f"{output.shape} for {len(truth):,} rows."
            )
        values[rows] = output
        return values

    observed = evaluate(outcome.values, labelled)
    broken = int((~np.isfinite(observed[labelled])).sum())
    if broken:
        raise InputError(f'loss "{name}" is NaN or infinite in {broken:,} rows.')
    if outcome.kind != "binary":
        return stored_loss(observed)
    rows = np.ones(len(labelled), bool) if prediction is None else ~np.isnan(prediction.presence)
    with np.errstate(all="ignore"):
        both = np.stack([evaluate(np.full(len(rows), y), rows) for y in (0.0, 1.0)])
    loss = Loss.of_event(outcome.values, both[0], both[1])
    # A function that looks across rows has no value "had this row's outcome differed".
    if not (
        np.isfinite(both[:, rows]).all() and np.allclose(loss.values[labelled], observed[labelled])
    ):
        return stored_loss(observed)
    is_indicator = prediction is not None and _is_indicator(both[:, rows])
    return mean_of(replace(loss, is_indicator=is_indicator), evident_bounds(both.ravel()))
