"""A multicalibrated model that travels without its source rows."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from inspect import signature
from itertools import product
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from ...data.errors import InputError, check_fraction, listing
from ...data.groups import parts_of
from ...data.missing import emptied, read_missing
from ...data.notes import Note, Topic, warn_of
from ...data.outcome import event_note
from ...data.survey import SurveyColumns, count_or_column, left_out_notes
from ...data.table import as_frame, as_list
from ...data.text import label_key
from ...learning.folds import as_seed, shuffled_order
from ...learning.learners import check_learner
from ...learning.support import fit_support
from ...mcboost.boosting import BoostSettings
from ...mcboost.tilts import STRENGTHS, Tilts
from ...mcboost.trace import trace_table
from ...runtime.parallel import one_thread
from ...runtime.progress import Listener, listening
from ..answers import Answer
from ..options import with_mcboost
from ..result import MeanResult
from ..source import Source, by_model
from ..source_fits import SourceFits
from ..source_table import read_source
from ..target import (
    By,
    named_targets,
    read_features,
    read_observed,
    read_target,
    without_table_labels,
)
from .disclosure import fit_together
from .file import read_file, write_file
from .plain_data import Contents, Part
from .request import Request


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
        fpc: Any = None,
        replicates: Any = None,
        positive: Any = None,
        missing: Any = None,
        sites: Any = None,
        spread: float | str = "auto",
        progress: bool | Listener | None = None,
    ) -> Self:
        """Fit on the source. The arguments are those of `estimate_mean`, for the source alone.

        `by` names groups that targets will ask about; they join the features, and are audited.
        Each outcome, and each class of one, gets a model of its own.
        """
        merged = with_mcboost(
            self.mcboost, self.get_params() | {"by": by, "folds": None, "missing": missing}
        )
        check_learner(merged["outcome_learner"], "outcome_learner")
        seed, settings = as_seed(merged["random_state"]), BoostSettings.among(merged)
        if outcome is None:
            raise InputError("outcome: an adapter needs at least one.")
        with listening(progress) as listener, one_thread():
            read = read_source(
                as_frame(source, "source"),
                SurveyColumns(weights, cluster, strata, None, fpc, replicates),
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
            )
            parts, traces, self._notes = [], [], read.notes
            for source in _published(read.sources):
                fits = SourceFits(source, merged["outcome_learner"], seed, None)
                boosted, sample = fits.boosted(settings, listener), source.sample
                support = fit_support(sample.columns, sample.order, sample.weights)
                parts.append(Part(source.description, support, boosted.model))
                traces.append(trace_table(boosted.records))
                unlike = {"too unlike the others to publish": len(sample.y) - len(sample.order)}
                notes = left_out_notes({k: n for k, n in unlike.items() if n}, " of the source")
                self._notes = list(dict.fromkeys([*self._notes, *notes, *boosted.notes]))
        self._contents = Contents(parts, "outcome" in read.keys, seed)
        self.trace_ = by_model(self._contents.keys, [part.source for part in parts], traces)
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
        return self._fitted.parts[0].source.required

    def estimate(
        self,
        target: Any,
        *,
        by: Any = None,
        weights: Any = None,
        cluster: Any = None,
        strata: Any = None,
        fpc: Any = None,
        replicates: Any = None,
        statistic: Any = None,
        missing: Any = None,
        level: float = 0.95,
    ) -> MeanResult:
        """Estimate the mean of each outcome in a target.

        Parameters
        ----------
        target : table or Counts, or a dict of them
            pandas, Polars, Arrow or Dask. A Dask table is read one partition at a time.
        by : list of columns, optional
            Also estimate within each value of each of these features.
        weights, cluster, strata, fpc, replicates : optional
            The target's survey design, as in `estimate_mean`.
        statistic : {"mean", "total"} or both, default "mean"
        missing : list, or dict of lists by column, optional
            The target's own values for "no answer". Those given to `fit` apply too.
        level : float, default 0.95
            The confidence level.
        """
        contents, level = self._fitted, check_fraction("level", level)
        design = SurveyColumns(weights, cluster, strata, None, fpc, replicates)
        asked = Request(
            _with_missing(contents.parts, missing), self._positions(by), design, statistic, level
        )
        found = {name: asked.of(name, table) for name, table in named_targets(target).items()}
        answers = [
            Answer(part.source, str(each), {name: x[at] for name, (_, x) in found.items()})
            for at, (part, each) in enumerate(product(contents.parts, asked.statistics))
        ]
        keys = (*contents.keys, *([] if statistic is None else ["statistic"]))
        weighings = {name: weighing for name, (weighing, _) in found.items()}
        result = MeanResult(
            weighings, answers[0].source, self._notes, (), None, answers, keys, level, contents.seed
        )
        warn_of(note for note in result.notes if note.target is not None)
        return result

    def _positions(self, by: Any) -> By:
        fields = self._fitted.parts[0].source.fields if by is not None else ()
        keys = [label_key(field.name) for field in fields]
        entries = [parts_of(entry, [field.name for field in fields]) for entry in as_list(by)]
        for name in (name for entry in entries for name in entry if label_key(name) not in keys):
            raise InputError(
                f'by: the adapter was not fitted on "{name}", so it cannot tell those groups '
                f"apart. Group by one of {listing(self.features, 20)}, or fit with that column."
            )
        places = (dict.fromkeys(keys.index(label_key(name)) for name in entry) for entry in entries)
        return list(dict.fromkeys(map(tuple, places)))

    def predict(self, table: Any) -> Any:
        """Each row's multicalibrated mean outcome.

        With a list of outcomes, or several classes, it is a DataFrame with a column for each.
        """
        contents = self._fitted
        first, found = contents.parts[0].source, {}
        frame = emptied(without_table_labels(as_frame(table, "table"), first), first.non_answers)
        read = cache(lambda fields: read_features(frame, replace(first, fields=fields)))
        for part in contents.parts:
            labels = tuple(part.source.labels(contents.keys))
            found[labels] = np.clip(
                part.model.predict(read(part.source.fields)), *part.source.bounds
            )
        warn_of(*column.notes for column in read(first.fields))
        if not contents.keys:
            return found[()]
        by_outcome: dict[Any, list[Any]] = {}
        for labels, part in zip(found, contents.parts, strict=True):
            if part.source.level is not None:
                by_outcome.setdefault(part.source.outcome, []).append(labels)
        for classes in by_outcome.values():
            total = sum(found[labels] for labels in classes)
            found |= {labels: found[labels] / total for labels in classes}
        names = [tuple("" if x is None else x for x in key) if key[1:] else key[0] for key in found]
        columns = dict(zip(names, found.values(), strict=True))
        return pd.DataFrame(columns, table.index if isinstance(table, pd.DataFrame) else None)

    def remaining_bias(
        self, table: Any, strength: Any = STRENGTHS, *, weights: Any = None
    ) -> pd.DataFrame:
        """As for `MCBoostClassifier`, on a table that holds the outcome."""

        def of(part: Part) -> pd.DataFrame:
            frame = without_table_labels(as_frame(table, "table"), part.source)
            read = read_target(frame, "table", part.source, (), SurveyColumns(weights))
            observed = read_observed(read, "table", part.source)
            if observed is None or np.isnan(observed).all():
                raise InputError(f'The table must hold the outcome "{part.source.outcome}".')
            rows = shuffled_order(read.columns, np.flatnonzero(~np.isnan(observed)), 0)
            residuals = observed - part.model.predict(read.columns)
            return Tilts.of(read.columns, rows, residuals, read.survey.weights).table(strength)

        parts = self._fitted.parts
        with one_thread():
            return by_model(self._fitted.keys, [p.source for p in parts], list(map(of, parts)))

    def save(self, path: str | PathLike[str]) -> Path:
        """Write a small JSON file that holds no source rows. An old file is replaced whole."""
        return write_file(self._fitted, Path(path))

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read a saved adapter. No code in the file is run, whoever wrote it."""
        adapter = cls()
        adapter._contents = read_file(Path(path))
        adapter._notes = [
            Note(Topic.FEATURES, f"The features are {listing(adapter.features, 30)}.")
        ]
        for source in (part.source for part in adapter._contents.parts):
            if source.binary and source.level is None:
                labels = source.words or source.classes
                adapter._notes.append(event_note(source.outcome, labels, source.events))
        return adapter

    def __repr__(self) -> str:
        if self._contents is None:
            return "Adapter(not fitted)"
        sources = [part.source for part in self._contents.parts]
        return (
            f"Adapter(outcome {listing(dict.fromkeys(each.outcome for each in sources))}, from "
            f"{max(each.rows for each in sources):,} source rows; "
            f"features {listing(self.features)})"
        )


def _published(sources: Sequence[Source]) -> list[Source]:
    samples = fit_together([x.sample for x in sources], [x.rows.survey.rows for x in sources])
    return [replace(x, published=sample) for x, sample in zip(sources, samples, strict=True)]


def _with_missing(parts: Sequence[Part], missing: Any) -> list[Part]:
    source, outcomes = parts[0].source, list(dict.fromkeys(part.source.outcome for part in parts))
    known = pd.DataFrame(columns=[*outcomes, *(field.name for field in source.fields)])
    more = read_missing(known, missing, *outcomes).items()
    joined = {name: (*source.non_answers.get(name, ()), *keys) for name, keys in more}
    non_answers = {**source.non_answers, **joined}
    return [replace(part, source=replace(part.source, non_answers=non_answers)) for part in parts]
