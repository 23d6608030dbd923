"""A table and a question, checked once and then estimated under any number of grids."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

from ..crossfit.fits import CrossFit
from ..crossfit.layout import Layout
from ..crossfit.nuisance import PROPENSITY_LOOSENESS, Job, Learner
from ..data.errors import InputError, ShiftError, check_fraction
from ..data.notes import Note
from ..data.table import as_list
from ..learning.folds import as_seed
from ..learning.learners import check_learner
from ..runtime.cache import Cache
from ..runtime.parallel import one_thread, worker_count
from ..runtime.progress import Listener, ignore
from .analysis import Analysis
from .events import FoldReporter
from .grid import Grid, resolve, two_blocks
from .layout import layout_of
from .models import distinct_names
from .question import Question
from .sample import PooledSample
from .shift import TARGET_ONLY, Shift
from .splitting import Splitter

MAX_SHIFTS = 200


class Study:
    """Takes the arguments of `estimate_risk`, less `shift` and `progress`.

    A grid seen before is not fitted again, and an edited one refits only what changed. Studies
    that are given the same `cache` share their nuisance fits.
    """

    def __init__(
        self,
        data: Any,
        *,
        population: Any,
        target: Any,
        outcome: Any = None,
        features: Any = None,
        model: Any = None,
        loss: Any = None,
        loss_column: Any = None,
        positive: Any = None,
        folds: Any = 5,
        repeats: int = 1,
        outcome_learner: Any = None,
        propensity_learner: Any = None,
        weights: Any = None,
        cluster: Any = None,
        strata: Any = None,
        by: Any = None,
        threshold: float = 0.5,
        level: float = 0.95,
        random_state: Any = 0,
        n_jobs: int | None = None,
        cache: Cache | None = None,
    ) -> None:
        self.level = check_fraction("level", level)
        self.seed = as_seed(random_state)
        worker_count(n_jobs)
        self.n_jobs = n_jobs
        check_learner(outcome_learner, "outcome_learner")
        check_learner(propensity_learner, "propensity_learner")
        self._outcome_learner = Learner(outcome_learner, "outcome_learner")
        self._propensity_learner = Learner(
            propensity_learner, "propensity_learner", PROPENSITY_LOOSENESS
        )
        self.sample = PooledSample(data, population, target, weights, cluster, strata)
        self.splitter = Splitter(self.sample, folds, repeats, self.seed)
        with one_thread():
            self.question = Question(
                self.sample,
                outcome=outcome,
                features=features,
                model=model,
                loss=loss,
                loss_column=loss_column,
                positive=positive,
                by=by,
                threshold=threshold,
                seed=self.seed,
            )
        self.splitter.fit_to_target(self.question.labelled)
        self.has_target_labels = bool((self.question.labelled & self.sample.in_target).any())
        self.cache = Cache() if cache is None else cache
        self._analyses = Cache()

    def resolve(self, shift: Shift | str) -> Shift:
        """A preset or a Shift, spelled as the table spells its columns and populations."""
        return resolve(self.question, shift)

    def grid(self, shift: Shift | str) -> Grid:
        """What the grid looks like on this table. It need not be one that can be estimated."""
        return Grid(self.question, self.resolve(shift))

    def check(self, shift: Shift | str) -> None:
        """Raise a ShiftError if the grid cannot be estimated."""
        layout_of(self.grid(shift))

    def grids(self, shifts: Any) -> list[Grid]:
        """Target-only, where the target has labels, and then each of `shifts`."""
        asked = as_list(shifts) or [None]
        if len(asked) > MAX_SHIFTS:
            raise InputError(f"shift: at most {MAX_SHIFTS} grids fit in one call.")
        resolved = list(dict.fromkeys(self.resolve(shift) for shift in asked))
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
        if not question.labelled[self.sample.in_target].all():
            for shift in shifts:
                grid = Grid(question, shift)
                blocks = [block for block in grid.blocks if not block.is_empty][:-1]
                features += [name for block in blocks for name in grid.features_of(block)]
        inputs = [name for prediction in question.predictions for name in prediction.inputs]
        return two_blocks(question, TARGET_ONLY, list(dict.fromkeys([*features, *inputs])))

    @one_thread()
    def analyse(self, grids: Sequence[Grid], progress: Listener = ignore) -> list[Analysis]:
        """Fit the grids in turn. A first one named "none" is the baseline of the others."""
        alone = grids[0].shift.assumptions if grids[0].shift.name == TARGET_ONLY else None
        keys = [(alone, grid.shift.name == TARGET_ONLY, grid.shift.assumptions) for grid in grids]
        analyses = [self._analyses.get(key) for key in keys]
        # Every grid is checked before any is fitted.
        new = {at: self._design(grid) for at, grid in enumerate(grids) if analyses[at] is None}
        folded = [at for at, design in new.items() if len(design.members) > 1]
        steps = self.splitter.count * self.splitter.repeats
        for at, design in new.items():
            done = steps * sum(other < at for other in folded)
            reporter = FoldReporter(
                progress, grids[at].shift.name, self.splitter.count, done, steps * len(folded)
            )
            baseline = analyses[0] if alone is not None and at else None
            fit = self._cross_fit(design)
            analyses[at] = Analysis(self.question, fit, self.level, baseline, reporter)
            self._analyses.put(keys[at], analyses[at], self._size_of(analyses[at]))
        return analyses

    def _design(self, grid: Grid) -> Layout:
        design = layout_of(grid)
        target = self.sample.in_target
        if grid.shift.name != TARGET_ONLY or not self.question.labelled[target].all():
            return design
        # With complete outcomes the regressions cancel, and the estimate is the plain mean.
        outcome_block = None if design.outcome_block is None else 0
        return replace(
            design,
            names=("all",),
            columns=((),),
            members=(target,),
            outcome_block=outcome_block,
            derives=False,
        )

    def _cross_fit(self, design: Layout) -> CrossFit:
        question, sample = self.question, self.sample
        outcome, stored = question.outcome, question.stored_loss
        job = Job(
            design,
            sample.in_target,
            outcome.values if outcome is not None and outcome.kind == "binary" else None,
            sample.weights if sample.is_weighted else None,
            sample.clusters,
            self._outcome_learner,
            self._propensity_learner,
            self.seed,
            self.cache,
        )
        splits = []
        if len(design.members) > 1:
            splits = self.splitter.splits(
                design, question.labelled, [stored.values] if stored else []
            )
        return CrossFit(job, splits, self.splitter.count, self.n_jobs)

    def _size_of(self, analysis: Analysis) -> int:
        losses = sum(len(quantity.losses) for quantity in analysis.quantities.values())
        later = len(analysis.fit.design.members) - 1
        return 8 * len(self.sample) * (3 + later * (4 + losses) * self.splitter.repeats)

    def notes(self, grids: Sequence[Grid]) -> list[Note]:
        """The remarks on the table and the question that concern these grids."""
        used = {name for grid in grids for b in grid.blocks for name in grid.features_of(b)}
        columns = [self.sample.column(name) for name in self.sample.frame if name in used]
        of_columns = [note for column in columns for note in column.notes]
        notes = [*self.sample.notes, *self.question.notes, *self.splitter.notes, *of_columns]
        return list(dict.fromkeys(notes))
