"""`estimate_mean`: one labelled source, any number of unlabelled targets."""

from dataclasses import replace
from typing import Any

from ..data.notes import warn_of
from ..runtime.progress import Listener, listening
from .published.features import in_bands, published_features
from .result import MeanResult
from .study import SOURCE_KEYWORDS, MeanStudy
from .target import named_targets


def estimate_mean(
    source: Any,
    targets: Any,
    *,
    outcome: Any = None,
    features: Any = None,
    method: Any = None,
    statistic: Any = None,
    by: Any = None,
    source_weights: Any = None,
    target_weights: Any = None,
    cluster: Any = None,
    strata: Any = None,
    fpc: Any = None,
    replicates: Any = None,
    outcome_learner: Any = None,
    propensity_learner: Any = None,
    auditor: Any = None,
    mcboost: Any = None,
    trim: float | None = None,
    classes: int | None = None,
    bandwidth: float | None = None,
    bounds: tuple[float | None, float | None] | None = None,
    folds: Any = None,
    positive: Any = None,
    missing: Any = None,
    sites: Any = None,
    spread: float | str = "auto",
    level: float = 0.95,
    random_state: int = 0,
    n_jobs: int | None = None,
    progress: bool | Listener | None = None,
) -> MeanResult | Any:
    """Estimate the mean outcome in targets that have no labels.

    Every method but "naive" assumes that the outcome, given the features, is distributed in each
    target as in the source. An option that none of the chosen methods can use is an error.

    Parameters
    ----------
    source : table
        The labelled rows: pandas, Polars or Arrow. Rows with no outcome are left out and counted.
    targets : table, Margins or Counts, or a dict of them
        Where a target holds the outcome, no estimate reads it, and the result shows the error.
    outcome : column or list of columns, optional
        Events, numbers, or several classes, which each get their share. With none, the result
        holds weights to hand over.
    features : list of columns, optional
        By default every column of the source that has no other role, and is safe to use; for
        `Margins` or `Counts`, their columns.
    method : str or list of str, optional
        "naive", "raking", "poststratification", "ipsw", "ipsw_trimmed", "ipsw_subgroup",
        "subclassification", "kernel", "chen_li_wu", "doubly_robust", "imputation", "hybrid",
        "mcboost", or "all". By default "raking" for margins and for weights alone, "doubly_robust"
        for quantiles, and otherwise "mcboost".
    statistic : str, quantile or list, default "mean"
        "mean", "total", "median", a `quantile`, or "share", which reads numbers as classes.
    by : list of columns, optional
        Also estimate within each value of each of these columns, which join the features. A pair is
        crossed.
    source_weights, target_weights : column, optional
        Survey weights. Only totals and "chen_li_wu" depend on their scale: they need target
        weights that sum to the size of the population.
    cluster, strata : column, optional
        The survey design, in each table that has the column. Clusters nest within strata.
    fpc : column, number or dict, optional
        The size of each row's stratum in the population, or the share of it that was sampled, in
        each table that has the column. A dict says which of "source" and "target" it describes.
    replicates : Replicates or dict, optional
        Replicate weights, which set the variance of each table that has them; or such a dict.
    outcome_learner, propensity_learner : scikit-learn estimator, optional
        In place of the default outcome model, and of logistic regression.
    auditor : {"auto", "ridge", "tree", "odds", "groups"} or regressor, optional
        MCBoost's auditor; "groups" audits the groups of `by`.
    mcboost : MCBoostClassifier or MCBoostRegressor, optional
        A configured MCBoost, whose settings are used. Its `estimator` is the `outcome_learner`,
        and its `groups` are `by`.
    trim : float, optional
        The quantile at which "ipsw_trimmed" caps the weights; 0.99 by default.
    classes : int, optional
        The classes of "subclassification"; 5 by default.
    bandwidth : float, optional
        For "kernel", on the scale of the propensity score; Silverman's rule by default.
    bounds : pair of floats, optional
        For "raking" and "poststratification": the lowest and highest weight, over their mean.
    folds : int or column, optional
        Folds for cross-fitting, and for MCBoost's held-out checks.
    positive : label, list of labels, or dict of those by outcome, optional
        The event, where the outcome's labels do not make it evident, or several count.
    missing : list, or dict of lists by column, optional
        Values that mean "no answer", in every table; a list is the outcome's. `[]` says that every
        value is real.
    sites : column, optional
        Each source row's hospital, state or year. Every target is then taken for one more such
        site, and its interval allows for how far they differ.
    spread : "auto" or float, default "auto"
        That spread, if it is known: a standard deviation on the outcome's scale. 0 allows for none.
    level : float, default 0.95
        The confidence level.
    random_state : int, default 0
        Seeds the folds and the learners.
    n_jobs : int, optional
        Targets and folds to work on at once. The result does not depend on it.
    progress : bool or callable, optional
        A listener for progress events. By default a long fit shows a bar.

    Returns
    -------
    MeanResult
        With `table`, `chart`, `of`, `contrast`, `errors`, `trace`, `balance`, `overlap`, `weights`,
        `design_effects` and `notes`. With no outcome, a `WeightsResult`.

    Examples
    --------
    >>> import shiftwidgets as sw
    >>> people = sw.datasets.health_insurance()
    >>> young = people[1::2].query("age < 35").drop(columns="insurance")
    >>> result = sw.estimate_mean(people[::2], {"young": young}, outcome="insurance")
    >>> round(float(result.table().estimate[0]), 2)
    0.72
    """
    keywords = {k: v for k, v in locals().items() if k not in ("source", "progress")}
    tables = named_targets(targets)
    source = in_bands(source, tables)
    keywords["features"], notes = published_features(source, tables, keywords)
    study = MeanStudy(source, **{name: keywords.pop(name) for name in SOURCE_KEYWORDS})
    with listening(progress) as listener:
        result = study.estimate(**keywords, progress=listener)
    result = replace(result, source_notes=[*notes, *result.source_notes])
    warn_of(result.notes)
    return result
