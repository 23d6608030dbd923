"""A multicalibrated model that travels without its source rows."""

from dataclasses import astuple, replace
from functools import partial
from inspect import signature
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from ...data.arrays import FloatArray
from ...data.errors import InputError, check_fraction, listing
from ...data.groups import parts_of
from ...data.missing import emptied, read_missing
from ...data.notes import Note, Topic, warn_of
from ...data.outcome import event_note
from ...data.survey import SurveyColumns, count_or_column
from ...data.table import as_frame, as_list
from ...data.text import label_key
from ...learning.folds import as_seed, shuffled_order
from ...learning.learners import check_learner
from ...mcboost.boosting import BoostSettings
from ...mcboost.tilts import STRENGTHS, Tilts
from ...mcboost.trace import trace_table
from ...runtime.parallel import one_thread
from ...runtime.progress import Listener, listening
from ..group_estimate import model_estimates
from ..options import with_mcboost
from ..outcome.sums import TargetSums, sum_target
from ..result import MeanResult
from ..source import Description, read_source
from ..source_fits import SourceFits
from ..target import By, named_targets, read_features, read_target, without_table_labels
from ..target_result import Finding, target_result
from .file import read_file, write_file
from .partitions import sum_table
from .plain_data import Contents


class Adapter:
    """Fit once on a labelled source; then any target gets its own mean and interval.

    Parameters
    ----------
    mcboost : MCBoostClassifier or MCBoostRegressor, optional
        A configured MCBoost, in place of the arguments below.
    outcome_learner : scikit-learn estimator, optional
        The initial model. An adapter that holds one, or a scikit-learn auditor, estimates but
        cannot be saved.
    auditor, strength, update, buckets, alpha, eta, max_iter, random_state
        As for `MCBoostClassifier`.

    Attributes
    ----------
    trace_ : DataFrame
        MCBoost's rounds. They describe small groups of the source, so they are not saved.

    Examples
    --------
    >>> import shiftwidgets as sw
    >>> people = sw.datasets.health_insurance()
    >>> adapter = sw.Adapter().fit(people[::2], outcome="insurance")
    >>> round(float(adapter.estimate(people[1::2].query("age < 35")).table().estimate[0]), 2)
    0.72
    """

    def __init__(
        self,
        mcboost: Any = None,
        *,
        outcome_learner: Any = None,
        auditor: Any = "auto",
        strength: float | None = None,
        update: str = "auto",
        buckets: int | str = "auto",
        alpha: float | None = None,
        eta: float = 1.0,
        max_iter: int = 30,
        random_state: Any = 0,
    ) -> None:
        self.mcboost, self.outcome_learner, self.auditor = mcboost, outcome_learner, auditor
        self.update, self.buckets, self.alpha, self.eta = update, buckets, alpha, eta
        self.strength, self.max_iter, self.random_state = strength, max_iter, random_state
        BoostSettings.among(with_mcboost(mcboost, self.get_params()))
        self._contents: Contents | None = None
        self._notes: list[Note] = []

    # scikit-learn's protocol, without its base class: a loaded adapter must not import it.
    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments, so that `sklearn.base.clone` works."""
        return {name: getattr(self, name) for name in signature(Adapter).parameters}

    def set_params(self, **params: Any) -> Self:
        """Change arguments of the constructor, for the next fit."""
        vars(self).update(Adapter(**self.get_params() | params).get_params())
        return self

    def fit(
        self,
        source: Any,
        *,
        outcome: Any,
        features: Any = None,
        by: Any = None,
        weights: Any = None,
        cluster: Any = None,
        strata: Any = None,
        positive: Any = None,
        missing: Any = None,
        sites: Any = None,
        spread: float | str = "auto",
        progress: bool | Listener | None = None,
    ) -> Self:
        """Fit on the source. The arguments are those of `estimate_mean`, for the source alone.

        `by` names groups that targets will ask about; they join the features, and are audited.
        """
        merged = with_mcboost(
            self.mcboost, self.get_params() | {"by": by, "folds": None, "missing": missing}
        )
        check_learner(merged["outcome_learner"], "outcome_learner")
        seed = as_seed(merged["random_state"])
        with listening(progress) as listener, one_thread():
            read = read_source(
                as_frame(source, "source"),
                SurveyColumns(weights, cluster, strata),
                outcome=outcome,
                features=features,
                by=merged["by"],
                positive=positive,
                folds=count_or_column(merged["folds"])[0],
                seed=seed,
                missing=merged["missing"],
                learner=merged["outcome_learner"],
                sites=sites,
                spread=spread,
                publishable=True,
            )
            fits = SourceFits(read, merged["outcome_learner"], seed, None)
            boosted = fits.boosted(BoostSettings.among(merged), listener)
            self._contents = Contents(read.description, fits.support, boosted.model, seed)
        self.trace_ = trace_table(boosted.records)
        self._notes = [*read.notes, *boosted.notes]
        warn_of(self._notes)
        return self

    @property
    def _fitted(self) -> Contents:
        if self._contents is None:
            raise InputError("This adapter is not fitted. Call fit, or Adapter.load, first.")
        return self._contents

    @property
    def features(self) -> list[Any]:
        """The columns that a target must have."""
        return self._fitted.source.required

    def estimate(
        self,
        target: Any,
        *,
        by: Any = None,
        weights: Any = None,
        cluster: Any = None,
        strata: Any = None,
        missing: Any = None,
        level: float = 0.95,
    ) -> MeanResult:
        """Estimate the mean outcome of a target.

        Parameters
        ----------
        target : table, or dict of tables
            pandas, Polars, Arrow or Dask. A Dask table is read one partition at a time.
        by : list of columns, optional
            Also estimate within each value of each of these features.
        weights, cluster, strata : column, optional
            The target's survey design.
        missing : list, or dict of lists by column, optional
            The target's own values for "no answer". Those given to `fit` apply too.
        level : float, default 0.95
            The confidence level.
        """
        contents, level = self._fitted, check_fraction("level", level)
        contents = replace(contents, source=_with_missing(contents.source, missing))
        source, support, positions = contents.source, contents.support, self._positions(by)
        design, found = SurveyColumns(weights, cluster, strata), {}
        needed = [
            source.outcome,
            *(field.name for field in source.fields),
            *source.required,
            *astuple(design),
        ]
        for name, table in named_targets(target).items():
            table = without_table_labels(table, source)
            with one_thread():
                sums = sum_table(table, needed, partial(_sum, contents, positions, design, name))
                sums.checked(name, source, support)
                finding = Finding(model_estimates(sums, source, support, contents.model, level))
            found[name] = target_result(name, sums, {"mcboost": finding}, source, support)
        warn_of(note for each in found.values() for note in each.notes)
        return MeanResult(contents.source, found, level, contents.seed, self._notes)

    def _positions(self, by: Any) -> By:
        fields = self._fitted.source.fields if by is not None else ()
        keys = [label_key(field.name) for field in fields]
        entries = [parts_of(entry, [field.name for field in fields]) for entry in as_list(by)]
        for name in (name for entry in entries for name in entry if label_key(name) not in keys):
            raise InputError(
                f'by: the adapter was not fitted on "{name}", so it cannot tell those groups '
                f"apart. Group by one of {listing(self.features, 20)}, or fit with that column."
            )
        places = (dict.fromkeys(keys.index(label_key(name)) for name in entry) for entry in entries)
        return list(dict.fromkeys(map(tuple, places)))

    def predict(self, table: Any) -> FloatArray:
        """Each row's multicalibrated mean outcome."""
        contents = self._fitted
        frame = without_table_labels(as_frame(table, "table"), contents.source)
        columns = read_features(emptied(frame, contents.source.non_answers), contents.source)
        warn_of(note for column in columns for note in column.notes)
        return np.clip(contents.model.predict(columns), *contents.source.bounds)

    def remaining_bias(
        self, table: Any, strength: Any = STRENGTHS, *, weights: Any = None
    ) -> pd.DataFrame:
        """As for `MCBoostClassifier`, on a table that holds the outcome."""
        source = self._fitted.source
        table = without_table_labels(as_frame(table, "table"), source)
        read = read_target(table, "table", source, (), SurveyColumns(weights))
        if read.observed is None or np.isnan(read.observed).all():
            raise InputError(f'The table must hold the outcome "{source.outcome}".')
        rows = shuffled_order(read.columns, np.flatnonzero(~np.isnan(read.observed)), 0)
        with one_thread():
            residuals = read.observed - self._fitted.model.predict(read.columns)
            return Tilts.of(read.columns, rows, residuals, read.survey.weights).table(strength)

    def save(self, path: str | PathLike[str]) -> Path:
        """Write a small JSON file that holds no source rows. An old file is replaced whole."""
        return write_file(self._fitted, Path(path))

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read a saved adapter. No code in the file is run, whoever wrote it."""
        adapter = cls()
        adapter._contents = read_file(Path(path))
        source = adapter._contents.source
        adapter._notes = [Note(Topic.FEATURES, f"The features are {listing(source.required, 30)}.")]
        if source.binary:
            adapter._notes.append(event_note(source.outcome, source.words or source.classes))
        return adapter

    def __repr__(self) -> str:
        if self._contents is None:
            return "Adapter(not fitted)"
        source = self._contents.source
        return (
            f'Adapter(outcome "{source.outcome}", from {source.rows:,} source rows; '
            f"features {listing(self.features)})"
        )


def _with_missing(source: Description, missing: Any) -> Description:
    known = pd.DataFrame(columns=[source.outcome, *(field.name for field in source.fields)])
    more = read_missing(known, missing, source.outcome).items()
    joined = {name: (*source.non_answers.get(name, ()), *keys) for name, keys in more}
    return replace(source, non_answers={**source.non_answers, **joined})


def _sum(contents: Contents, by: By, design: SurveyColumns, name: Any, table: Any) -> TargetSums:
    target = read_target(table, name, contents.source, by, design)
    return sum_target(target, contents.source, contents.support, contents.model)
