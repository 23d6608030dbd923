"""What `estimate_risk` returns."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..crossfit.quantity import Metric
from ..data.errors import InputError, check_choice, first_few, listing
from ..data.groups import MIN_CELL, OVERALL, Group, find_pair, too_small, withheld_note
from ..data.notes import Note, Topic
from ..result import Result
from ..runtime.progress import Listener, ignore, listening
from .analysis import Analysis, group_name
from .followup import comparison, curves, diagnostics, fragility, planning
from .followup.backtest import backtest
from .followup.between_targets import between_targets
from .followup.recalibration import Recalibrated, class_labels, fit_line
from .grid import Grid
from .shift import PRESETS, TARGET_ONLY, Shift
from .study import Study
from .wording import summary_of

_CAVEATS = {
    Topic.REJECTED: "the target differs from its sources",
    Topic.DISAGREEMENT: "the sources differ from each other",
}


class RiskResult(Result):
    """Estimates of the target's risk under each grid, and the analyses that follow from them.

    Where a method takes `shift`, `model` or `loss`, the default is the last grid and the first
    model and loss.

    Attributes
    ----------
    shifts : dict
        Each grid's name and `Shift`.
    assumptions : dict
        Each grid's name and what it assumes, in words.
    outcome, models, losses, groups
        The names of what was estimated. `outcome` is None for a precomputed loss.
    labels, ranked : list
        The losses with their thresholds or terms, as in "recall at 0.2", which `loss` also takes;
        and those of them that can rank models.
    sizes, labelled_sizes : dict
        The rows of each population, and those of them with a loss.
    left_out : dict
        The number of rows that were not used, by reason.
    """

    def __init__(self, study: Study, shifts: Any, progress: Listener = ignore) -> None:
        sample, grids = study.sample, study.grids(shifts)
        self._study = study
        self._grids = {grid.shift.name: grid for grid in grids}
        self.analyses = dict(zip(self._grids, study.analyse(grids, progress), strict=True))
        self.shifts: dict[str, Shift] = {name: grid.shift for name, grid in self._grids.items()}
        self.assumptions = {name: grid.sentence for name, grid in self._grids.items()}
        self.target, self.level, self.seed = sample.target_name, study.level, study.seed
        self.n_folds, self.repeats = study.n_folds, study.repeats
        self.sizes = grids[0].sizes
        labelled = sample.counts(study.question.labelled).tolist()
        self.labelled_sizes = dict(zip(sample.names, labelled, strict=True))
        self.left_out = dict(sample.left_out)
        self.models = list(dict.fromkeys(m.model for m in study.question.metrics if m.model))
        self.losses = list(dict.fromkeys(metric.name for metric in study.question.metrics))
        metrics = study.question.metrics
        self.labels = list(dict.fromkeys(metric.label for metric in metrics))
        self._details = [
            d for d in ("threshold", "term") if any(vars(m)[d] is not None for m in metrics)
        ]
        self.ranked = list(
            dict.fromkeys(m.label for m in metrics if m.model and m.higher_is_better is not None)
        )
        outcome = None if study.question.stored_loss else study.question.outcome
        self.outcome = outcome and outcome.name
        self.is_event = outcome is not None and outcome.kind == "binary"
        self.horizon = study.question.follow_up and study.question.follow_up.horizon
        self.groups = [group.name for group in study.question.groups]
        self._fewest_rows = 0
        self.notes = study.notes(grids)
        for name, analysis in self.analyses.items():
            self.notes += [replace(note, shift=name) for note in self._notes_on(name, analysis)]

    def _notes_on(self, name: str, analysis: Analysis) -> list[Note]:
        notes = list(analysis.notes)
        if name == TARGET_ONLY:
            return notes
        if name in PRESETS:
            notes += _unable_to_share(self._grids[name])
        if not analysis.shares_rows:
            notes.append(Note(Topic.NO_TEST, "Nothing is shared, so there is nothing to test."))
        elif analysis.baseline is None:
            text = "The target has no labels, so the data cannot test this assumption."
            notes.append(Note(Topic.NO_TEST, text))
        return notes

    def table(self, *, exact: bool = False) -> pd.DataFrame:
        """A row for each grid, model, loss and group.

        `gain` is one minus the ratio of the variance to target-only's. `z` and `p_value` test the
        grid against target-only, and `p_sources` its sources against each other; each is empty
        where there is no test. `spread` is the standard deviation of the sources' deviations that
        the row allows for. With `exact`, the figures are those for exact sharing.
        """
        alone, rows = self.analyses.get(TARGET_ONLY), []
        for name, analysis in self.analyses.items():
            for (metric, group), reading in analysis.readings.items():
                if group is None or group.name in self.groups:
                    shown = (exact and reading.exact) or reading
                    figures = {
                        "gain": shown.gain_over(alone.readings[metric, group] if alone else None),
                        "z": reading.test.z if reading.test else math.nan,
                        "p_value": reading.p_value,
                        "spread": reading.sites.spread if reading.sites else math.nan,
                        "p_sources": analysis.p_sources(reading),
                    }
                    rows.append(self._row(name, metric, group, **shown.figures, **figures))
        return pd.DataFrame(rows)

    def _row(self, shift: str, metric: Metric, group: Any, **figures: Any) -> dict[str, Any]:
        row: dict[str, Any] = {"shift": shift, "model": metric.model, "loss": metric.name}
        if "threshold" in self._details:
            row["threshold"] = math.nan if metric.threshold is None else metric.threshold
        if "term" in self._details:
            row["term"] = metric.term
        row |= figures
        return {**row, "group": group_name(group)} if self.groups else row

    def _shift(self, shift: str | Shift | None) -> str:
        name = shift.name if isinstance(shift, Shift) else shift
        return check_choice("shift", name, self.shifts, -1)

    def grid(self, shift: Any = None) -> Grid:
        """A grid laid over the table: its blocks, and what each population observes and shares."""
        return self._grids[self._shift(shift)]

    def under(self, shift: Any) -> RiskResult:
        """The same question under other grids, reusing the fits that they have in common."""
        other = RiskResult(self._study, shift)
        return other.for_publication() if self._fewest_rows else other

    def for_publication(self) -> RiskResult:
        question, in_target = self._study.question, self._study.sample.in_target
        withheld: set[str] = set()
        for rows in (in_target, in_target & question.labelled, question.labelled):
            withheld |= too_small(
                {g.name: (g.column, int((g.mask & rows).sum())) for g in question.groups}
            )
        public = object.__new__(RiskResult)
        vars(public).update(vars(self), _fewest_rows=MIN_CELL)
        public.groups = [name for name in self.groups if name not in withheld]
        if public.groups != self.groups:
            public.notes = [*self.notes, withheld_note(len(withheld))]
        return public

    def _metrics(self, model: Any = None, loss: str | None = None) -> list[Metric]:
        found = [
            metric
            for metric in self._study.question.metrics
            if (model is None or metric.model == str(model))
            and loss in (None, metric.name, metric.label)
        ]
        if not found:
            raise InputError(
                f"There is no estimate for model={model!r}, loss={loss!r}. The models are "
                f"{listing(self.models) or 'none'}, and the losses {listing(self.labels)}."
            )
        return found

    def _pick(self, shift: Any, model: Any, loss: str | None) -> tuple[Analysis, Metric]:
        return self.analyses[self._shift(shift)], self._metrics(model, loss)[0]

    def summary(self, shift: Any = None, model: Any = None, loss: str | None = None) -> str:
        """What the result means, in plain words."""
        return summary_of(*self._pick(shift, model, loss))

    def folds(self) -> pd.DataFrame:
        """Each fold's estimate, and the running one, for the first model and loss."""
        rows = [
            (name, repeat + 1, fold + 1, value, running)
            for name, analysis in self.analyses.items()
            for repeat, fold, value, running in analysis.folds
        ]
        frame = pd.DataFrame(rows, columns=["shift", "repeat", "fold", "estimate", "running"])
        return frame.astype({"estimate": float, "running": float})

    def influence(self, shift: Any = None, model: Any = None, loss: str | None = None) -> pd.Series:
        """Each row's part in the error, by its position in the table."""
        analysis, metric = self._pick(shift, model, loss)
        values = analysis.engine.expand(analysis.quantities[metric, None]).influence
        return pd.Series(values, index=self._study.sample.frame.index, name="influence")

    def weights(self, shift: Any = None) -> pd.Series:
        """The weights that make the rows with a loss resemble the target, by position."""
        values = self.analyses[self._shift(shift)].fit.pilot()
        return pd.Series(values, index=self._study.sample.frame.index, name="weight")

    def overlap(self) -> pd.DataFrame:
        """For each shared block after the first: the sources' effective size and reach."""
        return diagnostics.overlap_table(self.analyses)

    def deviations(
        self, shift: Any = None, model: Any = None, loss: str | None = None
    ) -> pd.DataFrame:
        """How far each source lies from the pooled fit, in each block that several share.

        `odd` marks a source that stands out from both its noise and the other sources.
        """
        table = diagnostics.deviation_table(*self._pick(shift, model, loss))
        return table[table["rows"] >= self._fewest_rows]

    def backtest(
        self,
        shift: Any = None,
        model: Any = None,
        loss: str | None = None,
        *,
        sources: Sequence[Any] | None = None,
        progress: bool | Listener | None = None,
    ) -> pd.DataFrame:
        """Let each labelled source play the target, with its labels hidden.

        `observed` is the source's own figure, and `agrees` says whether the interval holds it,
        allowing for that figure's noise. Each source takes one fit; `sources` picks some of them.
        """
        grid, metric = (
            self.grid(shift),
            self._study.question.metrics.index(self._metrics(model, loss)[0]),
        )
        labels = self._study.sample.labels
        asked = grid.populations[1:] if sources is None else sources
        names = [labels.names[labels.find(name, "sources")] for name in asked]
        labelled = [name for name in names if self.labelled_sizes[name]]
        with listening(progress) as listener:
            return backtest(self._study, grid, metric, labelled, listener)

    def caveat(self, shift: Any = None) -> str:
        """A few words on whether the data reject a grid; empty if they do not."""
        kinds = {note.kind for note in self.analyses[self._shift(shift)].rejections}
        causes = [words for kind, words in _CAVEATS.items() if kind in kinds]
        return f"The data reject exact sharing: {', and '.join(causes)}." if causes else ""

    def weight_bins(self, shift: Any = None) -> pd.DataFrame:
        """Histograms of the weight w, for the target and for the sources of each block."""
        return diagnostics.weight_bins(self.analyses[self._shift(shift)])

    def calibration(self, shift: Any = None, model: Any = None, bins: int = 5) -> pd.DataFrame:
        """The target's mean outcome, with its interval, in bins of a model's prediction.

        `observed` borrows from the sources; `own` is from the target's labels alone.
        """
        name = self._metrics(model)[0].model if model is not None else None
        return diagnostics.calibration(
            self.analyses[self._shift(shift)], name, bins, self._fewest_rows
        )

    def compare(self, new: Any, old: Any, *, ratio: bool = False) -> pd.DataFrame:
        """Model `new` minus, or divided by, model `old`, paired on the same rows."""
        pairs = [
            (first, second)
            for first in self._metrics(new)
            for second in self._metrics(old)
            if first.label == second.label
        ]
        comparison.refuse_signed_ratios(self.analyses[self._shift(None)], self._metrics(new), ratio)
        rows = [
            self._row(
                name,
                first,
                group,
                **comparison.compare(analysis, (first, group), (second, group), ratio),
            )
            for name, analysis in self.analyses.items()
            for first, second in pairs
            for group in self._groups.values()
        ]
        return pd.DataFrame(rows).drop(columns="model")

    @property
    def _groups(self) -> dict[str, Group | None]:
        return {OVERALL: None} | {
            g.name: g for g in self._study.question.groups if g.name in self.groups
        }

    def contrast(
        self, *, group: Any = None, target: Any = None, ratio: bool = False
    ) -> pd.DataFrame:
        """The first of two groups minus, or divided by, the second, with the columns of `compare`.

        Noise that the two share is counted once. "all" is the whole target.
        """
        if target is not None:
            raise InputError("This result has one target. Pass estimate_risk a list of targets.")
        pair = [self._groups[name] for name in find_pair(list(self._groups), group, "group")]
        comparison.refuse_signed_ratios(self.analyses[self._shift(None)], self._metrics(), ratio)
        rows = [
            self._row(
                name,
                metric,
                None,
                **comparison.compare(analysis, (metric, pair[0]), (metric, pair[1]), ratio),
            )
            for name, analysis in self.analyses.items()
            for metric in self._metrics()
        ]
        return pd.DataFrame(rows).drop(columns="group")

    def against(self, other: RiskResult, ratio: bool = False) -> pd.DataFrame:
        """This target minus, or divided by, another of the same table and question."""
        comparison.refuse_signed_ratios(self.analyses[self._shift(None)], self._metrics(), ratio)
        return pd.DataFrame(
            self._row(name, metric, group, **figures)
            for name, analysis in self.analyses.items()
            if name in other.analyses
            for (metric, group), figures in between_targets(analysis, other.analyses[name], ratio)
            if group is None or (group.name in self.groups and group.name in other.groups)
        )

    def calibration_curve(
        self, shift: Any = None, model: Any = None, points: int = 25
    ) -> pd.DataFrame:
        """The target's mean outcome as a smooth curve in the prediction, with a pointwise band."""
        name = self._metrics(model)[0].model if model is not None else None
        return curves.calibration_curve(self.analyses[self._shift(shift)], name, points)

    def decision_curve(self, thresholds: Any = None, *, shift: Any = None) -> pd.DataFrame:
        """The net benefit of each model, of treating all and of treating none, by threshold."""
        return curves.decision_curve(self.analyses[self._shift(shift)], thresholds)

    def recalibrate(
        self, model: Any = None, *, slope: bool = True, shift: Any = None
    ) -> Recalibrated:
        """Fit a model's intercept, and its `slope` too, to the target under a grid.

        Returns
        -------
        Recalibrated
            With `predict_proba`, and a `table` of its risk out of fold.
        """
        analysis, old = (
            self.analyses[self._shift(shift)],
            None if model is None else self._metrics(model)[0].model,
        )
        judged = curves.judged_for(analysis, "recalibration", old)[0]
        old, scorer = judged.prediction.name, judged.prediction.scorer
        assert scorer is not None
        intercept, factor, predictions = fit_line(analysis, judged, slope, self.seed)
        new, grid = f"{old}, recalibrated", self.grid(shift).shift
        both = RiskResult(self._study.with_rival(old, new, predictions), grid)
        risks, change = (
            table[table["shift"] == grid.name] for table in (both.table(), both.compare(new, old))
        )
        risks = risks[risks["model"].isin([old, new])].loc[:, :"ci_high"].reset_index(drop=True)
        return Recalibrated(
            old,
            intercept,
            factor,
            change.reset_index(drop=True),
            risks,
            scorer,
            class_labels(judged),
        )

    def leaderboard(self, shift: Any = None, loss: str | None = None) -> pd.DataFrame:
        """The models from best to worst, with intervals that all hold at once.

        `gap` is the difference from the leader; its interval allows for the leader having been
        picked from the same data. `could_be_best` is false where some model is surely better.
        """
        judged = [metric for metric in self._metrics(None, loss) if metric.model]
        if not judged:
            raise InputError("A leaderboard needs models: pass model= with a list or dict.")
        first = next((metric for metric in judged if metric.label in self.ranked), judged[0])
        metrics = [metric for metric in judged if metric.label == first.label]
        return comparison.leaderboard(self.analyses[self._shift(shift)], metrics)

    def cell_tests(
        self,
        shift: Any = None,
        model: Any = None,
        loss: str | None = None,
        *,
        progress: Listener = ignore,
    ) -> pd.DataFrame:
        """Test each source's sharing of each block on its own, and show the precision it buys.

        Do not pick a grid from these tests: an interval holds only for a grid that was chosen
        before looking at them.
        """
        if TARGET_ONLY not in self.shifts:
            raise InputError("The target has no labels, so the data cannot test an assumption.")
        grid, metric = self.grid(shift), self._metrics(model, loss)[0]
        return fragility.cell_tests(self._study, self._grids[TARGET_ONLY], grid, metric, progress)

    def sensitivity(
        self,
        violation: float | Sequence[float] = 0.0,
        *,
        reference: float | None = None,
        shift: Any = None,
        model: Any = None,
        loss: str | None = None,
    ) -> pd.DataFrame:
        """The estimated bias, and the interval if the grid is off by up to each `violation`.

        `violation` is on the scale of the loss. `tipping_point` is the violation at which the
        interval reaches `reference`, the value on which a conclusion turns.
        """
        analysis, metric = self._pick(shift, model, loss)
        return fragility.sensitivity(analysis, metric, np.atleast_1d(violation), reference)

    def gain_split(
        self, shift: Any = None, model: Any = None, loss: str | None = None
    ) -> pd.DataFrame:
        """The loss's variance by block, and how much of each part the sources remove."""
        return planning.gain_split(*self._pick(shift, model, loss))

    def equivalent_rows(
        self, shift: Any = None, model: Any = None, loss: str | None = None
    ) -> float:
        """How many labelled target rows would give this precision alone."""
        return planning.equivalent_rows(*self._pick(shift, model, loss))

    def plan(
        self,
        added: Sequence[int] | Mapping[str, Sequence[int]] | None = None,
        *,
        shift: Any = None,
        model: Any = None,
        loss: str | None = None,
    ) -> pd.DataFrame:
        """The expected width of the interval after collecting `added` more rows.

        The options are "target labels", "unlabelled target rows" and "source rows".
        """
        return planning.plan(*self._pick(shift, model, loss), added)

    def _printed(self) -> tuple[str, pd.DataFrame]:
        heading = f"Risk in {self.target}, with {self.level * 100:g}% intervals"
        return "\n".join([heading, self.grid().sentence, self.summary()]), self.table()


def _unable_to_share(grid: Grid) -> list[Note]:
    """Why a preset passed over some sources."""
    block = next((name for name, sources in grid.shift.shared.items() if sources), None)
    cells = {name: grid.cells[name][block or grid.blocks[-1].name] for name in grid.populations[1:]}
    reasons = [f'"{name}" ({cell.reason})' for name, cell in cells.items() if cell.reason]
    return [Note(Topic.UNUSED, f"Unable to share: {first_few(reasons, 3)}.")] if reasons else []
