"""A multicalibrated model that travels without its source rows."""

from dataclasses import astuple, dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np

from ...data.arrays import FloatArray
from ...data.errors import InputError, check_fraction, listing
from ...data.notes import Note, warn_of
from ...data.schema import read_like
from ...data.table import as_frame, as_list
from ...data.text import label_key
from ...learning.folds import as_seed
from ...learning.learners import check_learner
from ...mcboost.boosting import BoostSettings
from ...mcboost.trace import trace_table
from ...runtime.parallel import one_thread
from ...runtime.progress import Listener, listening
from ..outcome.model import model_lines, tally
from ..outcome.sums import TargetSums
from ..result import MeanResult
from ..source import read_source
from ..source_fits import SourceFits
from ..target import SurveyColumns, named_targets, read_target
from ..target_result import TargetResult, check_sums, target_result
from .file import read_file, write_file
from .partitions import is_partitioned, sum_partitions
from .plain_data import Contents


class Adapter:
    """Fit once on a labelled source; then any target gets its own mean and interval.

    Parameters
    ----------
    auditor : {"auto", "ridge", "tree", "groups"} or regressor, default "auto"
        MCBoost's auditor.
    outcome_learner : scikit-learn estimator, optional
        The model to start from. An adapter that holds one, as start or as auditor, estimates but
        cannot be saved.
    random_state : int, default 0
        Seeds the held-out rows and the learners.
    **boosting
        `update`, `buckets`, `alpha`, `eta` and `max_iter`, as for `MCBoostClassifier`.

    Attributes
    ----------
    trace_ : DataFrame
        MCBoost's rounds. They describe small groups of the source, so they are not saved.
    """

    def __init__(
        self,
        *,
        auditor: Any = "auto",
        outcome_learner: Any = None,
        random_state: int = 0,
        **boosting: Any,
    ) -> None:
        check_learner(outcome_learner, "outcome_learner")
        self._settings = BoostSettings(auditor, **boosting)
        self._learner = outcome_learner
        self._seed = as_seed(random_state)
        self._contents: Contents | None = None
        self._notes: tuple[Note, ...] = ()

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
        progress: bool | Listener | None = None,
    ) -> Self:
        """Fit on the source. The arguments are those of `estimate_mean`, for the source alone.

        `by` names groups that targets will ask about; they join the features, and are audited.
        """
        read = read_source(
            source,
            outcome=outcome,
            features=features,
            by=by,
            positive=positive,
            weights=weights,
            cluster=cluster,
            strata=strata,
            folds=None,
            seed=self._seed,
            publishable=True,
        )
        fits = SourceFits(read, self._learner, self._seed, None)
        with listening(progress) as listener, one_thread():
            model, records = fits.boosted(self._settings, listener)
            self._contents = Contents(read.description, fits.support, model, self._seed)
        self.trace_ = trace_table(records)
        self._notes = read.notes
        warn_of(read.notes)
        return self

    @property
    def _fitted(self) -> Contents:
        if self._contents is None:
            raise InputError("This adapter is not fitted. Call fit, or Adapter.load, first.")
        return self._contents

    @property
    def features(self) -> list[Any]:
        """The columns that a target must have."""
        return [field.name for field in self._fitted.source.fields]

    def estimate(
        self,
        target: Any,
        *,
        by: Any = None,
        weights: Any = None,
        cluster: Any = None,
        strata: Any = None,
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
        level : float, default 0.95
            The confidence level.
        """
        contents, level = self._fitted, check_fraction("level", level)
        question = _Question(contents, self._positions(by), SurveyColumns(weights, cluster, strata))
        with one_thread():
            found = {
                name: question.answer(name, table, level)
                for name, table in named_targets(target).items()
            }
        notes = [note for each in found.values() for note in each.notes]
        warn_of(notes)
        return MeanResult(contents.source, found, level, contents.seed, [*self._notes, *notes])

    def _positions(self, by: Any) -> tuple[int, ...]:
        keys = [label_key(name) for name in self.features] if by is not None else []
        for name in as_list(by):
            if label_key(name) not in keys:
                raise InputError(
                    f'by: the adapter was not fitted on "{name}", so it cannot tell those groups '
                    f"apart. Group by one of {listing(self.features, 20)}, or fit with that column."
                )
        return tuple(dict.fromkeys(keys.index(label_key(name)) for name in as_list(by)))

    def predict(self, table: Any) -> FloatArray:
        """Each row's multicalibrated mean outcome."""
        contents = self._fitted
        columns = read_like(as_frame(table, "table"), contents.source.fields)
        warn_of(note for column in columns for note in column.notes)
        return np.clip(contents.model.predict(columns), *contents.source.bounds)

    def save(self, path: str | PathLike[str]) -> Path:
        """Write a small JSON file that holds no source rows. An old file is replaced whole."""
        return write_file(self._fitted, Path(path))

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read a saved adapter. No code in the file is run, whoever wrote it."""
        adapter = cls()
        adapter._contents = read_file(Path(path))
        return adapter

    def __repr__(self) -> str:
        if self._contents is None:
            return "Adapter(not fitted)"
        source = self._contents.source
        return (
            f'Adapter(outcome "{source.outcome}", from {source.rows:,} source rows; '
            f"features {listing(self.features)})"
        )


@dataclass(frozen=True, eq=False)
class _Question:
    """What is asked of every target; small enough to send to a Dask worker."""

    contents: Contents
    by: tuple[int, ...]
    design: SurveyColumns

    def tally(self, name: Any, table: Any) -> TargetSums:
        source, support, model = self.contents.source, self.contents.support, self.contents.model
        return tally(read_target(table, name, source, self.by, self.design), source, support, model)

    def answer(self, name: Any, table: Any, level: float) -> TargetResult:
        source, support, model = self.contents.source, self.contents.support, self.contents.model
        if is_partitioned(table):
            needed = [
                source.outcome,
                *(field.name for field in source.fields),
                *astuple(self.design),
            ]
            counted = sum_partitions(table, needed, partial(self.tally, name))
        else:
            counted = self.tally(name, table)
        check_sums(name, counted, source, support)
        lines = {"mcboost": model_lines(counted, source, support, model, level)}
        return target_result(name, counted, lines, source, support)
