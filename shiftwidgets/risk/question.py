"""What a study asks of its rows: the outcome, the models, the losses and the groups."""

from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ..data.arrays import BoolArray, FloatArray, IntArray
from ..data.columns import Column, read_numbers
from ..data.errors import InputError, first_few, listing
from ..data.features import choose_features, refuse_reserved
from ..data.follow_up import FollowUp, event_label, read_follow_up
from ..data.groups import read_groups
from ..data.missing import NonAnswers
from ..data.notes import Note, Topic
from ..data.outcome import Outcome, read_outcome, refuse_only_events
from ..data.table import as_list, find_column, find_columns
from ..learning.pretrained import Pretrained, input_columns, is_frozen
from . import models
from .chances import read_chances, target_chances
from .cohorts import followed
from .metrics.catalogue import THRESHOLDED, Judge, check_losses, default_loss, stored_metrics
from .metrics.regression import Regression
from .sample import PooledSample

_CHANCE = 1e-3
MAX_THRESHOLDS = 200


class Question:
    """The checked arguments. `labelled` marks the rows that have the outcome and every loss.

    `initial` holds the prediction of a frozen `outcome_learner`, and `suspects` the populations
    that hold only events. `joined` are the columns that every grid must hold. Each of `cohorts`
    lists rows that share a pattern of censoring. `chances` are the target rows' known chances of a
    label. The columns `only_in_target` are no default features, and may still serve the target.
    `tests_level` asks for the outcome's mean to be tested beside the losses.
    """

    tests_level = True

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
        threshold: Any = 0.5,
        time: Any = None,
        horizon: Any = None,
        censored: Any = None,
        label_probability: Any = None,
        seed: int,
    ) -> None:
        self.sample, self._non_answers = sample, non_answers
        self.notes: list[Note] = []
        self.suspects: list[str] = []
        self.only_in_target: list[Hashable] = []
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
        if (time is None) != (horizon is None) or (time is None and censored is not None):
            raise InputError("Pass time=, the column of follow-up times, together with horizon=.")
        if time is not None and loss_column is not None:
            raise InputError(
                "time needs an outcome and a model; a precomputed loss has no horizon."
            )
        if time is not None:
            positive = event_label(frame[find_column(frame, outcome, "outcome")], positive)
        if outcome is not None:
            self.outcome = self._read_outcome(outcome, positive, list(named.values()), losses)
            self.roles[self.outcome.name] = "outcome"
        self.follow_up: FollowUp | None = None
        self.cohorts: list[IntArray] = []
        if time is not None and self.outcome is not None:
            status, times = frame[self.outcome.name], self._take_role(time, "time")
            read = read_follow_up(self.outcome, status, times, horizon, censored)
            self.outcome, self.follow_up, self.cohorts = followed(sample, *read, self.notes)
        self.notes += self.outcome.notes if self.outcome else ()
        self.label_probability: FloatArray | None = None
        if label_probability is not None:
            series = self._take_role(label_probability, "label_probability")
            self.label_probability = read_chances(series, sample)
        self.groups = [g for g in read_groups(frame, by) if g.mask[sample.in_target].any()]
        grouped = [*group.columns for group in self.groups]
        refuse_reserved(grouped, self.roles, "by")
        asked = [*each.columns for each in losses if isinstance(each, Regression)]
        self.regressors = [sample.column(n) for n in find_columns(frame, asked, "regression")]
        refuse_reserved([column.name for column in self.regressors], self.roles, "a regression")
        self.joined = list(dict.fromkeys([*grouped, *(column.name for column in self.regressors)]))
        self.stored = [*models.stored_columns(frame, each) for each in named.values()]
        refuse_reserved(self.stored, self.roles, "model")
        self.roles = dict.fromkeys(self.stored, "model") | self.roles
        self.features = self._pick_features(features, list(named.values()))
        self.predictions = self._predict(named, seed)
        self.initial: list[Column] = []
        if is_frozen(outcome_learner) and self.outcome is not None:
            frozen = Pretrained.of(outcome_learner, frame, self.features, self.outcome)
            self.initial = [frozen.column(frame)]
        self.labelled = self._labelled_rows()
        self._refuse_idle_chances()
        if self.outcome is not None and self.outcome.name not in non_answers and time is None:
            self.suspects = self._only_events(self.outcome)
        self.threshold = _check_threshold(threshold, losses)
        self.chances = target_chances(
            sample, self.label_probability, self.labelled | self.censored, self._calls
        )
        if self.stored_loss is not None:
            stored = self.stored_loss
            self.metrics = stored_metrics(str(stored.name), stored.values, losses)
        elif self.outcome is not None:
            judge = Judge(self.outcome, self.labelled, self.threshold, self.notes, self._regressor)
            losses = losses or [default_loss(self.outcome, self.predictions)]
            self.metrics = judge.metrics(losses, self.predictions)

    @property
    def _calls(self) -> list[BoolArray]:
        """The rows that each binary model flags."""
        if self.outcome is None or self.outcome.kind != "binary":
            return []
        cuts = as_list(self.threshold)
        return [each.values >= cut for each in self.predictions for cut in cuts]

    def _take_role(self, name: Any, role: str) -> pd.Series:
        name = find_column(self.sample.frame, name, role)
        if name in self.roles:
            raise InputError(f'Column "{name}" is both {role} and {self.roles[name]}.')
        self.roles[name] = role
        return self.sample.frame[name]

    def _regressor(self, name: Hashable) -> Column:
        return self.sample.column(find_column(self.sample.frame, name, "regression"))

    @cached_property
    def censored(self) -> BoolArray:
        return self.follow_up.censored if self.follow_up else np.zeros(len(self.sample), dtype=bool)

    @cached_property
    def has_outcome(self) -> BoolArray:
        return ~np.isnan(self.outcome.values) if self.outcome else np.zeros(len(self.sample), bool)

    @property
    def is_recorded(self) -> BoolArray:
        """The rows whose outcome was looked for, although it may be censored."""
        return self.has_outcome | self.censored

    @cached_property
    def has_regressors(self) -> BoolArray:
        known = [~np.isnan(column.values) for column in self.regressors]
        return np.logical_and.reduce([np.ones(len(self.sample), dtype=bool), *known])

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
            loss in ("error", "accuracy", "log_loss")
            or str(loss).startswith(("macro_", "balanced_"))
            for loss in losses
        )
        as_classes |= any(isinstance(each, Mapping) for each in given)
        return read_outcome(series, positive, classes, as_classes, self._non_answers.get(name))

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
            sample.frame, named, self.roles, [self.outcome], sample.column, self._unobserved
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
        complete = (
            n for n in names if not np.isnan(sample.column(n).values[sample.in_target]).any()
        )
        self.only_in_target = [name for name in complete if name not in kept]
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
            rows = models.training_half(sample, outcome, self.is_recorded, columns, seed)
            known = rows[self.has_outcome[rows]]
            for name in unfitted:
                found[name] = models.train(name, named[name], sample, outcome, columns, known, seed)
            sample.set_aside(rows, f"used to train {listing(unfitted, 4)}")
        return [found[name] for name in named]

    def _refuse_idle_chances(self) -> None:
        if self.label_probability is None or not (self.label_probability < 1).any():
            return
        gaps = (np.isnan(self.sample.column(name).values).any() for name in self.features)
        if (self.labelled | self.censored).all() and not any(gaps):
            raise InputError(
                "label_probability is given, and every row was measured. Add the rows that were "
                "not, with those cells empty; or pass one over the chance as weights."
            )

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
        labelled = self.has_regressors.copy()
        for values in (*needed, *(prediction.presence for prediction in self.predictions)):
            labelled &= ~np.isnan(values)
        if not labelled.any():
            raise InputError("No row has both an outcome and a prediction or loss.")
        in_target = labelled & self.sample.in_target
        if in_target.any():
            self.sample.require_units(in_target, " with an outcome")
        counts = zip(
            self.sample.names, self.sample.counts(~labelled & ~self.is_recorded), strict=True
        )
        lacking = [f"{count:,} in {name}" for name, count in counts if count]
        if lacking:
            text = (
                f"Rows with no outcome or no loss ({first_few(lacking, 8)}) count only toward the "
                "earlier blocks; their outcomes are taken to be missing at random given those."
            )
            if self.label_probability is not None:
                text = (
                    f"Rows with no outcome ({first_few(lacking, 8)}) were left so by known chances."
                )
            self.notes.append(Note(Topic.MISSING, text))
        return labelled


def _check_threshold(threshold: Any, losses: Sequence[Any]) -> float | tuple[float, ...]:
    listed = as_list(threshold)
    is_number = all(isinstance(each, Real) and np.isfinite(float(each)) for each in listed)
    if not is_number or not 0 < len(listed) <= MAX_THRESHOLDS:
        raise InputError(
            f"threshold must be a number, or a list of up to {MAX_THRESHOLDS}; got {threshold!r}."
        )
    if listed != [0.5] and not any(loss in THRESHOLDED for loss in losses):
        raise InputError(f"threshold applies only to the losses {listing(THRESHOLDED, 20)}.")
    return (
        float(listed[0])
        if isinstance(threshold, Real)
        else tuple(dict.fromkeys(map(float, listed)))
    )
