"""The table of a risk result, and the means to pick a grid, a model and a loss from it."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from ..crossfit.quantity import Metric
from ..data.errors import InputError, check_choice, first_few, listing
from ..data.groups import MIN_CELL, OVERALL, Group, too_small, withheld_note
from ..data.notes import Note, Topic
from ..inference.intervals import normal_score
from ..result import Result
from ..runtime.parallel import stream
from ..runtime.progress import Listener, ignore
from .analysis import Analysis, group_name
from .grid import Grid
from .shift import PRESETS, TARGET_ONLY, Shift
from .study import Study
from .wording import summary_of

_CAVEATS = {
    Topic.REJECTED: "the target differs from its sources",
    Topic.DISAGREEMENT: "the sources differ from each other",
}


class RiskEstimates(Result):
    """A study's estimates under some grids. `RiskResult` documents the attributes."""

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
        recorded = study.question.labelled | study.question.censored
        self.unlabelled = int(np.count_nonzero(sample.in_target & ~recorded))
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
        self.classes = list(outcome.classes) if outcome and outcome.kind == "multiclass" else []
        self.horizon = study.question.follow_up and study.question.follow_up.horizon
        self.design = study.design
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
        elif analysis.baseline is None and math.isnan(analysis.fit.p_mixture):
            text = "The target has no labels, so the data cannot test this assumption."
            notes.append(Note(Topic.NO_TEST, text))
        return notes

    def table(self, *, exact: bool = False) -> pd.DataFrame:
        """A row for each grid, model, loss and group.

        `gain` is one minus the ratio of the variance to target-only's. `z` and `p_value` test the
        grid against target-only, and `p_sources` its sources against each other; each is empty
        where there is no test. Under label shift with no target labels, the first two test the
        target's features. `spread` is the standard deviation of the sources' deviations that
        the row allows for. With `exact`, the figures are those for exact sharing.
        """
        alone, rows = self.analyses.get(TARGET_ONLY), []
        for name, analysis in self.analyses.items():
            p_mixture = analysis.fit.p_mixture
            for (metric, group), reading in analysis.readings.items():
                if group is None or group.name in self.groups:
                    shown = (exact and reading.exact) or reading
                    figures = {
                        "gain": shown.gain_over(alone.readings[metric, group] if alone else None),
                        "z": reading.test.z if reading.test else normal_score(p_mixture, 1),
                        "p_value": reading.p_value if reading.test else p_mixture,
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

    def under(self, shift: Any) -> Self:
        """The same question under other grids, reusing the fits that they have in common."""
        return _under(type(self), self._study, bool(self._fewest_rows), shift)

    def under_each(self, shifts: Sequence[Shift], view: Callable[[Self], Any]) -> Iterator[Any]:
        """`view(self.under(shift))` for each grid, side by side; or the error that refuses it."""
        study = self._study
        under = partial(_under, type(self), study, bool(self._fewest_rows))
        work = partial(_viewed, under, view)
        return stream(work, shifts, study.fitting.n_jobs, study.pool, worthwhile=False)

    def for_publication(self) -> Self:
        question, in_target = self._study.question, self._study.sample.in_target
        withheld: set[str] = set()
        for rows in (in_target, in_target & question.labelled, question.labelled):
            withheld |= too_small(
                {g.name: (g.column, int((g.mask & rows).sum())) for g in question.groups}
            )
        public = object.__new__(type(self))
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

    def _model(self, model: Any) -> str | None:
        return None if model is None else self._metrics(model)[0].model

    def _pick(self, shift: Any, model: Any, loss: str | None) -> tuple[Analysis, Metric]:
        return self.analyses[self._shift(shift)], self._metrics(model, loss)[0]

    def summary(self, shift: Any = None, model: Any = None, loss: str | None = None) -> str:
        """What the result means, in plain words."""
        return summary_of(*self._pick(shift, model, loss))

    def caveat(self, shift: Any = None) -> str:
        """A few words on whether the data reject a grid; empty if they do not."""
        kinds = {note.kind for note in self.analyses[self._shift(shift)].rejections}
        causes = [words for kind, words in _CAVEATS.items() if kind in kinds]
        return f"The data reject exact sharing: {', and '.join(causes)}." if causes else ""

    @property
    def _groups(self) -> dict[str, Group | None]:
        return {OVERALL: None} | {
            g.name: g for g in self._study.question.groups if g.name in self.groups
        }

    def _printed(self) -> tuple[str, pd.DataFrame]:
        heading = f"Risk in {self.target}, with {self.level * 100:g}% intervals"
        return "\n".join([heading, self.grid().sentence, self.summary()]), self.table()


def _under(kind: Any, study: Study, is_public: bool, shift: Any) -> Any:
    result = kind(study, shift)
    return result.for_publication() if is_public else result


def _viewed(under: Callable[[Shift], Any], view: Callable[[Any], Any], shift: Shift) -> Any:
    try:
        result = under(shift)
    except InputError as error:
        return error
    return view(result)


def _unable_to_share(grid: Grid) -> list[Note]:
    """Why a preset passed over some sources."""
    block = next((name for name, sources in grid.shift.shared.items() if sources), None)
    cells = {name: grid.cells[name][block or grid.blocks[-1].name] for name in grid.populations[1:]}
    reasons = [f'"{name}" ({cell.reason})' for name, cell in cells.items() if cell.reason]
    return [Note(Topic.UNUSED, f"Unable to share: {first_few(reasons, 3)}.")] if reasons else []
