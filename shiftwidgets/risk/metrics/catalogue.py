"""From the `loss` argument to the things to estimate."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from ...crossfit.quantiles import Quantile, quantile_of
from ...crossfit.quantity import Build, Metric, Quantity, as_build, outcome_mean
from ...data.arrays import BoolArray, FloatArray
from ...data.columns import Column
from ...data.errors import InputError, listing
from ...data.notes import Note
from ...data.outcome import Outcome
from ..models import Prediction, distinct_names, name_of
from .calibration import calibration_intercept, calibration_slope, observed_expected
from .classes import macro
from .classification import macro_f1, net_benefit, ratio_metric
from .explained import r_squared, rmse
from .judged import Judged
from .losses import callable_loss, named_loss, stored_loss
from .named import NamedMetric
from .ranking import auc, average_precision, of_ranks
from .regression import Regression, coefficients


@dataclass(frozen=True)
class Estimand:
    """A named loss. `is_mean` says that each row has a value of it, and so it has quantiles.

    One that is `binary` has a row for each of several classes.
    """

    make: Callable[[Judged], Quantity | Build]
    spoken: str
    higher_is_better: bool | None
    thresholded: bool = False
    is_mean: bool = False
    binary: bool = False


def _mean(name: str, spoken: str, higher: bool = False, thresholded: bool = False) -> Estimand:
    return Estimand(partial(named_loss, name), spoken, higher, thresholded, is_mean=True)


def _ratio(name: str, spoken: str) -> Estimand:
    return Estimand(partial(ratio_metric, name), spoken, True, thresholded=True, binary=True)


def _macro(name: str, spoken: str) -> Estimand:
    return Estimand(macro(partial(ratio_metric, name), True), spoken, True, thresholded=True)


def _of_scores(make: Callable[..., Any], spoken: str, higher: bool | None) -> Estimand:
    return Estimand(make, spoken, higher, binary=True)


ESTIMANDS = {
    "squared_error": _mean("squared_error", "mean squared error"),
    "brier": _mean("brier", "Brier score"),
    "absolute_error": _mean("absolute_error", "mean absolute error"),
    "log_loss": _mean("log_loss", "log loss"),
    "error": _mean("error", "error rate", thresholded=True),
    "accuracy": _mean("accuracy", "accuracy", True, thresholded=True),
    "miscoverage": _mean("miscoverage", "miscoverage"),
    "rmse": Estimand(rmse, "root mean squared error", False),
    "r2": Estimand(r_squared, "R squared", True),
    "precision": _ratio("precision", "precision"),
    "ppv": _ratio("precision", "positive predictive value"),
    "npv": _ratio("npv", "negative predictive value"),
    "recall": _ratio("recall", "recall"),
    "sensitivity": _ratio("recall", "sensitivity"),
    "specificity": _ratio("specificity", "specificity"),
    "f1": _ratio("f1", "F1 score"),
    "macro_f1": Estimand(macro_f1, "macro F1 score", True, thresholded=True),
    "macro_precision": _macro("precision", "macro precision"),
    "macro_recall": _macro("recall", "macro recall"),
    "balanced_accuracy": _macro("recall", "balanced accuracy"),
    "macro_auc": Estimand(macro(partial(of_ranks, auc), False), "macro AUC", True),
    "net_benefit": Estimand(net_benefit, "net benefit", True, thresholded=True),
    "auc": _of_scores(partial(of_ranks, auc), "AUC", True),
    "c_statistic": _of_scores(partial(of_ranks, auc), "C statistic", True),
    "average_precision": _of_scores(
        partial(of_ranks, average_precision), "average precision", True
    ),
    "calibration_slope": _of_scores(calibration_slope, "calibration slope", None),
    "calibration_intercept": _of_scores(calibration_intercept, "calibration intercept", None),
    "observed_expected": _of_scores(observed_expected, "observed-to-expected ratio", None),
}
LOSS_NAMES = (*ESTIMANDS, "mean")
THRESHOLDED = tuple(name for name, each in ESTIMANDS.items() if each.thresholded)


def spoken(label: Any) -> str:
    """A loss in words, also with its threshold or term."""
    name, at, threshold = str(label).partition(" at ")
    if name in ESTIMANDS:
        return f"{ESTIMANDS[name].spoken}{at}{threshold}"
    name, colon, term = str(label).partition(": ")
    if colon and (name in ESTIMANDS or name == "mean"):
        return f"{ESTIMANDS[name].spoken if name in ESTIMANDS else 'share'} of {term}"
    is_term = colon and name.startswith("regression")
    return (
        f"coefficient of {term}".replace("coefficient of intercept", "intercept")
        if is_term
        else str(label)
    )


def check_losses(losses: Sequence[Any]) -> None:
    for loss in losses:
        inner = loss.loss or "mean" if isinstance(loss, Quantile) else loss
        is_named = isinstance(inner, str) and inner in LOSS_NAMES
        if not (is_named or callable(inner) or isinstance(loss, Regression)):
            raise InputError(
                f"loss must be one of {listing(LOSS_NAMES, 30)}, a quantile(), a regression() or a "
                f"function of (y, prediction); got {inner!r}."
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


def _quantile(
    model: str, name: str, q: float, mean: Quantity, higher: bool | None = False
) -> Metric:
    values = mean.losses[0].values
    if ((values == 0) | (values == 1)).all():
        raise InputError(f"{name} needs a measurement, and these values are all 0 or 1.")
    return Metric(
        model, name, lambda pilot: quantile_of(q, values, pilot.weights, mean.bounds), higher
    )


def stored_metrics(column: str, values: FloatArray, losses: Sequence[Any]) -> list[Metric]:
    """The mean of a precomputed loss, or its quantiles."""
    mean = stored_loss(values)
    if not all(isinstance(loss, Quantile) and loss.loss is None for loss in losses):
        raise InputError("loss_column stands in place of model and loss; pass one or the other.")
    quantiles = [_quantile("", str(loss), loss.q, mean) for loss in losses]
    return quantiles or [Metric("", column, as_build(mean))]


@dataclass(frozen=True)
class Judge:
    """Builds the metrics of models against one outcome. `notes` collects what it had to assume.

    `threshold` is one number, or a tuple of those that the table is to name.
    """

    outcome: Outcome
    labelled: BoolArray
    threshold: float | tuple[float, ...]
    notes: list[Note]
    read: Callable[[Hashable], Column]

    def metrics(self, losses: Sequence[Any], predictions: Sequence[Prediction]) -> list[Metric]:
        metrics = []
        names = distinct_names([name_of(loss) for loss in losses])
        for at, prediction in enumerate(predictions or [None]):
            for name, loss in zip(names, losses, strict=True):
                inner = loss.loss or "mean" if isinstance(loss, Quantile) else loss
                if inner != "mean" and not isinstance(loss, Regression):
                    metrics += self._metrics(name, loss, prediction)
                elif at == 0:
                    metrics += self._metrics(name, loss, None)
        return metrics

    def _metrics(self, name: str, loss: Any, prediction: Prediction | None) -> list[Metric]:
        model = "" if prediction is None else prediction.name
        if isinstance(loss, Regression):
            return coefficients(name, self.outcome, list(map(self.read, loss.columns)))
        if isinstance(loss, Quantile):
            if loss.loss is None:
                self.outcome.require_mean()
            if (
                isinstance(loss.loss, str)
                and loss.loss != "mean"
                and not ESTIMANDS[loss.loss].is_mean
            ):
                raise InputError(
                    f'"{loss.loss}" has no value for a single row, and so no quantile.'
                )
            inner = self._metrics(name, loss.loss or "mean", prediction)[0]
            mean = inner.build(None)  # type: ignore[arg-type]
            return [_quantile(model, name, loss.q, mean, inner.higher_is_better)]
        if callable(loss):
            mean = callable_loss(name, loss, prediction, self.outcome, self.labelled)
            higher = isinstance(loss, NamedMetric) and loss.larger_is_better
            return [Metric(model, name, as_build(mean), higher)]
        is_by_class = self.outcome.kind == "multiclass"
        if loss == "mean" and is_by_class:
            shares = ((each.event, outcome_mean(each)) for each in self.outcome.each_class())
            return [Metric("", name, as_build(share), term=term) for term, share in shares]
        if loss == "mean":
            return [Metric("", name, as_build(outcome_mean(self.outcome)))]
        if prediction is None:
            raise InputError(f'loss "{loss}" judges a model: pass model=, or use loss="mean".')
        estimand, metrics = ESTIMANDS[loss], []
        if is_by_class and estimand.binary:
            judged = Judged(loss, prediction, self.outcome, 0.5, self.notes)
            return [
                Metric(
                    model,
                    name,
                    as_build(estimand.make(each)),
                    estimand.higher_is_better,
                    term=each.outcome.event,
                )
                for each in judged.classes(estimand.thresholded).values()
            ]
        is_listed = isinstance(self.threshold, tuple) and estimand.thresholded
        thresholds = self.threshold if isinstance(self.threshold, tuple) else (self.threshold,)
        for threshold in thresholds if is_listed else thresholds[:1]:
            build = as_build(
                estimand.make(Judged(loss, prediction, self.outcome, threshold, self.notes))
            )
            shown = threshold if is_listed else None
            metrics.append(Metric(model, name, build, estimand.higher_is_better, shown))
        return metrics
