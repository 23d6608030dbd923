"""A checked source that estimates the means of any targets, reusing its fits."""

from collections.abc import Hashable
from dataclasses import replace
from functools import partial
from inspect import signature
from typing import Any

import pandas as pd

from ..data.errors import InputError
from ..data.groups import too_small
from ..data.survey import SurveyColumns, count_or_column
from ..data.table import as_frame, column_if_present
from ..learning.folds import as_seed
from ..learning.learners import check_learner
from ..mcboost.boosting import BoostSettings
from ..runtime.parallel import one_thread, stream, worker_count
from ..runtime.progress import Listener, Progress, ignore
from .comparison import Comparison
from .methods import METHODS, check_methods, check_options
from .options import MethodOptions, with_mcboost
from .result import MeanResult
from .source import read_source
from .source_fits import SourceFits
from .target import named_targets, read_target, without_table_labels
from .target_result import Finding, TargetResult, target_result
from .weighting.balance import balance_table, overlap_table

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
        by: Any = None,
        source_weights: Any = None,
        target_weights: Any = None,
        cluster: Any = None,
        strata: Any = None,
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
        others = {"by": by, "missing": missing, "random_state": random_state}
        merged = with_mcboost(mcboost, self._given | others)
        check_learner(merged["outcome_learner"], "outcome_learner")
        worker_count(n_jobs)
        seed, (count, column) = as_seed(merged["random_state"]), count_or_column(merged["folds"])
        self._design = SurveyColumns(target_weights, cluster, strata, column)
        cluster, strata = (column_if_present(frame, name) for name in (cluster, strata))
        self._in_source = SurveyColumns(source_weights, cluster, strata, column)
        read = read_source(
            frame,
            self._in_source,
            outcome=outcome,
            features=features,
            by=merged["by"],
            positive=positive,
            missing=merged["missing"],
            learner=merged["outcome_learner"],
            sites=sites,
            spread=spread,
            folds=count,
            seed=seed,
            target_weights=target_weights,
        )
        self.fits = SourceFits(read, merged["outcome_learner"], seed, n_jobs)

    def estimate(
        self,
        targets: Any,
        method: Any = "mcboost",
        *,
        auditor: Any = None,
        progress: Listener = ignore,
        **options: Any,
    ) -> MeanResult:
        """`options` are `MethodOptions`. The listener hears MCBoost's rounds, then each target."""
        methods, fits, tables = check_methods(method), self.fits, named_targets(targets)
        check_options(methods, {**self._given, **options, "auditor": auditor})
        boosting = BoostSettings.among(with_mcboost(self._given["mcboost"], {"auditor": auditor}))
        checked = MethodOptions(boosting, **{k: v for k, v in options.items() if v is not None})
        work = partial(self._estimate_target, methods, methods != list(METHODS), checked)
        first, *rest = tables.items()
        # The first target, alone, makes the fits that all share.
        with one_thread():
            found = {first[0]: work(first, progress)}
        progress(Progress("Targets", 1, len(tables)))
        is_long = len(fits.sample.y) >= _ROWS_WORTH_THREADS and methods != ["mcboost"]
        outcomes = stream(work, rest, fits.n_jobs, worthwhile=is_long)
        for (name, _), outcome in zip(rest, outcomes, strict=True):
            found[name] = outcome
            progress(Progress("Targets", len(found), len(tables)))
        source = fits.source
        place = self._index, source.survey.rows
        again = partial(self._with_noise, tables, checked) if methods != ["mcboost"] else None
        return MeanResult(
            source.description, found, checked.level, fits.seed, source.notes, *place, again
        )

    def _target_design(self, name: Hashable, frame: pd.DataFrame) -> SurveyColumns:
        """Clusters, strata and folds apply to the tables that have the column; one must."""
        found = {}
        for role in ("cluster", "strata", "folds"):
            column = getattr(self._design, role)
            found[role] = column_if_present(frame, column)
            if column is not None and found[role] is getattr(self._in_source, role) is None:
                raise InputError(
                    f'{role}: neither the source nor target "{name}" has a column "{column}".'
                )
        return SurveyColumns(self._design.weights, **found)

    def _comparison(
        self, name: Any, table: Any, options: MethodOptions, listener: Listener = ignore
    ) -> Comparison:
        source = self.fits.source
        frame = without_table_labels(as_frame(table, f'Target "{name}"'), source.description)
        target = read_target(
            frame, name, source.description, source.by, self._target_design(name, frame)
        )
        return Comparison(self.fits, name, target, options, listener)

    @one_thread()
    def _with_noise(
        self,
        tables: dict[Any, Any],
        options: MethodOptions,
        name: Any,
        method: str,
        groups: list[str],
    ) -> Finding:
        comparison = replace(self._comparison(name, tables[name], options), contrasted=groups)
        return METHODS[method].run(comparison, is_asked=False)

    def _estimate_target(
        self,
        methods: list[str],
        is_asked: bool,
        options: MethodOptions,
        item: tuple[Any, Any],
        listener: Listener = ignore,
    ) -> TargetResult:
        name, fits, source = item[0], self.fits, self.fits.source.description
        comparison = self._comparison(*item, options, listener)
        target = comparison.target
        findings = {method: METHODS[method].run(comparison, is_asked) for method in methods}
        weights = {key: each.weights for key, each in findings.items() if each.weights is not None}
        has_scores = any(METHODS[method].uses_scores for method in methods)
        found = target_result(name, comparison.sums, findings, source, fits.support)
        in_source = {
            g.label: (g.at, int(g.among(fits.sample.columns).sum())) for g in target.groups
        }
        return replace(
            found,
            small_groups=found.small_groups | too_small(in_source),
            balance=balance_table(
                fits.basis, source.fields, comparison.pair, fits.squares, weights
            ),
            overlap=overlap_table(comparison.propensity) if has_scores else None,
        )


SOURCE_KEYWORDS = tuple(signature(MeanStudy).parameters)[1:]
