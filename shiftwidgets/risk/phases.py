"""Rows that were censored or not measured in full, and the rows that stand in for them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..crossfit.censoring import RiskSets, fit_censoring
from ..crossfit.stand_ins import Reweighting, StandIns, odds_against, raking_terms
from ..data.arrays import BoolArray, FloatArray, IntArray
from ..data.columns import Column
from ..data.errors import InputError, first_few, listing
from ..data.leaks import reveals
from ..data.notes import Note, Topic
from ..data.outcome import Outcome
from ..data.survey import kish_scaled
from ..learning.folds import shuffled_order
from ..learning.glm.basis import fit_basis
from .grid import Block, Grid

_FEW_STAND_INS = 10
_MOSTLY_KNOWN = 0.8
_MOST_CANDIDATES = 60
_HEAVY = 20.0
_PROGNOSTIC = 1.5


@dataclass(frozen=True, eq=False)
class Handover:
    """Among `rows`, those `measured` take over from the others."""

    rows: IntArray
    measured: BoolArray
    sees_outcome: bool


def unmeasured(grid: Grid, block: Block) -> BoolArray:
    """The rows with nothing in a block of features or predictions."""
    sample = grid.question.sample
    if block.holds_outcome or block.loss is not None:
        return np.zeros(len(sample), dtype=bool)
    values = [sample.column(name).values for name in grid.features_of(block)]
    values += [each.presence for each in block.predictions]
    return np.isnan(np.array(values)).all(axis=0)


class Phases:
    """For one grid, whose `blocks` are estimated by `members`. `kept` marks the rows that stay."""

    def __init__(self, grid: Grid, blocks: Sequence[Block], members: Sequence[BoolArray]) -> None:
        self._grid, self._question = grid, grid.question
        question, sample = self._question, grid.question.sample
        self._is_shared = any((rows & ~sample.in_target).any() for rows in members)
        self._is_used = np.logical_or.reduce([sample.in_target, *members])
        self._has_loss = members[-1]
        self.kept: BoolArray = ~(question.censored & self._has_loss)
        self.notes: list[Note] = []
        lacks = self._lacking(blocks, members) & self.kept
        has_outcome = question.has_outcome & self.kept
        no_loss = ~question.labelled & self._has_loss & self.kept
        self._by_outcome = self._within_classes(has_outcome, has_outcome & (lacks | no_loss))
        is_whole = not (lacks | (has_outcome & no_loss))[sample.in_target].any()
        # Where only the last block is missing, its weights take the chances, and no row is dropped.
        is_last = len(blocks) > 1 and not any(block.holds_outcome for block in blocks[:-1])
        self.chances = question.chances if is_whole and is_last else None
        if question.label_probability is not None:
            lacks |= no_loss & ~np.isnan(question.label_probability)
            lacks &= self.chances is None or ~sample.in_target
        self._others = self._without_outcomes(lacks & ~has_outcome, has_outcome)

    def _lacking(self, blocks: Sequence[Block], members: Sequence[BoolArray]) -> BoolArray:
        """The rows with nothing in a middle block that they are needed for, or no regressor."""
        lacks = self._is_used & ~self._question.has_regressors
        for at, block in enumerate(blocks):
            if at:
                lacks |= unmeasured(self._grid, block) & np.logical_or.reduce(members[at:])
        return lacks

    def _within_classes(self, has_outcome: BoolArray, absent: BoolArray) -> list[Handover]:
        """Whether a row was measured may depend on its outcome, so each class is taken apart."""
        question, found, alone = self._question, [], []
        if not absent.any() or question.outcome is None:
            return []
        classes = np.zeros(len(absent), dtype=np.intp)
        if question.outcome.kind != "continuous":
            classes = np.nan_to_num(question.outcome.values).astype(np.intp)
        if question.follow_up is not None:
            classes = classes + question.follow_up.ever
        strata = question.sample.population * np.intp(classes.max() + 1) + classes
        for stratum in np.unique(strata[absent]):
            rows = np.flatnonzero(has_outcome & (strata == stratum))
            if not absent[rows].all():
                found.append(self._hand_over(rows, absent, sees_outcome=True))
            elif question.sample.in_target[rows[0]]:
                alone.append(len(rows))
        if alone:
            text = (
                f"{sum(alone):,} target rows were not measured in full, and no row with the same "
                "outcome was. The estimate does not hold for such rows."
            )
            self.notes.append(Note(Topic.MISSING, text, serious=True))
        return found

    def _without_outcomes(self, absent: BoolArray, has_outcome: BoolArray) -> list[Handover]:
        population, found = self._question.sample.population, []
        for code in np.unique(population[absent]):
            own = self.kept & (population == code)
            alike = own & ~has_outcome
            rows = np.flatnonzero(
                alike if np.count_nonzero(alike & ~absent) >= _FEW_STAND_INS else own
            )
            if not absent[rows].all():
                found.append(self._hand_over(rows, absent, sees_outcome=False))
        return found

    def _hand_over(self, rows: IntArray, absent: BoolArray, sees_outcome: bool) -> Handover:
        self.kept[rows] &= ~absent[rows]
        return Handover(rows, ~absent[rows], sees_outcome)

    @cached_property
    def _columns(self) -> list[Column]:
        question, grid = self._question, self._grid
        listed = (*grid.features_of(block) for block in grid.blocks)
        names = dict.fromkeys([*question.features, *question.joined, *listed])
        predicted = [*each.columns for each in question.predictions]
        return [*predicted, *map(question.sample.column, names)]

    @cached_property
    def _guide(self) -> FloatArray:
        """What a row's loss is likeliest to follow."""
        question = self._question
        columns = [
            *(*each.columns for each in question.predictions),
            *question.regressors,
        ]
        last = question.stored_loss or (question.outcome.column if question.outcome else None)
        assert last is not None
        gappy = [column for column in columns if np.isnan(column.values).any()]
        return (*gappy, *columns[: len(question.predictions)], last)[0].unbounded

    def reweighting(self) -> Reweighting | None:
        """Fit the chances of staying and of being measured; this adds to `notes`."""
        sample = self._question.sample
        if self.kept.all():
            return None
        found = Reweighting(sample.sampling.weights)
        found = found.then([self._uncensored(rows, found.weights) for rows in self._cohorts()])
        for handovers in (self._by_outcome, self._others):
            found = found.then([self._measured(each, found.weights) for each in handovers])
        absent = sample.counts(~self.kept & ~self._question.censored)
        if absent.any():
            counts = [f"{n:,} in {name}" for name, n in zip(sample.names, absent, strict=True) if n]
            text = (
                f"Some rows were not measured in full ({first_few(counts, 8)}). "
                "Measured rows of the "
                "same population stand in for them, given the features and any outcome."
            )
            self.notes.append(Note(Topic.MISSING, text))
        return found.counted_as_rows([sample.in_target, self._is_used & ~sample.in_target])

    def _cohorts(self) -> list[IntArray]:
        cohorts = (rows[self._has_loss[rows]] for rows in self._question.cohorts)
        return [rows for rows in cohorts if self._question.censored[rows].any()]

    def _uncensored(self, rows: IntArray, weights: FloatArray) -> StandIns:
        question = self._question
        assert question.follow_up is not None
        assert question.outcome is not None
        # A value that was measured on the cases would tell the model the future.
        columns = [
            column
            for column in self._columns
            if np.mean(~np.isnan(column.values[rows]))
            >= (1 if column.is_prediction else _MOSTLY_KNOWN)
        ]
        censored = question.censored[rows]
        sets = RiskSets.of(question.follow_up.time[rows], censored, kish_scaled(weights[rows]))
        events = RiskSets.of(
            question.follow_up.time[rows], question.outcome.values[rows] == 1, sets.weights
        )
        judged = [
            at for at, c in enumerate(columns) if c.is_prediction or c.name in question.joined
        ]
        model = fit_censoring(sets, _candidates(columns, rows, sets, events, judged))
        inverse = model.inverse_chances
        if question.sample.in_target[rows[0]] and inverse[~censored].max(initial=1) > _HEAVY:
            text = (
                "Few such rows were followed to the horizon: one stands for "
                f"{inverse[~censored].max():.0f}, "
                "so the interval may be too narrow. Use an earlier horizon."
            )
            self.notes.append(Note(Topic.OVERLAP, text, serious=True))
        # With nothing shared, the estimate stays the one that other programs give.
        terms = raking_terms(columns if self._is_shared else [], rows, self._guide[rows])
        return StandIns.of(rows, weights[rows], ~censored, inverse - 1, terms, model.spread)

    def _measured(self, handover: Handover, weights: FloatArray) -> StandIns:
        question, rows, measured = self._question, handover.rows, handover.measured
        columns = self._first_phase(handover)
        if handover.sees_outcome and question.outcome and question.outcome.kind == "continuous":
            columns = [question.outcome.column, *columns]
        order = np.searchsorted(
            rows, shuffled_order([Column("", 1.0 * self.kept), *columns], rows, 0)
        )
        rows, measured = rows[order], measured[order]
        given = None if question.label_probability is None else question.label_probability[rows]
        if given is None or np.isnan(given[measured]).any():
            odds = odds_against(columns, rows, measured, weights[rows])
        elif never := np.count_nonzero(given == 0):
            raise InputError(
                f"label_probability is 0 in {never:,} rows, and no row can stand in for "
                "those. Drop "
                "them, to ask about the rest."
            )
        else:
            odds = np.nan_to_num(1 / given - 1)
        terms = raking_terms(columns, rows, self._guide[rows])
        return StandIns.of(rows, weights[rows], measured, odds, terms)

    def _first_phase(self, handover: Handover) -> list[Column]:
        """The columns that were known before it was settled who is measured."""
        absent, marks, columns = handover.rows[~handover.measured], [], []
        measured = np.full(len(self.kept), np.nan)
        measured[handover.rows] = handover.measured
        for column in self._columns:
            empty = np.isnan(column.values)
            if empty[absent].mean() > empty[handover.rows[handover.measured]].mean() + 0.25:
                continue
            is_mark = reveals(column, Outcome("", measured, "binary"))
            marks += [column.name] if is_mark else []
            columns += [] if is_mark else [column]
        if marks and self._question.label_probability is None:
            text = (
                f"{listing(marks)} all but says which rows were measured, and is taken for a mark "
                "of the sample. If it bears on the loss itself, no row can stand in for the rest."
            )
            self.notes.append(Note(Topic.MISSING, text, serious=True))
        return columns


def _candidates(
    columns: Sequence[Column],
    rows: IntArray,
    censoring: RiskSets,
    events: RiskSets,
    judged: list[int],
) -> FloatArray:
    """The lines, levels and bends that censoring is likeliest to follow.

    A column that bears on neither the event nor what is `judged` causes no bias, and would only
    make the weights uneven.
    """
    basis = fit_basis(columns, rows)
    matrix, smooth = basis.standardise(columns, rows, len(rows)), list(basis.smooth)
    terms = np.concatenate([matrix[1:], np.abs(matrix[smooth])])
    terms -= terms.mean(axis=1, keepdims=True)
    owners = np.append(basis.owners[1:], basis.owners[smooth])
    bears = np.isin(owners, [*judged, *owners[events.evidence(terms) > _PROGNOSTIC]])
    return terms[bears][
        np.argsort(-censoring.evidence(terms[bears]), kind="stable")[:_MOST_CANDIDATES]
    ]
