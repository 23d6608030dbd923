"""The losses, thresholds, presets and new models that the risk explorer offers."""

from dataclasses import dataclass
from functools import cache
from typing import Any

lazy from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
lazy from sklearn.impute import SimpleImputer
lazy from sklearn.linear_model import LogisticRegression, RidgeCV
lazy from sklearn.pipeline import make_pipeline
lazy from sklearn.preprocessing import StandardScaler

from ...crossfit.quantiles import quantile
from ...risk.shift import PRESETS, TARGET_ONLY

_CALIBRATION = ("calibration_slope", "calibration_intercept", "observed_expected")
THRESHOLD_STOPS = [stop / 100 for stop in (1, 2, *range(5, 100, 5))]
LOSSES: dict[str, list[Any]] = {
    "binary": [
        *("brier", "log_loss", "error", "accuracy", "auc"),
        *("average_precision", *_CALIBRATION, "r2", "net_benefit"),
        *(
            "precision",
            "npv",
            "recall",
            "specificity",
            "f1",
            "macro_f1",
            "balanced_accuracy",
            "mean",
        ),
    ],
    "multiclass": [
        *("error", "accuracy", "log_loss", "brier"),
        *("macro_f1", "macro_precision", "macro_recall", "macro_auc"),
        *("precision", "recall", "f1", "auc", *_CALIBRATION, "mean"),
    ],
    "continuous": [
        *("squared_error", "rmse", "absolute_error", "r2", *_CALIBRATION),
        *(quantile(q, "absolute_error") for q in (0.5, 0.9)),
        *("mean", quantile(0.5)),
    ],
}
QUANTILES = [quantile(q) for q in (0.1, 0.25, 0.5, 0.75, 0.9)]
PRESET_NAMES = {"share nothing": TARGET_ONLY} | {f"{p.replace('_', ' ')} shift": p for p in PRESETS}


@dataclass(frozen=True)
class NewModel:
    """An unfitted model for a table with no predictions; scikit-learn loads once one is picked."""

    classifies: bool
    is_forest: bool

    @property
    def name(self) -> str:
        line = f"new {'logistic' if self.classifies else 'linear'} model"
        return "new random forest" if self.is_forest else line


@cache
def built(model: NewModel) -> Any:
    if model.is_forest:
        forest = RandomForestClassifier if model.classifies else RandomForestRegressor
        return forest(min_samples_leaf=5)
    line = LogisticRegression(max_iter=1000) if model.classifies else RidgeCV()
    return make_pipeline(SimpleImputer(), StandardScaler(), line)
