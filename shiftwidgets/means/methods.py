"""The methods of `estimate_mean`: how each estimates, and which options it can use."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from ..crossfit.quantiles import Quantile
from ..data.errors import InputError, NotApplicable, listing
from ..data.table import as_list
from .comparison import Comparison
from .doubly_robust import doubly_robust
from .estimand import MeanEstimand
from .group_estimate import model_estimates
from .outcome.model import OutcomeModel
from .published.margins import Margins
from .questions import TOTAL, check_statistics
from .table_comparison import TableComparison
from .target_result import Finding
from .weighted_means import by_subgroup, calibrated, chen_li_wu, inverse_chances, naive, weighted
from .weighting.weights import inverse_odds, kernel_weighted, subclassified, trimmed

_OUTCOME, _PROPENSITY = "outcome_learner", "propensity_learner"


@dataclass(frozen=True)
class Method:
    """A method that can `weigh` the source with no outcome is given those weights to `estimate`."""

    estimate: Callable[..., Finding]
    options: tuple[str, ...] = ()
    weigh: Callable[[Any], Any] | None = None
    needs_rows: bool = True
    has_quantiles: bool = True

    def weighting(self, comparison: Comparison) -> Any:
        self._check(comparison)
        weigh = self.weigh
        return weigh and comparison.once(self, lambda: weigh(comparison))

    def run(self, comparison: Comparison, estimand: MeanEstimand) -> Finding:
        by = self.weighting(comparison)
        if isinstance(estimand.statistic, Quantile) and not self.has_quantiles:
            able = [name for name, method in METHODS.items() if method.has_quantiles]
            raise NotApplicable(f"A model of the mean gives no quantile. Use {listing(able, 20)}.")
        return self.estimate(comparison, estimand, *([by] if by else []))

    def _check(self, comparison: Comparison) -> None:
        if self.needs_rows and not isinstance(comparison, TableComparison):
            raise NotApplicable(
                'Margins have no rows for a model to read. Use "raking", or give the target as '
                "Counts or as a table."
            )

    @property
    def uses_scores(self) -> bool:
        """Whether it reads the comparison's propensity score."""
        return _PROPENSITY in self.options and self.estimate is not doubly_robust


def _modelled(comparison: TableComparison, estimand: MeanEstimand, model: OutcomeModel) -> Finding:
    source, level = estimand.source, comparison.options.level
    sums = comparison.sums_under(model, source.mean)
    is_total, support = estimand.statistic == TOTAL, comparison.rows.support
    return Finding(model_estimates(sums, source, support, model, level, is_total))


def _mcboost(comparison: TableComparison, estimand: MeanEstimand) -> Finding:
    fit = estimand.fits.boosted(comparison.options.boosting, estimand.listener)
    remark = " ".join(note.text for note in fit.notes)
    found = _modelled(comparison, estimand, fit.model)
    return replace(found, records=fit.records, remark=remark, tilts=fit.tilts)


def _by_model(estimate: Callable[..., Finding], *options: str, weigh: Any = None) -> Method:
    return Method(estimate, (_OUTCOME, *options), weigh, has_quantiles=False)


METHODS = {
    "naive": Method(naive, needs_rows=False),
    "raking": Method(calibrated, ("bounds",), lambda c: c.calibration(False), needs_rows=False),
    "poststratification": Method(
        calibrated, ("bounds",), lambda c: c.calibration(True), needs_rows=False
    ),
    "ipsw": Method(weighted, (_PROPENSITY,), lambda c: inverse_odds(c.propensity)),
    "ipsw_trimmed": Method(
        weighted, (_PROPENSITY, "trim"), lambda c: trimmed(c.propensity, c.options.trim)
    ),
    "ipsw_subgroup": Method(by_subgroup, (_PROPENSITY,)),
    "subclassification": Method(
        weighted, (_PROPENSITY, "classes"), lambda c: subclassified(c.propensity, c.options.classes)
    ),
    "kernel": Method(
        weighted,
        (_PROPENSITY, "bandwidth"),
        lambda c: kernel_weighted(c.propensity, c.options.bandwidth),
    ),
    "chen_li_wu": _by_model(chen_li_wu, weigh=inverse_chances),
    "doubly_robust": Method(doubly_robust, (_OUTCOME, _PROPENSITY, "folds")),
    "imputation": _by_model(lambda c, e: _modelled(c, e, e.fits.plain)),
    "hybrid": _by_model(
        lambda c, e: _modelled(c, e, e.fits.reweighted(c.propensity.odds)), _PROPENSITY
    ),
    "mcboost": _by_model(_mcboost, "auditor", "mcboost", "folds"),
}
_OPTIONS = dict.fromkeys(*method.options for method in METHODS.values())


def check_methods(
    method: Any, targets: Mapping[Any, Any], has_outcome: bool = True, statistic: Any = None
) -> list[str]:
    """The methods asked for, or the default for such targets and statistics."""
    able = [name for name, each in METHODS.items() if has_outcome or each.weigh]
    has_rows = not all(isinstance(each, Margins) for each in targets.values())
    if method is None:
        if not has_outcome or any(isinstance(each, Margins) for each in targets.values()):
            return ["raking"]
        has_quantile = any(isinstance(each, Quantile) for each in check_statistics(statistic))
        return ["doubly_robust" if has_quantile else "mcboost"]
    if isinstance(method, str) and method == "all":
        return [name for name in able if has_rows or not METHODS[name].needs_rows]
    methods = as_list(method)
    if not methods or not all(isinstance(name, str) and name in able for name in methods):
        when = "" if has_outcome else "With no outcome, "
        raise InputError(
            f'{when}method must be "all" or among {listing(able, 20)}; got {method!r}.'
        )
    return list(dict.fromkeys(methods))


def idle_options(methods: list[str], options: Mapping[str, Any]) -> list[str]:
    """The options that are given, and that none of `methods` would use."""
    given = [name for name in _OPTIONS if options.get(name) is not None]
    used = {*METHODS[name].options for name in methods}
    if used & {_OUTCOME, _PROPENSITY} & set(given):
        # A user's learner is scored out of fold.
        used.add("folds")
    return [name for name in given if name not in used]


def check_options(methods: list[str], options: Mapping[str, Any]) -> None:
    for option in idle_options(methods, options):
        users = [name for name, method in METHODS.items() if option in method.options]
        raise InputError(
            f"{option} has no effect on {listing(methods, 20)}. Leave it out, or add one of the "
            f"methods that use it: {listing(users, 20)}."
        )
