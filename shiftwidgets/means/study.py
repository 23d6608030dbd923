"""A checked source that estimates the means of any targets, reusing its fits."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

import pandas as pd

from ..data.errors import InputError, check_fraction
from ..data.notes import Note, Topic
from ..data.table import as_frame
from ..learning.folds import as_seed
from ..mcboost.boosting import BoostSettings
from ..mcboost.trace import RoundRecord
from ..runtime.parallel import one_thread, stream, worker_count
from ..runtime.progress import Listener, Progress, ignore
from .comparison import Comparison
from .doubly_robust import doubly_robust
from .methods import USERS_OF, check_methods, check_options
from .outcome.model import OutcomeModel, model_lines, tally
from .result import MeanResult
from .source import read_source
from .source_fits import SourceFits
from .target import SurveyColumns, column_if_present, named_targets, read_target
from .target_result import TargetResult, check_sums, target_result
from .weighting.balance import balance_table, overlap_table

_APPROXIMATIONS = ("ipsw_trimmed", "subclassification", "kernel")
_ROWS_WORTH_THREADS = 20_000


@dataclass(frozen=True, eq=False)
class _Request:
    methods: list[str]
    models: Mapping[str, OutcomeModel]
    level: float
    options: Mapping[str, Any]


class MeanStudy:
    """The arguments are those of `estimate_mean` that bear on the source's fits."""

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
        folds: Any = None,
        positive: Any = None,
        random_state: int = 0,
        n_jobs: int | None = None,
    ) -> None:
        frame = as_frame(source, "source")
        self._index = source.index if isinstance(source, pd.DataFrame) else frame.index
        self._design = SurveyColumns(target_weights, cluster, strata)
        self._in_source = SurveyColumns(
            source_weights, *(column_if_present(frame, c) for c in (cluster, strata))
        )
        self._options = {"outcome_learner": outcome_learner, "folds": folds}
        worker_count(n_jobs)
        self._n_jobs = n_jobs
        seed = as_seed(random_state)
        read = read_source(
            frame,
            outcome=outcome,
            features=features,
            by=by,
            positive=positive,
            weights=source_weights,
            cluster=self._in_source.cluster,
            strata=self._in_source.strata,
            folds=folds,
            seed=seed,
            reserved=[column_if_present(frame, target_weights)],
        )
        self.fits = SourceFits(read, outcome_learner, seed, n_jobs)

    def estimate(
        self,
        targets: Any,
        method: Any = "mcboost",
        *,
        auditor: Any = None,
        propensity_learner: Any = None,
        trim: float | None = None,
        classes: int | None = None,
        bandwidth: float | None = None,
        level: float = 0.95,
        progress: Listener = ignore,
    ) -> MeanResult:
        """The listener hears each MCBoost round, then each finished target."""
        methods, level = check_methods(method), check_fraction("level", level)
        options = self._options | {
            "auditor": auditor,
            "propensity_learner": propensity_learner,
            "trim": trim,
            "classes": classes,
            "bandwidth": bandwidth,
        }
        check_options(methods, options)
        tables = named_targets(targets)
        fits, source = self.fits, self.fits.source
        models: dict[str, OutcomeModel] = {}
        records: tuple[RoundRecord, ...] = ()
        with one_thread():
            # Shared fits come first, so that targets running side by side never repeat one.
            if "mcboost" in methods:
                settings = BoostSettings("auto" if auditor is None else auditor)
                models["mcboost"], records = fits.boosted(settings, progress)
            if "imputation" in methods:
                models["imputation"] = fits.plain
            if "chen_li_wu" in methods:
                _ = fits.in_sample
            _ = fits.support, fits.squares
        work = partial(self._estimate_target, _Request(methods, models, level, options))
        is_long = len(source.rows) >= _ROWS_WORTH_THREADS and len(methods) > len(models)
        # The first target alone fits what the doubly robust method and the hybrid share.
        first, *rest = tables.items()
        found = {}
        outcomes = chain(
            stream(work, [first], 1), stream(work, rest, self._n_jobs, worthwhile=is_long)
        )
        for name, outcome in zip(tables, outcomes, strict=True):
            found[name] = outcome
            progress(Progress("Targets", len(found), len(tables)))
        return MeanResult(
            source.description,
            found,
            level,
            fits.seed,
            [*source.notes, *(note for each in found.values() for note in each.notes)],
            records,
            self._index,
            source.rows,
        )

    def _target_design(self, name: Hashable, frame: pd.DataFrame) -> SurveyColumns:
        """A cluster or strata column applies to the tables that have it; one of a pair must."""
        found = {}
        for role in ("cluster", "strata"):
            column = getattr(self._design, role)
            found[role] = column_if_present(frame, column)
            if (
                column is not None
                and found[role] is None
                and getattr(self._in_source, role) is None
            ):
                raise InputError(
                    f'{role}: neither the source nor target "{name}" has a column "{column}".'
                )
        folds = self._options["folds"]
        given = column_if_present(frame, folds) if isinstance(folds, str) else None
        return SurveyColumns(self._design.weights, folds=given, **found)

    def _estimate_target(self, request: _Request, item: tuple[Any, Any]) -> TargetResult:
        name, fits = item[0], self.fits
        frame = as_frame(item[1], f'Target "{name}"')
        source, support = fits.source.description, fits.support
        target = read_target(frame, name, source, fits.source.by, self._target_design(name, frame))
        tallies = {
            key: tally(target, source, support, model) for key, model in request.models.items()
        }
        counted = next(iter(tallies.values()), None) or tally(target, source, support, None)
        check_sums(name, counted, source, support)
        comparison = Comparison(fits, target, counted, request.level, request.options)
        lines, weights, remarks = {}, {}, []
        for method in request.methods:
            if method in tallies:
                model = request.models[method]
                lines[method] = model_lines(tallies[method], source, support, model, request.level)
            elif method == "hybrid":
                model = fits.reweighted(comparison.ipsw.weights)
                sums = tally(target, source, support, model)
                lines[method] = model_lines(sums, source, support, model, request.level)
            elif method == "doubly_robust":
                lines[method], weights[method] = doubly_robust(comparison)
            elif method in ("naive", "ipsw_subgroup"):
                each = comparison.naive if method == "naive" else comparison.own_model
                lines[method] = [each(group) for group in target.groups]
            else:
                weighting = comparison.weighting(method)
                weights[method] = weighting.weights
                remarks += [Note(Topic.WEIGHTS, f"{method}: {weighting.remark}")] * bool(
                    weighting.remark
                )
                lines[method] = [
                    comparison.chen_li_wu(group, weighting)
                    if method == "chen_li_wu"
                    else comparison.weighted(group, weighting, method in _APPROXIMATIONS)
                    for group in target.groups
                ]
        is_scored = set(request.methods) & set(USERS_OF["propensity_learner"]) - {"doubly_robust"}
        return target_result(
            name,
            counted,
            lines,
            source,
            support,
            remarks,
            weights=weights,
            balance=balance_table(
                fits.basis, source.fields, comparison.pair, fits.squares, weights
            ),
            overlap=overlap_table(comparison.propensity) if is_scored else None,
        )
