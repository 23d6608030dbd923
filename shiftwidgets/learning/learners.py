"""One way to fit a nuisance function, by the default learner or by the user's."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
lazy from sklearn import clone, config_context
lazy from sklearn.compose import ColumnTransformer
lazy from sklearn.pipeline import Pipeline
lazy from sklearn.preprocessing import FunctionTransformer

from ..data.arrays import FloatArray, IntArray
from ..data.columns import Column
from ..data.errors import InputError
from .glm.basis import level_slots
from .glm.model import Folds, Keep, Model, fit_glm
from .pretrained import is_frozen

# Indicators for a user's learner cover a category's commonest levels, up to this many.
MAX_INDICATORS = 100
_DEPENDENCE_COLUMNS = 20
_BOOSTERS = ("lightgbm", "xgboost")

Predictor = Callable[[Sequence[Column], IntArray], FloatArray]


@dataclass(frozen=True, eq=False)
class Fitted:
    """`predict(columns, rows)` gives the conditional mean; see `Model` for the rest."""

    predict: Predictor
    left_out: FloatArray | None = None
    without: Sequence[Predictor] = ()


class ColumnLearner(ABC):
    """A learner of this package's own, which reads columns as they are and can share its folds."""

    @abstractmethod
    def fit_columns(
        self, columns: Sequence[Column], rows: IntArray, y: FloatArray, folds: Folds | None
    ) -> Fitted: ...


def check_learner(learner: Any, role: str) -> None:
    if isinstance(learner, ColumnLearner):
        return
    if learner is not None and (
        isinstance(learner, type) or not all(hasattr(learner, m) for m in ("fit", "get_params"))
    ):
        raise InputError(
            f"{role} must be a scikit-learn estimator, such as Ridge(); got {learner!r}."
        )
    if is_frozen(learner) and role not in ("outcome_learner", "estimator"):
        raise InputError(f"{role} must learn from these rows, so it cannot be a FrozenEstimator.")


def is_classifier(learner: Any) -> bool:
    """Some classifiers, such as a stack, offer probabilities only once they are fitted."""
    tags = getattr(learner, "__sklearn_tags__", None)
    return hasattr(learner, "predict_proba") or bool(tags and tags().estimator_type == "classifier")


def final_step(learner: Any) -> tuple[Any, str]:
    """The estimator inside any pipelines and searches, and the prefix of its fit's arguments."""
    prefix = ""
    while True:
        if hasattr(learner, "steps"):
            prefix, learner = f"{prefix}{learner.steps[-1][0]}__", learner.steps[-1][1]
        elif hasattr(learner, "param_grid") or hasattr(learner, "param_distributions"):
            learner = learner.estimator
        else:
            return learner, prefix


def fit_learner(
    learner: Any,
    columns: Sequence[Column],
    rows: IntArray,
    y: FloatArray,
    weights: FloatArray | None,
    *,
    binary: bool,
    seed: int,
    role: str = "learner",
    clusters: IntArray | None = None,
    looseness: float = 1.0,
    left_out: bool = False,
    is_linear: bool = False,
    folds: Folds | None = None,
    keep: Keep | None = None,
) -> Fitted:
    """Fit the mean of `y` on `rows` (in random order). None is the default learner.

    `y`, `weights` and `clusters` follow `rows`. For `left_out` and `keep`, see `fit_glm`.
    The default learner grows no terms if it `is_linear`;
    given `folds`, it also fits without each.
    """
    if y.min() == y.max():
        return Fitted(partial(_constant, y[0]), y)
    if isinstance(learner, ColumnLearner):
        return learner.fit_columns(columns, rows, y, folds)
    if learner is None:
        repeats = 1.0 if clusters is None else dependence(columns, rows, y, clusters)
        fit = partial(fit_glm, rounds=0) if is_linear else fit_glm
        model = fit(
            columns,
            rows,
            y,
            weights,
            logistic=binary,
            dependence=repeats,
            clusters=clusters,
            looseness=looseness,
            left_out=left_out,
            folds=folds,
            keep=keep,
        )
        low, high = y.min(), y.max()
        own = None if model.left_out is None else model.left_out.clip(low, high)
        every = replace(model, left_out=None, without=()), *model.without
        whole, *without = (partial(_within, each, low, high) for each in every)
        return Fitted(whole, own, without)
    classifies = is_classifier(learner)
    if classifies and not binary:
        raise InputError(
            f"{role}: {type(learner).__name__} is a classifier, and what it must predict here is "
            "not binary. Pass a regressor."
        )
    estimator, encode = fit_estimator(
        learner, columns, rows, y.astype(int) if classifies else y, weights, seed=seed, role=role
    )
    if classifies and not hasattr(estimator, "predict_proba"):
        raise InputError(
            f"{role}: {type(learner).__name__} gives labels, and probabilities are needed. "
            "Wrap it in CalibratedClassifierCV."
        )
    out_of_bag = getattr(estimator, "oob_prediction_", None)
    if hasattr(estimator, "oob_decision_function_"):
        out_of_bag = estimator.oob_decision_function_[:, 1]
    return Fitted(partial(_estimator_mean, estimator, encode, role), out_of_bag)


def _constant(value: float, columns: Sequence[Column], rows: IntArray) -> FloatArray:
    return np.full(len(rows), value)


def _within(
    model: Model, low: float, high: float, columns: Sequence[Column], rows: IntArray
) -> FloatArray:
    return model.predict(columns, rows).clip(low, high)


def _estimator_mean(
    estimator: Any, encode: Any, role: str, columns: Sequence[Column], rows: IntArray
) -> FloatArray:
    if not len(rows):
        return np.zeros(0)
    inputs = encode(columns, rows)
    classifies = is_classifier(estimator)
    values = estimator.predict_proba(inputs)[:, 1] if classifies else estimator.predict(inputs)
    if not np.isfinite(values).all():
        raise InputError(f"{role}: {type(estimator).__name__} predicted NaN or infinity.")
    return np.asarray(values, dtype=float).ravel()


def dependence(
    columns: Sequence[Column], rows: IntArray, y: FloatArray, clusters: IntArray
) -> float:
    """The design effect that clustering has on a typical slope."""
    effects = []
    for column in columns[:_DEPENDENCE_COLUMNS]:
        values = column.values[rows]
        values = np.where(np.isnan(values), np.nan_to_num(np.fmin.reduce(values)), values)
        score = (values - values.mean()) * (y - y.mean())
        score -= score.mean()
        if score.any():
            totals = np.bincount(clusters, score)
            effects.append(totals @ totals / (score @ score))
    return max(float(np.mean(effects)), 1.0) if effects else 1.0


def fit_estimator(
    learner: Any,
    columns: Sequence[Column],
    rows: IntArray,
    y: np.ndarray,
    weights: FloatArray | None,
    *,
    seed: int,
    role: str,
) -> tuple[Any, Callable[[Sequence[Column], IntArray], Any]]:
    """A fitted, seeded clone of a scikit-learn estimator, and the function that makes its input."""
    estimator = clone(learner)
    settings = estimator.get_params()
    unseeded = [key for key in settings if key.endswith("random_state") and settings[key] is None]
    estimator.set_params(**dict.fromkeys(unseeded, seed))
    for splitter in settings.values():
        if hasattr(splitter, "get_n_splits") and getattr(splitter, "random_state", 0) is None:
            splitter.random_state = seed
    # Folds run side by side, and LightGBM and XGBoost would each take every core by default.
    for key in [key for key in settings if key.endswith("n_jobs") and settings[key] is None]:
        owner = estimator if key == "n_jobs" else settings.get(key.removesuffix("__n_jobs"))
        if type(owner).__module__.startswith(_BOOSTERS):
            estimator.set_params(**{key: 1})
    inner = estimator if isinstance(estimator, Pipeline) else settings.get("estimator")
    first = inner.steps[0][1] if isinstance(inner, Pipeline) else None
    selects_columns = isinstance(first, FunctionTransformer) or any(
        isinstance(part, ColumnTransformer) for part in settings.values()
    )
    encode = (
        _named_frame
        if selects_columns
        else _Numeric(columns, rows, isinstance(inner, Pipeline), final_step(estimator)[0])
    )
    options = {}
    if weights is not None and weights.min() < weights.max():
        options[f"{final_step(estimator)[1]}sample_weight"] = weights / weights.mean()
    try:
        with config_context(enable_metadata_routing=False):
            estimator.fit(encode(columns, rows), y, **options)
    except (ValueError, TypeError, KeyError) as error:
        weighted = " weighted" if options else ""
        raise InputError(
            f"{role}: {type(learner).__name__} could not be fitted on {len(rows):,}{weighted} rows "
            f"of columns {[column.name for column in columns][:10]}: {error}"
        ) from error
    return estimator, encode


def _named_frame(columns: Sequence[Column], rows: IntArray) -> pd.DataFrame:
    """The columns under their own names, with levels as text."""
    frame = {}
    for column in columns:
        if column.levels is None:
            frame[column.name] = column.values[rows]
        else:
            levels = np.array([np.nan, np.nan, *column.levels], dtype=object)
            frame[column.name] = pd.Series(levels[level_slots(column, rows)], dtype=object)
    mixed = len({isinstance(name, str) for name in frame}) > 1
    return pd.DataFrame(frame).rename(columns=str) if mixed else pd.DataFrame(frame)


class _Numeric:
    """Numbers only: indicators of levels and of missing values, and the mean in place of those."""

    def __init__(
        self, columns: Sequence[Column], rows: IntArray, keep_names: bool, final: Any
    ) -> None:
        self._fills: dict[int, float] = {}
        self._with_missing: list[int] = []
        self._slots: list[tuple[int, IntArray]] = []
        for at, column in enumerate(columns):
            if column.levels is None:
                values = column.values[rows]
                present = values[~np.isnan(values)]
                self._fills[at] = float(present.mean()) if len(present) else 0.0
                self._with_missing += [at] if len(present) < len(values) else []
            else:
                counts = np.bincount(level_slots(column, rows))
                common = np.argsort(-counts, kind="stable")[:MAX_INDICATORS]
                self._slots.append((at, np.sort(common[counts[common] > 0])))
        names = [str(columns[at].name) for at in self._fills]
        names += [f"{columns[at].name}_missing" for at in self._with_missing]
        names += [f"{columns[at].name}_{slot}" for at, slots in self._slots for slot in slots]
        # LightGBM and XGBoost refuse names with brackets, quotes and the like.
        is_strict = not keep_names or type(final).__module__.startswith(_BOOSTERS)
        safe = not is_strict or all(name.isidentifier() for name in names)
        self._names = names if safe and len(set(names)) == len(names) else None

    def __call__(self, columns: Sequence[Column], rows: IntArray) -> Any:
        parts: list[Any] = [
            np.nan_to_num(columns[at].values[rows], nan=v) for at, v in self._fills.items()
        ]
        parts += [np.isnan(columns[at].values[rows]) for at in self._with_missing]
        parts += [level_slots(columns[at], rows)[:, None] == slots for at, slots in self._slots]
        matrix = np.column_stack(parts).astype(float, copy=False)
        return matrix if self._names is None else pd.DataFrame(matrix, columns=self._names)
