"""From the `loss` argument to the things to estimate."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ...crossfit.quantity import Metric, Quantity, outcome_mean
from ...data.arrays import BoolArray, FloatArray
from ...data.errors import InputError, listing
from ...data.notes import Note
from ...data.outcome import Outcome
from ..models import Prediction, distinct_names, name_of
from .classification import RATIO_METRICS, auc, ratio_metric
from .losses import MEAN_LOSSES, callable_loss, decisions, named_loss, stored_loss
from .quantiles import Quantile, quantile_of

LOSS_NAMES = (*MEAN_LOSSES, "miscoverage", "mean", *RATIO_METRICS, "auc")
THRESHOLDED = ("error", "accuracy", *RATIO_METRICS)
_HIGHER_IS_BETTER = ("accuracy", "auc", *RATIO_METRICS)


def check_losses(losses: Sequence[Any]) -> None:
    for loss in losses:
        inner = loss.loss or "mean" if isinstance(loss, Quantile) else loss
        if not callable(inner) and not (isinstance(inner, str) and inner in LOSS_NAMES):
            raise InputError(
                f"loss must be one of {listing(LOSS_NAMES, 20)}, a quantile() or a function of "
                f"(y, prediction); got {inner!r}."
            )


def default_loss(outcome: Outcome, predictions: Sequence[Prediction]) -> str:
    kinds = {prediction.kind for prediction in predictions}
    if not kinds:
        return "mean"
    if "interval" in kinds:
        return "miscoverage"
    if outcome.kind == "multiclass" or "label" in kinds:
        return "error"
    return "brier" if outcome.kind == "binary" else "squared_error"


def _fixed(model: str, name: str, quantity: Quantity) -> Metric:
    return Metric(model, name, lambda _: quantity, name in _HIGHER_IS_BETTER)


def _quantile(model: str, name: str, q: float, mean: Quantity) -> Metric:
    values = mean.losses[0].values
    if ((values == 0) | (values == 1)).all():
        raise InputError(f"{name} needs a measurement, and these values are all 0 or 1.")
    return Metric(model, name, lambda pilot: quantile_of(q, values, pilot(), mean.bounds))


def stored_metrics(column: str, values: FloatArray, losses: Sequence[Any]) -> list[Metric]:
    """The mean of a precomputed loss, or its quantiles."""
    mean = stored_loss(values)
    if not all(isinstance(loss, Quantile) and loss.loss is None for loss in losses):
        raise InputError("loss_column stands in place of model and loss; pass one or the other.")
    return [_quantile("", str(loss), loss.q, mean) for loss in losses] or [_fixed("", column, mean)]


@dataclass(frozen=True)
class Judge:
    """Builds the metrics of models against one outcome. `notes` collects what it had to assume."""

    outcome: Outcome
    labelled: BoolArray
    threshold: float
    notes: list[Note]

    def metrics(self, losses: Sequence[Any], predictions: Sequence[Prediction]) -> list[Metric]:
        metrics = []
        names = distinct_names([name_of(loss) for loss in losses])
        for at, prediction in enumerate(predictions or [None]):
            for name, loss in zip(names, losses, strict=True):
                if (loss.loss or "mean" if isinstance(loss, Quantile) else loss) != "mean":
                    metrics.append(self._metric(name, loss, prediction))
                elif at == 0:
                    metrics.append(self._metric(name, loss, None))
        return metrics

    def _metric(self, name: str, loss: Any, prediction: Prediction | None) -> Metric:
        model = "" if prediction is None else prediction.name
        if isinstance(loss, Quantile):
            return _quantile(model, name, loss.q, self._mean(name, loss.loss or "mean", prediction))
        if prediction is None or loss not in (*RATIO_METRICS, "auc"):
            return _fixed(model, name, self._mean(name, loss, prediction))
        if self.outcome.kind != "binary":
            raise InputError(
                f'"{loss}" needs a binary outcome, and "{self.outcome.name}" is '
                f"{self.outcome.kind}. To judge one class against the rest, pass positive=."
            )
        y = self.outcome.values
        if loss != "auc":
            return _fixed(model, name, ratio_metric(loss, y, decisions(prediction, self.threshold)))
        if prediction.kind == "label":
            raise InputError(f'"auc" needs scores, and model "{model}" gives class labels.')
        return Metric(model, name, lambda pilot: auc(y, prediction.values, pilot()), True)

    def _mean(self, name: str, loss: Any, prediction: Prediction | None) -> Quantity:
        if callable(loss):
            return callable_loss(name, loss, prediction, self.outcome, self.labelled)
        if loss == "mean":
            return outcome_mean(self.outcome)
        if prediction is None:
            raise InputError(f'loss "{loss}" judges a model: pass model=, or use loss="mean".')
        if loss in (*RATIO_METRICS, "auc"):
            raise InputError(f'"{loss}" has no value for a single row, and so no quantile.')
        return named_loss(loss, prediction, self.outcome, self.threshold, self.notes)
