"""A checked source that estimates the means of any targets, reusing its fits."""

from collections.abc import Callable
from functools import partial
from inspect import signature
from typing import Any

import pandas as pd

from ..data.errors import InputError
from ..data.survey import count_or_column
from ..data.table import as_frame, column_if_present
from ..learning.folds import as_seed
from ..learning.learners import check_learner
from ..mcboost.boosting import BoostSettings
from ..runtime.parallel import one_thread, stream, worker_count
from ..runtime.progress import Listener, Progress, ignore
from .answers import Answer
from .comparison import Comparison
from .designs import Designs
from .estimand import MeanEstimand
from .margins_comparison import MarginsComparison
from .methods import METHODS, check_methods, check_options
from .one_target import Plan, estimate_target, without_unmet
from .options import MethodOptions, with_mcboost
from .published.counts import Counts
from .published.margins import Margins
from .questions import statistic_name
from .result import MeanResult
from .source_fits import SourceFits
from .source_table import read_source
from .table_comparison import TableComparison
from .target import named_targets, without_table_labels
from .target_result import Finding
from .weights_result import WeightsResult

_ROWS_WORTH_THREADS = 20_000


class MeanStudy:
    """The arguments are those of `estimate_mean` that bear on the source's fits."""

    @one_thread()
    def __init__(
        self,
        source: Any,
        *,
        outcome: Any,
        features: Any = None,
        statistic: Any = None,
        by: Any = None,
        source_weights: Any = None,
        target_weights: Any = None,
        cluster: Any = None,
        strata: Any = None,
        fpc: Any = None,
        replicates: Any = None,
        outcome_learner: Any = None,
        mcboost: Any = None,
        folds: Any = None,
        positive: Any = None,
        missing: Any = None,
        sites: Any = None,
        spread: Any = "auto",
        random_state: int = 0,
        n_jobs: int | None = None,
    ) -> None:
        frame = as_frame(source, "source")
        self._index = source.index if isinstance(source, pd.DataFrame) else frame.index
        self._given = {"outcome_learner": outcome_learner, "mcboost": mcboost, "folds": folds}
        self._statistic, self._n_jobs = statistic, n_jobs
        others = {"by": by, "missing": missing, "random_state": random_state}
        merged = with_mcboost(mcboost, self._given | others)
        learner = merged["outcome_learner"]
        check_learner(learner, "outcome_learner")
        worker_count(n_jobs)
        seed, (count, column) = as_seed(merged["random_state"]), count_or_column(merged["folds"])
        shared = {"cluster": cluster, "strata": strata, "folds": column}
        shared |= {"fpc": fpc, "replicates": replicates}
        self._designs = Designs(frame.head(0), source_weights, target_weights, shared)
        self._table = read_source(
            frame,
            self._designs.of_source,
            outcome=outcome,
            features=features,
            statistic=statistic,
            by=merged["by"],
            positive=positive,
            missing=merged["missing"],
            learner=learner,
            sites=sites,
            spread=spread,
            folds=count,
            seed=seed,
            target_weights=target_weights,
        )
        fits = (SourceFits(each, learner, seed, n_jobs) for each in self._table.sources)
        self._estimands = [
            MeanEstimand(f, statistic) for f in fits for statistic in f.source.statistics
        ]

    def estimate(
        self,
        targets: Any,
        method: Any = None,
        *,
        auditor: Any = None,
        progress: Listener = ignore,
        **options: Any,
    ) -> Any:
        """`options` are `MethodOptions`. The listener hears MCBoost's rounds, then each target."""
        tables, (rows, _, keys, notes) = named_targets(targets), self._table
        methods = check_methods(method, tables, bool(self._estimands), self._statistic)
        check_options(methods, {**self._given, **options, "auditor": auditor})
        if all(isinstance(table, Margins | Counts) for table in tables.values()):
            self._designs.check_published()
        boosting = BoostSettings.among(with_mcboost(self._given["mcboost"], {"auditor": auditor}))
        checked = MethodOptions(boosting, **{k: v for k, v in options.items() if v is not None})
        is_all = isinstance(method, str) and method == "all"
        plan = Plan(methods, not is_all, self._estimands, self._n_jobs)
        compare = partial(self._comparison, methods, checked)
        first, *rest = tables.items()
        # The first target, alone, makes the fits that all share.
        with one_thread():
            found = {first[0]: estimate_target(plan, compare(*first), progress)}
        progress(Progress("Targets", 1, len(tables)))
        is_long = len(rows) >= _ROWS_WORTH_THREADS and methods != ["mcboost"]
        work = partial(_estimate_item, plan, compare)
        for (name, _), each in zip(
            rest, stream(work, rest, self._n_jobs, "threads", is_long), strict=True
        ):
            found[name] = each
            progress(Progress("Targets", len(found), len(tables)))
        found = without_unmet(found) if is_all else found
        weighings = {name: weighing for name, (weighing, _) in found.items()}
        shared = weighings, rows.inputs, list(notes), self._index, rows.survey.rows
        if not self._estimands:
            return WeightsResult(*shared)
        answers = [
            Answer(
                each.source,
                statistic_name(each.statistic),
                {name: results[at] for name, (_, results) in found.items()},
                each.fits.source.rows.survey.rows,
                at,
            )
            for at, each in enumerate(self._estimands)
        ]
        again = partial(self._again, tables, compare) if methods != ["mcboost"] else None
        return MeanResult(*shared, answers, keys, checked.level, rows.seed, again)

    def _comparison(
        self, methods: list[str], options: MethodOptions, name: Any, table: Any
    ) -> Comparison:
        rows = self._table.rows
        if not isinstance(table, Margins | Counts):
            table = without_table_labels(as_frame(table, f'Target "{name}"'), rows.inputs)
        design = self._designs.of_target(name, table if isinstance(table, pd.DataFrame) else None)
        # Weights can stand for groups that a census table does not tell apart.
        lacks_groups = isinstance(table, Counts) and any(
            column_if_present(table.cells, rows.inputs.fields[at].name) is None
            for at in rows.grouping
        )
        if lacks_groups and any(METHODS[method].needs_rows for method in methods):
            raise InputError(
                f'by: target "{name}" does not count those groups. Add the column to its table, or '
                'use "raking" or "poststratification".'
            )
        if lacks_groups or isinstance(table, Margins):
            return MarginsComparison(rows, name, options, table)
        return TableComparison(rows, name, options, table, design)

    def _again(
        self, tables: dict[Any, Any], compare: Callable[[Any, Any], Comparison], name: Any
    ) -> Callable[[int, str, list[str]], Finding]:
        """Runs a method again on one target, and keeps the noise of some groups."""
        comparison = compare(name, tables[name])

        def run(at: int, method: str, groups: list[str]) -> Finding:
            fits, statistic = self._estimands[at].fits, self._estimands[at].statistic
            estimand = MeanEstimand(fits, statistic, contrasted=groups)
            return METHODS[method].run(comparison.among(fits.source.rows), estimand)

        return run


def _estimate_item(plan: Plan, compare: Callable[..., Comparison], item: tuple[Any, Any]) -> Any:
    return estimate_target(plan, compare(*item), ignore)


SOURCE_KEYWORDS = tuple(signature(MeanStudy).parameters)[1:]
