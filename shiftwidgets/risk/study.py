"""A table and a question, checked once and then estimated under any number of grids."""

from collections.abc import Hashable, Sequence
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..crossfit.engine import Engine
from ..crossfit.problem import Fitting, Layout, Learner, Problem
from ..data.arrays import FloatArray
from ..data.errors import InputError, ShiftError, check_count, check_fraction
from ..data.leaks import reveals
from ..data.missing import read_missing, vetted_like
from ..data.notes import Note, Topic
from ..data.outcome import Outcome
from ..data.site_columns import names_sites, site_columns_note
from ..data.survey import SurveyColumns, count_or_column
from ..data.table import as_frame, as_list
from ..inference.spread import check_spread
from ..learning.folds import as_seed
from ..runtime.cache import Cache, TableCache
from ..runtime.parallel import one_thread, pool_for, worker_count
from ..runtime.progress import Listener, ignore
from .analysis import Analysis
from .events import FoldReporter
from .grid import Grid, resolve, two_blocks
from .layout import layout_of
from .metrics.catalogue import Judge, default_loss
from .metrics.regression import Regression
from .models import Prediction, distinct_names
from .phases import Phases, unmeasured
from .question import Question
from .sample import PooledSample
from .shift import TARGET_ONLY, Shift

MAX_SHIFTS = 200
MAX_REPEATS = 100


class Study:
    """Takes the arguments of `estimate_risk`, less `shift` and `progress`.

    A grid seen before is not fitted again, and an edited one refits only what changed. Studies
    of one table that are given the same `cache` share its columns and their nuisance fits.
    """

    def __init__(
        self,
        data: Any,
        *,
        population: Any = None,
        target: Any = None,
        folds: Any = 5,
        repeats: int = 1,
        outcome_learner: Any = None,
        propensity_learner: Any = None,
        weights: Any = None,
        cluster: Any = None,
        strata: Any = None,
        fpc: Any = None,
        replicates: Any = None,
        missing: Any = None,
        spread: Any = "auto",
        level: float = 0.95,
        random_state: Any = 0,
        n_jobs: int | None = None,
        cache: Cache | None = None,
        **question: Any,
    ) -> None:
        self._arguments = {
            k: v for k, v in locals().items() if k not in ("self", "question", "cache")
        } | question
        self.spread = check_spread(spread)
        self.level = check_fraction("level", level)
        self.seed = as_seed(random_state)
        worker_count(n_jobs)
        count, column = count_or_column(folds)
        columns = SurveyColumns(weights, cluster, strata, column, fpc, replicates)
        frame = as_frame(data)
        self.index = data.index if isinstance(data, pd.DataFrame) else frame.index
        non_answers = read_missing(frame, missing, question.get("outcome"))
        cache = TableCache() if cache is None else cache
        self.sample = PooledSample(frame, population, target, columns, cache, non_answers)
        given = self.sample.survey.folds
        self.repeats = check_count("repeats", repeats, 1, MAX_REPEATS)
        if given is not None and self.repeats > 1:
            raise InputError("repeats draws new folds, so it cannot be used with a fold column.")
        self.fitting = Fitting(
            count or Fitting.folds if given is None else given.codes,
            self.repeats,
            Learner(outcome_learner, "outcome_learner"),
            Learner(propensity_learner, "propensity_learner"),
            self.seed,
            n_jobs,
            cache,
        )
        with one_thread():
            self.question = Question(
                self.sample, non_answers, outcome_learner, seed=self.seed, **question
            )
        in_target, labelled = self.sample.in_target, self.question.labelled
        self.n_folds = self.fitting.count_folds(self.sample.sampling, in_target, labelled)
        if count and self.n_folds < count:
            text = f"The target can fill only {self.n_folds} folds, so as many are used."
            self.question.notes.append(Note(Topic.FOLDS, text))
        self.has_target_labels = bool((labelled & in_target).any())
        self._analyses = Cache()
        self._names_sites: dict[Hashable, bool] = {}

    @property
    def design(self) -> dict[str, str]:
        """The arguments that say how the rows were sampled and followed, as text."""
        roles = ("weights", "cluster", "strata", "fpc", "replicates", "time", "label_probability")
        return {k: str(given) for k in roles if (given := self._arguments.get(k)) is not None}

    def grid(self, shift: Shift | str) -> Grid:
        """What the grid looks like on this table. It need not be one that can be estimated."""
        return Grid(self.question, resolve(self.question, shift))

    def check(self, shift: Shift | str) -> None:
        """Raise a ShiftError if the grid cannot be estimated."""
        layout_of(self.grid(shift))

    def grids(self, shifts: Any) -> list[Grid]:
        """Target-only, where the target has labels, and then each of `shifts`."""
        asked = as_list(shifts) or [TARGET_ONLY if self.sample.is_single else None]
        if len(asked) > MAX_SHIFTS:
            raise InputError(f"shift: at most {MAX_SHIFTS} grids fit in one call.")
        resolved = list(dict.fromkeys(resolve(self.question, shift) for shift in asked))
        if any(s.name == TARGET_ONLY and any(s.shared.values()) for s in resolved):
            raise ShiftError(f'The name "{TARGET_ONLY}" is kept for the grid that shares nothing.')
        alone = self._target_only(resolved)
        resolved = [shift for shift in resolved if shift.name != TARGET_ONLY]
        names = distinct_names([shift.name for shift in resolved])
        shifts = [shift.replace(name=name) for shift, name in zip(resolved, names, strict=True)]
        if self.has_target_labels or not shifts:
            shifts.insert(0, alone)
        return [Grid(self.question, shift) for shift in shifts]

    def _target_only(self, shifts: Sequence[Shift]) -> Shift:
        """Features first and nothing shared, given what the grids take to explain missingness."""
        question = self.question
        features: list[Hashable] = []
        if not (question.labelled | question.is_recorded)[self.sample.in_target].all():
            for shift in shifts:
                grid = Grid(question, shift)
                blocks = [block for block in grid.blocks if not block.is_empty][:-1]
                if any(
                    unmeasured(grid, block)[self.sample.in_target].any() for block in blocks[1:]
                ):
                    # Among the features, that block would tell which rows have an outcome.
                    return shift.replace(shared={}, name=TARGET_ONLY)
                features += [*grid.features_of(block) for block in blocks]
            features += self._known_in_target()
        inputs = [*prediction.inputs for prediction in question.predictions]
        return two_blocks(question, TARGET_ONLY, list(dict.fromkeys([*features, *inputs])))

    def _known_in_target(self) -> list[Hashable]:
        """Columns that may predict a target row's outcome, and do not just mark who has one."""
        question, target = self.question, self.sample.in_target
        marks = Outcome("", np.where(target, question.labelled, np.nan), "binary")
        columns = map(self.sample.column, [*question.features, *question.only_in_target])
        return [
            column.name
            for column in columns
            if not np.isnan(column.values[target]).any()
            and (question.chances is not None or not reveals(column, marks))
        ]

    @one_thread()
    def analyse(self, grids: Sequence[Grid], progress: Listener = ignore) -> list[Analysis]:
        """Fit the grids in turn. A first one named "none" is the baseline of the others."""
        alone = grids[0].shift.assumptions if grids[0].shift.name == TARGET_ONLY else None
        keys = [(alone, grid.shift.name == TARGET_ONLY, grid.shift.assumptions) for grid in grids]
        sample, analyses = self.sample, [self._analyses.get(key) for key in keys]
        # Every grid is checked before any is fitted.
        new = {at: self._layout(grid) for at, grid in enumerate(grids) if analyses[at] is None}
        folded = [at for at, (layout, _) in new.items() if len(layout.members) > 1]
        steps = self.n_folds * self.repeats
        for at, (layout, phases) in new.items():
            done, total = steps * sum(other < at for other in folded), steps * len(folded)
            reporter = FoldReporter(progress, grids[at].shift.name, self.n_folds, done, total)
            baseline = analyses[0] if alone is not None and at else None
            engine = Engine(
                Problem(
                    layout,
                    sample.sampling,
                    self.fitting,
                    sample.population,
                    self.spread,
                    phases.reweighting() if phases else None,
                    sample.sampling.design.sampled,
                    (phases or self.question).chances,
                )
            )
            analyses[at] = Analysis(self.question, engine, self.level, baseline, reporter)
            analyses[at].notes += list(dict.fromkeys(phases.notes if phases else ()))
            self._analyses.put(keys[at], analyses[at], self._size_of(analyses[at]))
        return analyses

    @property
    def pool(self) -> str:
        """The kind of workers on which whole fits of this study can run side by side."""
        return pool_for(self._arguments)

    def again(self, vetted: bool = False, **changes: Any) -> Study:
        """The same study with some other arguments; a `vetted` table is part of its checked one."""
        if vetted and self.question.outcome is not None:
            changes["missing"] = vetted_like(self._arguments["missing"])
        arguments: dict[str, Any] = {**self._arguments, "random_state": self.seed, **changes}
        return Study(**arguments)

    def with_learners(self, direct: bool = False, **learners: Any) -> Study:
        """The same rows and question, with another `outcome_learner` or `propensity_learner`."""
        other, named = copy(self), {role: Learner(x, role) for role, x in learners.items()}
        other.fitting = replace(self.fitting, direct=direct, **named)  # type: ignore[arg-type]
        other._analyses = Cache()
        return other

    def with_rival(self, old: str, new: str, predictions: FloatArray) -> Study:
        """The same rows and fits, to judge model `old` beside other predictions of it."""
        rival, question = copy(self), copy(self.question)
        assert question.outcome is not None
        original = next(each for each in question.predictions if each.name == old)
        # Its values follow from the old model's, so the fits need not see them.
        judged = [original, Prediction(new, "value", predictions)]
        judge = Judge(
            question.outcome, question.labelled, question.threshold, [], self.sample.column
        )
        proper = default_loss(question.outcome, judged)
        asked = [loss for loss in as_list(self._arguments.get("loss")) if loss != proper]
        metrics = judge.metrics(
            [proper, *(x for x in asked if not isinstance(x, Regression))], judged
        )
        question.metrics, question.groups = [metric for metric in metrics if metric.model], []
        rival.question, rival._analyses = question, Cache()
        return rival

    def _site_columns(self, grid: Grid) -> list[Hashable]:
        """The features that would hide the spread between this grid's sources."""
        sample = self.sample
        if self.spread is not None or all(len(names) < 2 for names in grid.shift.shared.values()):
            return []
        names = [
            name
            for b in grid.blocks
            for name in grid.features_of(b)
            if name not in self.question.joined
        ]
        for name in set(names) - self._names_sites.keys():
            self._names_sites[name] = names_sites(
                sample.column(name), sample.labels.codes, sample.in_target
            )
        return [name for name in names if self._names_sites[name]]

    def _layout(self, grid: Grid) -> tuple[Layout, Phases | None]:
        layout, phases = layout_of(grid, self._site_columns(grid))
        target = layout.in_target
        if grid.shift.name != TARGET_ONLY or not layout.labelled[target].all():
            return layout, phases
        # With complete outcomes the regressions cancel, and the estimate is the plain mean.
        outcome_block = None if layout.outcome_block is None else 0
        one_block: dict[str, Any] = {"names": ("all",), "columns": ((),), "members": (target,)}
        return replace(layout, **one_block, outcome_block=outcome_block, derives=False), phases

    def _size_of(self, analysis: Analysis) -> int:
        losses = sum(len(quantity.losses) for quantity in analysis.quantities.values())
        later = len(analysis.fit.layout.members) - 1
        return 8 * len(self.sample) * (3 + later * (4 + losses) * self.repeats)

    def notes(self, grids: Sequence[Grid]) -> list[Note]:
        """The remarks on the table and the question that concern these grids."""
        used = {*grid.features_of(b) for grid in grids for b in grid.blocks}
        columns = [self.sample.column(name) for name in self.sample.frame if name in used]
        of_columns = [*column.notes for column in columns]
        of_columns += [
            site_columns_note(names) for grid in grids if (names := self._site_columns(grid))
        ]
        return list(dict.fromkeys([*self.sample.notes, *self.question.notes, *of_columns]))
