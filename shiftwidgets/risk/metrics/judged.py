"""A model beside the outcome that it is judged on."""

from dataclasses import dataclass, replace

import numpy as np

from ...data.arrays import FloatArray
from ...data.errors import InputError
from ...data.notes import Note
from ...data.outcome import Outcome
from ..models import Prediction

_GIVES = {
    "value": "one number a row",
    "label": "class labels",
    "interval": "intervals",
    "classes": "class probabilities",
}


@dataclass(frozen=True, eq=False)
class Judged:
    """`loss` is the name that the user gave. `notes` collects what had to be assumed."""

    loss: str
    prediction: Prediction
    outcome: Outcome
    threshold: float
    notes: list[Note]

    def mismatch(self) -> InputError:
        prediction, outcome = self.prediction, self.outcome
        return InputError(
            f'loss "{self.loss}" cannot judge model "{prediction.name}", which gives '
            f'{_GIVES[prediction.kind]}, on the {outcome.kind} outcome "{outcome.name}". Pick '
            "another loss."
        )

    @property
    def out_of_range(self) -> str:
        low, high = np.nanmin(self.prediction.values), np.nanmax(self.prediction.values)
        return f'model "{self.prediction.name}" runs from {low:g} to {high:g}, outside [0, 1].'

    @property
    def event(self) -> FloatArray:
        if self.outcome.kind != "binary":
            raise InputError(
                f'"{self.loss}" needs a binary outcome, and "{self.outcome.name}" is '
                f"{self.outcome.kind}. To judge one class against the rest, pass positive=."
            )
        return self.outcome.values

    @property
    def scores(self) -> FloatArray:
        if self.prediction.kind == "label":
            raise InputError(
                f'"{self.loss}" needs scores, and model "{self.prediction.name}" gives '
                "class labels."
            )
        if self.prediction.kind != "value" or self.outcome.kind == "multiclass":
            raise self.mismatch()
        return self.prediction.values

    @property
    def means(self) -> FloatArray:
        """Predictions on the outcome's own scale."""
        scores = self.scores
        if self.outcome.kind == "binary" and not self.prediction.is_probability:
            raise InputError(f'{self.out_of_range} Loss "{self.loss}" needs probabilities.')
        return scores

    @property
    def calls(self) -> FloatArray:
        """1 where a binary model calls the event."""
        if self.prediction.kind == "label":
            return np.nan_to_num(self.prediction.values)
        if self.threshold == 0.5 and not self.prediction.is_probability:
            raise InputError(f"{self.out_of_range} Rescale it, or give the cut-off as threshold=.")
        return (self.prediction.values >= self.threshold).astype(float)

    def classes(self, is_called: bool) -> dict[int, Judged]:
        """Each class against the rest: by its probability, or by whether it `is_called`."""
        outcome, prediction = self.outcome, self.prediction
        if outcome.kind == "binary":
            scores = self.calls if is_called else self.scores
            events = [replace(outcome, values=1 - outcome.values), outcome]
            columns = [1 - scores, scores]
        elif is_called:
            events = outcome.each_class()
            columns = [1.0 * (self.likeliest == at) for at in range(len(events))]
        elif prediction.kind == "classes":
            events, columns = outcome.each_class(), list(prediction.values.T)
        else:
            raise self.mismatch()
        made = (Prediction(prediction.name, "label" if is_called else "value", x) for x in columns)
        pairs = enumerate(zip(events, made, strict=True))
        return {at: replace(self, outcome=event, prediction=own) for at, (event, own) in pairs}

    def likeliest_class(self) -> Judged:
        """The model's highest probability, against whether that class is the right one."""
        y = self.outcome.values
        is_right = np.where(np.isnan(y), np.nan, y == self.likeliest)
        confidence = Prediction(self.prediction.name, "value", self.prediction.values.max(axis=1))
        right = Outcome(self.outcome.name, is_right, "binary", ("wrong", "right"))
        return replace(self, outcome=right, prediction=confidence)

    @property
    def likeliest(self) -> FloatArray:
        """The class that the model picks, among several."""
        prediction = self.prediction
        if self.outcome.kind != "multiclass" or prediction.kind == "interval":
            raise self.mismatch()
        return prediction.values if prediction.likeliest is None else prediction.likeliest
