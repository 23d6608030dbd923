"""The models to be judged, as predictions for each row."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np
import pandas as pd
lazy from sklearn.base import is_classifier as predicts_classes
lazy from sklearn.exceptions import NotFittedError
lazy from sklearn.utils.validation import check_is_fitted

from ..data.arrays import BoolArray, FloatArray, IntArray
from ..data.columns import Column, read_column, read_numbers
from ..data.errors import InputError, listing
from ..data.labels import read_labels
from ..data.notes import Topic
from ..data.outcome import Outcome
from ..data.schema import read_like, schema_of
from ..data.table import as_frame, find_column, find_columns
from ..learning.folds import assign_folds, shuffled_order
from ..learning.learners import fit_estimator
from ..learning.pretrained import input_columns, model_output
from .sample import PooledSample

MAX_MODELS = 100
_MIN_TRAINING_ROWS = 10


@dataclass(frozen=True, eq=False)
class Prediction:
    """A model's output, NaN where it has none.

    `values` holds a number or probability ("value"), a class as the outcome codes it ("label"),
    a lower and an upper limit ("interval"), or a probability for each class ("classes").
    `stored_in` names the table's columns that held it; `inputs`, those that a fitted model read.
    `scorer` predicts another table.
    """

    name: str
    kind: Literal["value", "label", "interval", "classes"]
    values: FloatArray
    stored_in: tuple[Hashable, ...] = ()
    inputs: tuple[Hashable, ...] = ()
    trained_here: bool = False
    likeliest: FloatArray | None = None
    scorer: Scorer | None = None

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        """The prediction as features for the nuisance fits."""
        # To the learners, an open end of an interval is like a missing value.
        parts = np.where(np.isinf(self.values), np.nan, self.values).reshape(len(self.values), -1).T
        names = self.stored_in
        if len(names) != len(parts):
            names = tuple(f"{self.name}_{at}" for at in range(len(parts)))
        if self.kind == "classes":
            # Most losses follow the model's confidence, which no line through the classes gives.
            names, parts = (*names, f"{self.name}_highest"), np.vstack([parts, parts.max(axis=0)])
        is_probability = self.kind != "label" and _within_unit(self.values)
        return tuple(
            Column(
                name, np.ascontiguousarray(part), is_probability=is_probability, is_prediction=True
            )
            for name, part in zip(names, parts, strict=True)
        )

    @cached_property
    def is_probability(self) -> bool:
        return _within_unit(self.values)

    @cached_property
    def presence(self) -> FloatArray:
        """An array that is NaN wherever any part of the prediction is."""
        return self.values if self.values.ndim == 1 else self.values.max(axis=1).clip(-1, 1)


@dataclass(frozen=True, eq=False)
class Scorer:
    """A model's prediction from the columns `inputs`. It holds no rows."""

    inputs: tuple[Hashable, ...]
    predict: Callable[[pd.DataFrame], Prediction]

    def of(self, table: Any) -> Prediction:
        """For a table with those columns, or an array of them."""
        if not hasattr(table, "columns"):
            return self.predict(pd.DataFrame(table, columns=list(self.inputs)))
        frame = as_frame(table, "The table")
        return self.predict(frame[find_columns(frame, self.inputs, "model")])


def _within_unit(values: FloatArray) -> bool:
    return not ((values < 0) | (values > 1)).any()


def name_models(model: Any, wants_interval: bool) -> dict[str, Any]:
    """Each model under its name. A pair of columns is one interval, if the loss asks for one."""
    if isinstance(model, np.ndarray | pd.Series | pd.DataFrame):
        raise InputError("model: add the predictions to the table as a column, and pass its name.")
    if isinstance(model, Mapping):
        pairs = [(str(name), each) for name, each in model.items()]
    elif isinstance(model, list | tuple) and not (wants_interval and _is_column_pair(model)):
        pairs = [(name_of(each), each) for each in model]
    else:
        pairs = [] if model is None else [(name_of(model), model)]
    if len(pairs) > MAX_MODELS:
        raise InputError(f"model: at most {MAX_MODELS} models fit in one call; got {len(pairs):,}.")
    return dict(
        zip(distinct_names([name for name, _ in pairs]), (m for _, m in pairs), strict=True)
    )


def distinct_names(names: Sequence[str]) -> list[str]:
    """The names, with a number after each repeat."""
    distinct: list[str] = []
    for name in names:
        candidate, number = name, 1
        while candidate in distinct:
            number += 1
            candidate = f"{name} {number}"
        distinct.append(candidate)
    return distinct


def _is_column(model: Any) -> bool:
    is_model = callable(model) or hasattr(model, "predict") or hasattr(model, "fit")
    return not is_model and not isinstance(model, Mapping | list | tuple)


def _is_column_pair(model: Any) -> bool:
    return isinstance(model, list | tuple) and len(model) == 2 and all(map(_is_column, model))


def name_of(model: Any) -> str:
    """The label of a model or a loss."""
    if _is_column_pair(model):
        return f"{model[0]} to {model[1]}"
    if _is_column(model) and not hasattr(model, "__name__"):
        return str(model)
    final = model.steps[-1][1] if hasattr(model, "steps") else model
    return str(getattr(final, "__name__", type(final).__name__)).strip("<>")


def stored_columns(frame: pd.DataFrame, model: Any) -> list[Hashable]:
    """The table's columns that hold this model's predictions."""
    if isinstance(model, Mapping):
        return find_columns(frame, model.values(), "model")
    if _is_column_pair(model):
        return find_columns(frame, model, "model")
    return [find_column(frame, model, "model")] if _is_column(model) else []


def needs_training(model: Any) -> bool:
    if isinstance(model, type):
        raise InputError(f"model: pass an instance, as in {model.__name__}(), not the class.")
    if not hasattr(model, "fit") or not hasattr(model, "__sklearn_tags__"):
        return False
    try:
        check_is_fitted(model)
    except NotFittedError:
        return True
    return False


def training_half(
    sample: PooledSample,
    outcome: Outcome,
    recorded: BoolArray,
    columns: Sequence[Column],
    seed: int,
) -> IntArray:
    """Half of the labelled source rows, in random order, in whole clusters without target rows."""
    eligible = ~sample.in_target & recorded
    weights, clusters = sample.sampling.weights, sample.sampling.clusters
    if clusters is not None:
        eligible &= ~np.isin(clusters, clusters[sample.in_target])
    rows: IntArray = np.flatnonzero(eligible)
    if len(rows):
        parts = clusters, sample.population
        order = shuffled_order([outcome.column, *columns], rows, seed, weights, parts)
        rows = order[assign_folds(order, 2, 1 * ~eligible, clusters)[order] == 0]
    if len(rows) < _MIN_TRAINING_ROWS:
        raise InputError(
            "model: an unfitted estimator is trained on half of the labelled source rows"
            f"{'' if clusters is None else ' that share no cluster with the target'}, and "
            f"there are only {eligible.sum():,}. Pass a fitted model or a column of predictions."
        )
    return rows


def train(
    name: str,
    model: Any,
    sample: PooledSample,
    outcome: Outcome,
    columns: Sequence[Column],
    rows: IntArray,
    seed: int,
) -> Prediction:
    if not columns:
        raise InputError(
            f'model "{name}" is unfitted and has nothing to learn from: pass features.'
        )
    if predicts_classes(model) and outcome.kind == "continuous":
        raise InputError(f'model "{name}" is a classifier, and "{outcome.name}" is a measurement.')
    y = outcome.values[rows].astype(int if predicts_classes(model) else float)
    fitted, encode = fit_estimator(model, columns, rows, y, None, seed=seed, role="model")
    labels, schema = replace(outcome, values=np.empty(0)), schema_of(columns)

    def of_columns(columns: Sequence[Column]) -> Prediction:
        inputs = encode(columns, np.arange(len(columns[0].values)))
        if hasattr(fitted, "predict_proba"):
            codes = fitted.classes_.astype(float)
            return _of_probabilities(name, fitted.predict_proba(inputs), codes, labels)
        values = np.asarray(fitted.predict(inputs), dtype=float).ravel()
        return Prediction(name, "label" if predicts_classes(model) else "value", values)

    scorer = Scorer(
        tuple(c.name for c in columns), lambda table: of_columns(read_like(table, schema))
    )
    return replace(of_columns(columns), trained_here=True, scorer=scorer)


def _of_stored(name: str, model: Any, outcome: Outcome, table: pd.DataFrame) -> Prediction:
    if _is_column(model):
        return _of_series(name, table.iloc[:, 0], outcome)
    if isinstance(model, Mapping):
        table = table.set_axis(list(model), axis=1)
    return _of_table(name, table, outcome, by_class=isinstance(model, Mapping))


def _of_model(name: str, model: Any, outcome: Outcome, table: pd.DataFrame) -> Prediction:
    output, by_class = model_output(name, model, table)
    return _of_table(name, output, outcome, by_class)


def predict(
    name: str, model: Any, sample: PooledSample, outcome: Outcome, features: Sequence[Hashable]
) -> Prediction:
    """The predictions of stored columns, a fitted estimator or a function of the features."""
    stored = stored_columns(sample.frame, model)
    labels = replace(outcome, values=np.empty(0))
    if stored:
        scorer = Scorer(tuple(stored), partial(_of_stored, name, model, labels))
        return replace(scorer.predict(sample.frame[stored]), stored_in=tuple(stored), scorer=scorer)
    if not callable(model) and not hasattr(model, "predict"):
        raise InputError(f'model "{name}" must be a column, an estimator or a function.')
    inputs = input_columns(sample.frame, model, f"model {name}") or list(features)
    able = np.ones(len(sample.names), dtype=bool)
    for column in inputs:
        able &= sample.observes(sample.column(column).values)
    rows = np.flatnonzero(sample.rows_of(able))
    table = pd.DataFrame({column: _as_model_input(sample, column).iloc[rows] for column in inputs})
    output, by_class = model_output(name, model, table)
    if len(output) != len(rows):
        raise InputError(f'model "{name}" gave {len(output):,} predictions for {len(rows):,} rows.')
    output = output.set_axis(rows).reindex(np.arange(len(sample)))
    prediction = _of_table(name, output, outcome, by_class)
    scorer = Scorer(tuple(inputs), partial(_of_model, name, model, labels))
    return replace(
        prediction, inputs=tuple(inputs) if hasattr(model, "predict") else (), scorer=scorer
    )


def _as_model_input(sample: PooledSample, name: Hashable) -> pd.Series:
    """The user's own column, but with one spelling for each level and numbers as numbers."""
    series, column = sample.frame[name], sample.column(name)
    if column.levels is not None and any(note.kind == Topic.SPELLING for note in column.notes):
        levels = dict(enumerate(column.levels))
        return pd.Series(column.values, index=series.index).map(levels)
    first = str(series.dropna().iloc[0]).strip() if series.notna().any() else ""
    is_text = pd.api.types.is_string_dtype(series.dtype) and column.levels is None
    if is_text and not first.isalpha() and first.count("-") + first.count("/") < 2:
        return pd.Series(column.values, index=series.index)
    return series


def _of_table(name: str, table: pd.DataFrame, outcome: Outcome, by_class: bool) -> Prediction:
    if table.shape[1] == 1:
        return _of_series(name, table.iloc[:, 0].rename(name), outcome)
    is_interval = outcome.kind == "continuous" and table.shape[1] == 2
    values = np.column_stack([read_numbers(table[c], "model", not is_interval) for c in table])
    if is_interval:
        if (values[:, 0] > values[:, 1]).any():
            raise InputError(f'model "{name}": a lower limit lies above its upper limit.')
        return Prediction(name, "interval", values)
    codes = np.array([outcome.value_of(label) for label in table.columns])
    if not by_class and outcome.classes == ("0", "1") and table.shape[1] == 2:
        codes = np.array([0.0, 1.0])
    elif not by_class or np.isnan(codes).all() or (outcome.kind == "binary" and 1 not in codes):
        raise InputError(
            f'model "{name}" gives columns {listing(table.columns)}, which cannot be matched to '
            f'the classes of "{outcome.name}" ({listing(outcome.classes)}). Label them by class.'
        )
    if not _within_unit(values) or (values.sum(axis=1) > 1.02).any():
        raise InputError(f'model "{name}": its class probabilities do not sum to one.')
    return _of_probabilities(name, values, codes, outcome)


def _of_probabilities(
    name: str, probabilities: FloatArray, codes: FloatArray, outcome: Outcome
) -> Prediction:
    if outcome.kind == "binary":
        return Prediction(name, "value", probabilities @ (codes == 1))
    by_class = probabilities @ (codes[:, None] == np.arange(len(outcome.classes)))
    return Prediction(name, "classes", by_class, likeliest=codes[probabilities.argmax(axis=1)])


def _of_series(name: str, series: pd.Series, outcome: Outcome) -> Prediction:
    if outcome.kind == "continuous":
        return Prediction(name, "value", read_numbers(series, "model"))
    column = read_column(series)
    if column.levels is None and outcome.kind == "binary":
        values = column.values
        ends = np.fmin.reduce(values), np.fmax.reduce(values)
        if ((values > ends[0]) & (values < ends[1])).any():
            return Prediction(name, "value", values)
        if any(np.isnan(outcome.value_of(end)) for end in ends):
            return Prediction(name, "label" if set(ends) <= {0, 1} else "value", values)
    labels = read_labels(series, 10_000, "classes")
    codes = np.array([outcome.value_of(label) for label in labels.names])
    unknown = np.isnan(codes)
    if unknown.all() or (unknown.any() and outcome.kind == "binary"):
        raise InputError(
            f'model "{name}" predicts {listing(np.array(labels.names)[unknown], 3)}, and the '
            f'classes of "{outcome.name}" are {listing(outcome.classes)}.'
        )
    return Prediction(name, "label", np.append(np.where(unknown, -1, codes), np.nan)[labels.codes])
