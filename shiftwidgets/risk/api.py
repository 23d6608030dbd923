"""The public function."""

from collections.abc import Hashable
from typing import Any

from ..data.notes import warn_of
from ..data.replicates import Replicates
from ..data.table import as_frame, as_list
from ..data.text import label_key
from ..runtime.progress import Listener, listening
from .each_site import SitesResult, is_several
from .result import RiskResult
from .shift import Shift
from .study import Study


def estimate_risk(
    data: Any,
    *,
    population: Hashable | None = None,
    target: Any = None,
    shift: Any = None,
    outcome: Hashable | None = None,
    features: Any = None,
    model: Any = None,
    loss: Any = None,
    loss_column: Hashable | None = None,
    positive: Any = None,
    missing: Any = None,
    time: Hashable | None = None,
    horizon: Any = None,
    censored: Any = None,
    label_probability: Hashable | None = None,
    spread: float | str = "auto",
    folds: Any = 5,
    repeats: int = 1,
    outcome_learner: Any = None,
    propensity_learner: Any = None,
    weights: Hashable | None = None,
    cluster: Hashable | None = None,
    strata: Hashable | None = None,
    fpc: Hashable | None = None,
    replicates: Replicates | None = None,
    by: Any = None,
    threshold: Any = 0.5,
    level: float = 0.95,
    random_state: Any = 0,
    n_jobs: int | None = None,
    progress: bool | Listener | None = None,
) -> RiskResult | Any:
    """Estimate a model's risk in a target population, with help from related sources.

    Parameters
    ----------
    data
        One pandas, Polars or Arrow table with the rows of all populations.
    population, target
        The column that names each row's population, and the target's value in it. A list of
        targets, or "each", takes each in turn, and gives a `SitesResult`. A table of one
        population needs neither, and no `shift`.
    shift
        What is assumed: "covariate", "label", "feature_concept", "label_concept", a `Shift`,
        or a list of these.
    outcome
        The outcome column. It may have missing values, or be empty for a whole population.
    features
        The columns that a preset conditions on and a model reads. By default, those of the
        `Shift`, or a fitted model's inputs, or every other column that is safe to use.
    model
        A column of predictions, a scikit-learn estimator or a function of the features; a list
        or dict compares several. It must not have been trained on these rows: an unfitted
        estimator is trained on half of the labelled source rows, which are then left out.
        A pair of columns is a prediction interval, and `{"name": {label: column}}` gives class
        probabilities.
    loss
        "mean"; "brier", "log_loss", "squared_error", "absolute_error", "rmse", "r2" or
        "miscoverage"; "auc" ("c_statistic") or "average_precision"; "calibration_slope",
        "calibration_intercept" or "observed_expected"; at a threshold, "error", "accuracy",
        "precision" ("ppv"), "npv", "recall" ("sensitivity"), "specificity", "f1", "macro_f1" or
        "net_benefit"; "macro_precision", "macro_recall" ("balanced_accuracy") or "macro_auc";
        a `quantile`, a `regression`, a `metric` or any function of `(y, prediction)`; or a list
        of these. The default suits the outcome and model. Of several classes, "mean" gives each
        one's share, and a binary metric each one's against the rest.
    loss_column
        A precomputed loss, in place of `model` and `loss`.
    positive
        The outcome's label for the event, where that is not evident.
    missing
        The outcome's values that mean "no answer", or a dict of such lists by column. `[]` says
        that every value is real.
    time, horizon
        A column of follow-up times, and a time in its units. The outcome is then the event by the
        horizon; its other labels mean censoring, or a competing event.
    censored
        The outcome's labels for censoring, where those are not evident.
    label_probability
        A column with each row's known chance of having been labelled, or measured in full.
    spread
        How far the sources that share a block differ. "auto" learns it from two or more of them.
        A number states it, as a standard deviation on the metric's scale; 0 is exact sharing.
    folds, repeats
        The number of folds (or a column of fold ids), and how many splits to average over.
    outcome_learner, propensity_learner
        scikit-learn estimators for the nuisance functions, in place of the default learner.
    weights, cluster, strata
        Columns that describe the sampling design.
    fpc
        For a finite target: a column with the size of each row's stratum in the population, or the
        share of it that was sampled; or one such number.
    replicates
        `Replicates`, which set the variance of each population that has them.
    by
        Columns whose values each get their own estimate. A pair, as in `[("sex", "ward")]`, is
        crossed.
    threshold
        A score at or above this calls the event. A list gives a row for each.
    level
        The coverage of the intervals.
    random_state
        The seed of the folds and learners.
    n_jobs
        How many folds run at once. By default up to four, within CPU and thread limits.
    progress
        True or False shows or hides a bar; None shows it for long fits; a function is called
        with each event.

    Examples
    --------
    >>> import shiftwidgets as sw
    >>> result = sw.estimate_risk(
    ...     sw.datasets.cohort(), population="site", target="peri-urban", outcome="hiv",
    ...     model="score", loss="brier", shift="covariate",
    ... )
    >>> result.table()["shift"].tolist()
    ['none', 'covariate']
    """
    keywords = {k: v for k, v in locals().items() if k not in ("data", "shift", "progress")}
    shifts, frame = as_list(shift), as_frame(data)
    if features is None and shifts and all(isinstance(each, Shift) for each in shifts):
        keywords["features"] = features_in(shifts, frame, [outcome, loss_column])
    with listening(progress) as listener:
        if population is not None and is_several(frame, population, target):
            result: Any = SitesResult(frame, shifts, keywords, listener)
        else:
            result = RiskResult(Study(data, **keywords), shifts, listener)
    warn_of(result.notes)
    return result


def features_in(shifts: list[Shift], frame: Any, others: list[Any]) -> list[Hashable]:
    """The table's columns that these grids list, less `others`."""
    usable = {label_key(name) for name in frame.columns}
    usable -= {label_key(name) for name in others if name is not None}
    listed = (*columns for shift in shifts for columns in shift.blocks.values())
    return [name for name in dict.fromkeys(listed) if label_key(name) in usable]
