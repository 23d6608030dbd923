"""Every method and outcome for one target."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any

from ..data.errors import InputError, NotApplicable
from ..data.notes import Note, Topic
from ..inference.overlap import Caution, Trouble
from ..runtime.parallel import stream
from ..runtime.progress import Listener, Progress, ignore
from .comparison import Comparison
from .estimand import MeanEstimand
from .group_estimate import GroupEstimate
from .methods import METHODS
from .observed import observed_figures, observed_sums
from .questions import TOTAL
from .respondents import Respondents
from .table_comparison import TableComparison
from .target_result import Finding, TargetResult, shares_adding_up, target_result
from .weighting.balance import overlap_table
from .weights_result import Weighing

_ROWS_WORTH_THREADS = 100_000

Found = tuple[Weighing, list[TargetResult]]


@dataclass(frozen=True, eq=False)
class Plan:
    """Unless each method `is_asked` for by name, one that does not apply gives empty rows."""

    methods: list[str]
    is_asked: bool
    estimands: Sequence[MeanEstimand]
    n_jobs: int | None


def estimate_target(plan: Plan, comparison: Comparison, listener: Listener) -> Found:
    if any(each.statistic == TOTAL for each in plan.estimands):
        comparison.extent.size(comparison.name)
    try:
        weightings = {name: _weighting(plan, name, comparison) for name in plan.methods}
        results = _results(plan, comparison, listener)
        return _weighing(plan, comparison, weightings, results), results
    except NotApplicable as error:
        raise NotApplicable(f'Target "{comparison.name}": {error}') from error


def without_unmet(found: dict[Any, Found]) -> dict[Any, Found]:
    """Among "all", a method that meets no target's margins has a note, and no rows."""
    met = {*weighing.weights for weighing, _ in found.values()}
    unmet = {name for name, each in METHODS.items() if "bounds" in each.options} - met

    def kept(result: TargetResult) -> TargetResult:
        return replace(
            result, findings={k: x for k, x in result.findings.items() if k not in unmet}
        )

    return {
        name: (weighing, list(map(kept, results))) for name, (weighing, results) in found.items()
    }


def _weighting(plan: Plan, method: str, comparison: Comparison) -> Any:
    """The weights of all rows, None for a method without any, or why there are none."""
    try:
        return METHODS[method].weighting(comparison)
    except NotApplicable as error:
        if plan.is_asked:
            raise
        return error


def _results(plan: Plan, whole: Comparison, listener: Listener) -> list[TargetResult]:
    """Outcomes with the same rows are taken together, so that few weights are held at once."""
    estimands, found = plan.estimands, dict[int, TargetResult]()
    by_rows: dict[Respondents, list[int]] = {}
    for at, each in enumerate(estimands):
        by_rows.setdefault(each.fits.source.rows, []).append(at)
    is_long = len(whole.rows) >= _ROWS_WORTH_THREADS and not any(
        METHODS[name].needs_rows for name in plan.methods
    )
    for rows, (first, *rest) in by_rows.items():
        work = partial(_result, plan, whole.among(rows))
        found[first] = work(replace(estimands[first], listener=ignore if found else listener))
        others = [estimands[at] for at in rest]
        done = stream(work, others, plan.n_jobs) if is_long else map(work, others)
        for at, result in zip([first, *rest], chain([found[first]], done), strict=True):
            found[at] = result
            if estimands[1:]:
                listener(Progress("Outcomes", len(found), len(estimands)))
    about = [(each.source, each.statistic) for each in estimands]
    return shares_adding_up(about, [found[at] for at in range(len(estimands))])


def _result(plan: Plan, comparison: Comparison, estimand: MeanEstimand) -> TargetResult:
    findings, source = {}, estimand.source
    for method in plan.methods:
        try:
            findings[method] = METHODS[method].run(comparison, estimand)
        except NotApplicable as error:
            # One question that few answered must not cost the others their estimates.
            is_partial = comparison.rows.positions is not None and METHODS[method].weigh
            if plan.is_asked and not is_partial:
                raise
            lack = Caution(Trouble.NOT_APPLICABLE, "see the notes")
            empty = [GroupEstimate.lacking(group.label, 0, lack) for group in comparison.groups]
            findings[method] = Finding(empty, remark=str(error), is_refused=plan.is_asked)
    observed, small = dict[str, float](), comparison.small_groups()
    if (y := comparison.observed(source)) is not None:
        assert isinstance(comparison, TableComparison)
        sums = observed_sums(comparison.target, y)
        observed, hidden = observed_figures(sums, estimand.statistic, comparison.target, y)
        small = small | hidden
    return target_result(findings, observed, small, source, is_alone=not plan.estimands[1:])


def _weighing(
    plan: Plan, comparison: Comparison, weightings: dict[str, Any], results: list[TargetResult]
) -> Weighing:
    weights, notes = dict[str, Any](), comparison.notes()
    of_all_rows = (
        each
        for each, of in zip(results, plan.estimands, strict=True)
        if of.fits.source.rows is comparison.rows
    )
    findings = next((each.findings for each in of_all_rows), {})
    for method, by in weightings.items():
        if remark := str(by) if isinstance(by, InputError) else by and by.remark:
            notes.append(Note(Topic.WEIGHTS, f"{method}: {remark}"))
        found = getattr(by or findings.get(method), "weights", None)
        weights |= {} if found is None else {method: found}
    has_scores = any(METHODS[method].uses_scores for method in plan.methods)
    overlap = None
    if has_scores and isinstance(comparison, TableComparison):
        overlap = overlap_table(comparison.propensity)
    balance = comparison.balance(weights)
    return Weighing(comparison.extent, notes, weights, balance, overlap)
