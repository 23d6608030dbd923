"""What a study asks of its rows: the outcome, the models, the losses and the groups."""

from collections.abc import Hashable, Sequence
from numbers import Real
from typing import Any

import numpy as np

from ..data.arrays import BoolArray
from ..data.columns import Column, read_numbers
from ..data.errors import InputError, listing
from ..data.groups import read_groups
from ..data.notes import Note, Topic
from ..data.outcome import Outcome, read_outcome
from ..data.suggest import is_identifier
from ..data.table import as_list, find_column, find_columns
from . import models
from .metrics.catalogue import THRESHOLDED, Judge, check_losses, default_loss, stored_metrics
from .sample import PooledSample

MAX_FEATURES = 2_000


class Question:
    """The checked arguments. `labelled` marks the rows that have the outcome and every loss."""

    def __init__(
        self,
        sample: PooledSample,
        *,
        outcome: Any,
        features: Any,
        model: Any,
        loss: Any,
        loss_column: Any,
        positive: Any,
        by: Any,
        threshold: float,
        seed: int,
    ) -> None:
        self.sample = sample
        self.notes: list[Note] = []
        frame = sample.frame
        losses = as_list(loss)
        check_losses(losses)
        named = models.name_models(model, wants_interval="miscoverage" in losses)
        if loss_column is not None and named:
            raise InputError(
                "loss_column stands in place of model and loss; pass one or the other."
            )
        if outcome is None and (loss_column is None or positive is not None):
            raise InputError("Pass outcome=, the column that holds the outcome.")
        self.stored_loss: Column | None = None
        if loss_column is not None:
            name = find_column(frame, loss_column, "loss_column")
            self.stored_loss = Column(name, read_numbers(frame[name], "loss_column"))
        self.outcome: Outcome | None = None
        if outcome is not None:
            self.outcome = self._read_outcome(outcome, positive, list(named.values()), losses)
        self.groups = [g for g in read_groups(frame, by) if g.mask[sample.in_target].any()]
        self.by = list(dict.fromkeys(group.column for group in self.groups))
        self.refuse_reserved(self.by, "by")
        self.stored = [
            name for each in named.values() for name in models.stored_columns(frame, each)
        ]
        self.refuse_reserved(self.stored, "model")
        self.features = self._pick_features(features, list(named.values()))
        self.predictions = self._predict(named, seed)
        self.labelled = self._labelled_rows()
        self.threshold = _check_threshold(threshold, losses)
        if self.stored_loss is not None:
            stored = self.stored_loss
            self.metrics = stored_metrics(str(stored.name), stored.values, losses)
        elif self.outcome is not None:
            judge = Judge(self.outcome, self.labelled, self.threshold, self.notes)
            losses = losses or [default_loss(self.outcome, self.predictions)]
            self.metrics = judge.metrics(losses, self.predictions)

    def _read_outcome(
        self, outcome: Any, positive: Any, given: Sequence[Any], losses: Sequence[Any]
    ) -> Outcome:
        name = find_column(self.sample.frame, outcome, "outcome")
        if name in self.sample.roles:
            raise InputError(f'Column "{name}" is both the outcome and {self.sample.roles[name]}.')
        classes = next((each.classes_ for each in given if hasattr(each, "classes_")), None)
        series = self.sample.frame[name]
        if self.stored_loss is not None and positive is None and series.nunique() == 2:
            # A precomputed loss only conditions on the outcome, so either label may be the event.
            classes = sorted(series.dropna().unique(), key=str)
        as_classes = classes is not None or any(
            loss in ("error", "accuracy", "log_loss") for loss in losses
        )
        read = read_outcome(series, positive, classes, as_classes)
        self.notes += read.notes
        if positive is None and classes is not None and read.kind == "binary" and given:
            self.notes += [] if read.classes[-1] == "1" else [_event_note(read)]
        return read

    def refuse_reserved(self, columns: Sequence[Hashable], role: str) -> None:
        """Refuse columns that would give the answer, or the population, away."""
        for name in columns:
            reserved = self._role_of(name)
            if reserved in ("population", "weights", "outcome", "loss_column", "folds"):
                raise InputError(
                    f'Column "{name}" is the {reserved} column, and cannot be in {role} too. '
                    f"Remove it from {role}."
                )

    def _role_of(self, name: Hashable) -> str | None:
        if self.outcome is not None and name == self.outcome.name:
            return "outcome"
        if self.stored_loss is not None and name == self.stored_loss.name:
            return "loss_column"
        return self.sample.roles.get(name)

    @property
    def candidates(self) -> list[Hashable]:
        """The columns that have no other role."""
        columns = self.sample.frame.columns
        return [name for name in columns if not self._role_of(name) and name not in self.stored]

    def _pick_features(self, features: Any, given: Sequence[Any]) -> list[Hashable]:
        frame = self.sample.frame
        inputs = [name for each in given for name in getattr(each, "feature_names_in_", ())]
        if features is None and not inputs:
            names = self._default_features()
        else:
            names = find_columns(frame, inputs if features is None else features, "features")
        _check_width(len(names))
        self.refuse_reserved(names, "features")
        return names

    def _default_features(self) -> list[Hashable]:
        sample = self.sample
        _check_width(len(self.candidates))
        names = [name for name in self.candidates if not is_identifier(sample.frame[name])]
        seen = {name: sample.observes(sample.column(name).values) for name in names}
        answer = self.stored_loss or self.outcome
        needed = sample.observes(answer.values) if answer else np.zeros(len(sample.names), bool)
        needed[sample.target] = True
        everywhere = [name for name in names if seen[name][needed].all()]
        names = everywhere or [name for name in names if seen[name][sample.target]]
        unused = [name for name in self.candidates if name not in names]
        text = f"No features were named, so these are used: {listing(names, 30) or 'none'}."
        if unused:
            text += f" Left out, as identifiers or as empty in some population: {listing(unused)}."
        self.notes.append(Note(Topic.FEATURES, text))
        return names

    def _predict(self, named: dict[str, Any], seed: int) -> list[models.Prediction]:
        sample, outcome = self.sample, self.outcome
        if outcome is None:
            return []
        unfitted = [name for name, model in named.items() if models.needs_training(model)]
        found = {
            name: models.predict(name, model, sample, outcome, self.features)
            for name, model in named.items()
            if name not in unfitted
        }
        for prediction in found.values():
            self.refuse_reserved(prediction.inputs, f'the inputs of model "{prediction.name}"')
        if found:
            text = (
                f"The estimate holds only if {listing(found, 4)} "
                f"{'was' if len(found) == 1 else 'were'} not trained on any row of this table."
            )
            self.notes.append(Note(Topic.TRAINING, text))
        if unfitted:
            columns = [sample.column(name) for name in self.features]
            rows = models.training_half(sample, outcome, columns, seed)
            for name in unfitted:
                found[name] = models.train(name, named[name], sample, outcome, columns, rows, seed)
            sample.set_aside(rows, f"used to train {listing(unfitted, 4)}")
        return [found[name] for name in named]

    def _labelled_rows(self) -> BoolArray:
        needed = [part.values for part in (self.outcome, self.stored_loss) if part is not None]
        labelled = np.ones(len(self.sample), dtype=bool)
        for values in (*needed, *(prediction.presence for prediction in self.predictions)):
            labelled &= ~np.isnan(values)
        if not labelled.any():
            raise InputError("No row has both an outcome and a prediction or loss.")
        in_target = labelled & self.sample.in_target
        if in_target.any():
            self.sample.require_units(in_target, " with an outcome")
        counts = zip(self.sample.names, self.sample.counts(~labelled), strict=True)
        lacking = [f"{count:,} in {name}" for name, count in counts if count]
        if lacking:
            text = (
                f"Rows with no outcome or no loss ({', '.join(lacking[:8])}"
                f"{' and more' if lacking[8:] else ''}) count only toward the earlier blocks; "
                "their outcomes are taken to be missing at random given those."
            )
            self.notes.append(Note(Topic.MISSING, text))
        return labelled


def _event_note(outcome: Outcome) -> Note:
    return Note(
        Topic.EVENT, f'The event is "{outcome.classes[-1]}", the second class of the model.'
    )


def _check_width(count: int) -> None:
    if count > MAX_FEATURES:
        raise InputError(f"There are {count:,} features, and the limit is {MAX_FEATURES:,}.")


def _check_threshold(threshold: Any, losses: Sequence[Any]) -> float:
    if not isinstance(threshold, Real) or not np.isfinite(float(threshold)):
        raise InputError(f"threshold must be a number; got {threshold!r}.")
    if threshold != 0.5 and not any(loss in THRESHOLDED for loss in losses):
        raise InputError(f"threshold applies only to the losses {listing(THRESHOLDED)}.")
    return float(threshold)
