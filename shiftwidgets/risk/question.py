"""What a study asks of its rows: the outcome, the models, the losses and the groups."""

from collections.abc import Hashable, Sequence
from numbers import Real
from typing import Any

import numpy as np

from ..data.arrays import BoolArray
from ..data.columns import Column, read_numbers
from ..data.errors import InputError, first_few, listing
from ..data.features import choose_features, refuse_reserved
from ..data.groups import read_groups
from ..data.missing import NonAnswers
from ..data.notes import Note, Topic
from ..data.outcome import Outcome, read_outcome, refuse_only_events
from ..data.table import as_list, find_column
from ..learning.pretrained import Pretrained, input_columns, is_frozen
from . import models
from .metrics.catalogue import THRESHOLDED, Judge, check_losses, default_loss, stored_metrics
from .sample import PooledSample

_CHANCE = 1e-3


class Question:
    """The checked arguments. `labelled` marks the rows that have the outcome and every loss.

    `initial` holds the prediction of a frozen `outcome_learner`, and `suspects` the populations
    that hold only events.
    """

    def __init__(
        self,
        sample: PooledSample,
        non_answers: NonAnswers,
        outcome_learner: Any,
        *,
        outcome: Any = None,
        features: Any = None,
        model: Any = None,
        loss: Any = None,
        loss_column: Any = None,
        positive: Any = None,
        by: Any = None,
        threshold: float = 0.5,
        seed: int,
    ) -> None:
        self.sample, self._non_answers = sample, non_answers
        self.notes: list[Note] = []
        self.suspects: list[str] = []
        frame, self.roles = sample.frame, dict(sample.roles)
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
            self.roles[name] = "loss_column"
        self.outcome: Outcome | None = None
        if outcome is not None:
            self.outcome = self._read_outcome(outcome, positive, list(named.values()), losses)
            self.roles[self.outcome.name] = "outcome"
        self.groups = [g for g in read_groups(frame, by) if g.mask[sample.in_target].any()]
        self.by = list(dict.fromkeys(group.column for group in self.groups))
        refuse_reserved(self.by, self.roles, "by")
        self.stored = [
            name for each in named.values() for name in models.stored_columns(frame, each)
        ]
        refuse_reserved(self.stored, self.roles, "model")
        self.roles = dict.fromkeys(self.stored, "model") | self.roles
        self.features = self._pick_features(features, list(named.values()))
        self.predictions = self._predict(named, seed)
        self.initial: list[Column] = []
        if is_frozen(outcome_learner) and self.outcome is not None:
            frozen = Pretrained.of(outcome_learner, frame, self.features, self.outcome)
            self.initial = [frozen.column(frame)]
        self.labelled = self._labelled_rows()
        if self.outcome is not None and self.outcome.name not in non_answers:
            self.suspects = self._only_events(self.outcome)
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
        read = read_outcome(series, positive, classes, as_classes, self._non_answers.get(name))
        self.notes += read.notes
        return read

    @property
    def candidates(self) -> list[Hashable]:
        """The columns that have no other role."""
        return [name for name in self.sample.frame if name not in self.roles]

    def _pick_features(self, features: Any, given: Sequence[Any]) -> list[Hashable]:
        sample = self.sample
        inputs = [
            name for each in given for name in input_columns(sample.frame, each, "model") or ()
        ]
        named = (inputs or None) if features is None else features
        names, _, notes = choose_features(
            sample.frame, named, self.roles, self.outcome, sample.column, self._unobserved
        )
        self.notes += notes
        return names

    def _unobserved(self, names: list[Hashable]) -> dict[Hashable, str]:
        """The columns that the target or a labelled source lacks; if all are, the target's."""
        sample, answer = self.sample, self.stored_loss or self.outcome
        seen = {name: sample.observes(sample.column(name).values) for name in names}
        needed = sample.observes(answer.values) if answer else np.zeros(len(sample.names), bool)
        needed[sample.target] = True
        everywhere = [name for name in names if seen[name][needed].all()]
        kept = everywhere or [name for name in names if seen[name][sample.target]]
        return {name: "empty in some population" for name in names if name not in kept}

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
            refuse_reserved(
                prediction.inputs, self.roles, f'the inputs of model "{prediction.name}"'
            )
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

    def _only_events(self, outcome: Outcome) -> list[str]:
        """The populations that hold only events, and too many for chance.

        With empty cells beside them they are refused at once. Without, they may be a study's cases.
        """
        sample = self.sample
        events, known = (
            sample.counts(rows) for rows in (outcome.values == 1, ~np.isnan(outcome.values))
        )
        only = (events == known) & (events > 0) & (outcome.kind == "binary")
        rate = (events[~only].sum() + 1) / (known[~only].sum() + 2)
        suspects = np.flatnonzero(only & (rate**events * len(events) < _CHANCE))
        for code in suspects:
            if sample.counts()[code] > 1.2 * known[code]:
                refuse_only_events(outcome.name, f' in "{sample.names[code]}"', has_empty=True)
        return [sample.names[code] for code in suspects]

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
                f"Rows with no outcome or no loss ({first_few(lacking, 8)}) count only toward the "
                "earlier blocks; their outcomes are taken to be missing at random given those."
            )
            self.notes.append(Note(Topic.MISSING, text))
        return labelled


def _check_threshold(threshold: Any, losses: Sequence[Any]) -> float:
    if not isinstance(threshold, Real) or not np.isfinite(float(threshold)):
        raise InputError(f"threshold must be a number; got {threshold!r}.")
    if threshold != 0.5 and not any(loss in THRESHOLDED for loss in losses):
        raise InputError(f"threshold applies only to the losses {listing(THRESHOLDED)}.")
    return float(threshold)
