"""A model that was fitted elsewhere: the columns that it reads, and what it says of them."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..data.columns import Column
from ..data.errors import InputError, listing
from ..data.outcome import Outcome
from ..data.table import column_if_present, find_column
from ..data.text import label_key

INITIAL = "(initial model)"
# scikit-learn's name for a fitted model's inputs, then LightGBM's, XGBoost's and CatBoost's.
_NAME_ATTRIBUTES = ("feature_names_in_", "feature_name", "feature_names", "feature_names_")


def is_frozen(learner: Any) -> bool:
    return any(kind.__name__ == "FrozenEstimator" for kind in type(learner).__mro__)


def input_names(model: Any) -> list[Any] | None:
    """The names of the columns that a model was fitted on, in its order, if it knows them."""
    for attribute in _NAME_ATTRIBUTES:
        if (names := getattr(model, attribute, None)) is not None:
            names = list(names() if callable(names) else names)
            # LightGBM makes up names for an array.
            return None if names == [f"Column_{at}" for at in range(len(names))] else names
    return None


def input_columns(frame: pd.DataFrame, model: Any, role: str) -> list[Hashable] | None:
    """The table's columns for those names. LightGBM writes a space as an underscore."""
    if (names := input_names(model)) is None:
        return None
    spaced = {label_key(column).replace(" ", "_"): column for column in frame}
    known = [name if name in frame else spaced.get(label_key(name), name) for name in names]
    return [find_column(frame, name, role) for name in known]


def model_output(name: str, model: Any, table: pd.DataFrame) -> tuple[pd.DataFrame, bool]:
    """What a model or function gives for its inputs, and whether its columns are classes."""
    names = input_names(model)
    table = table if names is None else table.set_axis(names, axis=1)
    try:
        if not hasattr(model, "predict"):
            output = model(table)
            if isinstance(output, tuple):
                output = np.column_stack(output)
            by_class = isinstance(output, pd.DataFrame)
            return (output if by_class else pd.DataFrame(np.asarray(output))), by_class
        inputs = table.to_numpy() if names is None and hasattr(model, "n_features_in_") else table
        if hasattr(model, "predict_proba"):
            probabilities = np.asarray(model.predict_proba(inputs))
            return pd.DataFrame(probabilities, columns=getattr(model, "classes_", None)), True
        # An XGBoost Booster takes a table only in place.
        predict = getattr(model, "inplace_predict", model.predict)
        return pd.DataFrame(np.asarray(predict(inputs))), False
    except (ValueError, TypeError, KeyError, IndexError) as error:
        raise InputError(
            f'model "{name}" could not predict from {listing(table.columns)}: {error}'
        ) from error


@dataclass(frozen=True, eq=False)
class Pretrained:
    """A frozen model of the outcome. Its prediction joins each table's features, as `INITIAL`."""

    model: Any
    inputs: Sequence[Hashable]
    outcome: Outcome

    @classmethod
    def of(
        cls, model: Any, frame: pd.DataFrame, features: Sequence[Hashable], outcome: Outcome
    ) -> Pretrained:
        inputs = input_columns(frame, model, "outcome_learner") or features
        if column_if_present(frame[list(inputs)], outcome.name) is not None:
            raise InputError(f'outcome_learner reads the outcome "{outcome.name}" itself.')
        return cls(model, inputs, replace(outcome, values=np.empty(0)))

    def column(self, frame: pd.DataFrame) -> Column:
        table = frame[[find_column(frame, name, "outcome_learner") for name in self.inputs]]
        output, by_class = model_output("outcome_learner", self.model, table)
        is_binary, values = self.outcome.kind == "binary", output.to_numpy(dtype=float)[:, 0]
        if by_class:
            is_event = [self.outcome.value_of(label) == 1 for label in output.columns]
            if not is_binary or not any(is_event):
                raise InputError(
                    f"outcome_learner has the classes {listing(output.columns)}, and none is the "
                    f'event of "{self.outcome.name}".'
                )
            values = output.to_numpy(dtype=float) @ is_event
        if not np.isfinite(values).all():
            raise InputError("outcome_learner predicted NaN or infinity.")
        return Column(INITIAL, values, is_probability=by_class, is_prediction=True)
