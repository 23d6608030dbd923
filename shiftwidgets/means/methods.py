"""The methods of `estimate_mean`: how each estimates, and which options it can use."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from ..data.errors import InputError, listing
from ..data.table import as_list
from ..inference.overlap import Caution, Trouble
from .comparison import Comparison
from .doubly_robust import doubly_robust
from .group_estimate import GroupEstimate, model_estimates
from .outcome.model import OutcomeModel
from .target_result import Finding
from .weighted_means import NotApplicable, by_subgroup, chen_li_wu, naive, weighted
from .weighting.weights import inverse_odds, kernel_weighted, subclassified, trimmed

_OUTCOME, _PROPENSITY = "outcome_learner", "propensity_learner"


@dataclass(frozen=True)
class Method:
    estimate: Callable[[Comparison], Finding]
    options: tuple[str, ...] = ()

    def run(self, comparison: Comparison, is_asked: bool) -> Finding:
        """Among "all", a method that does not apply to the target gives empty rows."""
        try:
            return self.estimate(comparison)
        except NotApplicable as error:
            if is_asked:
                raise
            lack = Caution(Trouble.NOT_APPLICABLE, "see the notes")
            empty = [GroupEstimate.lacking(g.label, 0, lack) for g in comparison.target.groups]
            return Finding(empty, remark=str(error))

    @property
    def uses_scores(self) -> bool:
        """Whether it reads the comparison's propensity score."""
        return _PROPENSITY in self.options and self.estimate is not doubly_robust


def _modelled(comparison: Comparison, model: OutcomeModel) -> Finding:
    fits, level = comparison.fits, comparison.options.level
    sums = comparison.sums_under(model)
    return Finding(model_estimates(sums, fits.source.description, fits.support, model, level))


def _mcboost(comparison: Comparison) -> Finding:
    fit = comparison.fits.boosted(comparison.options.boosting, comparison.listener)
    remark = " ".join(note.text for note in fit.notes)
    return replace(
        _modelled(comparison, fit.model), records=fit.records, remark=remark, tilts=fit.tilts
    )


METHODS = {
    "naive": Method(naive),
    "ipsw": Method(lambda c: weighted(c, inverse_odds(c.propensity)), (_PROPENSITY,)),
    "ipsw_trimmed": Method(
        lambda c: weighted(c, trimmed(c.propensity, c.options.trim)), (_PROPENSITY, "trim")
    ),
    "ipsw_subgroup": Method(by_subgroup, (_PROPENSITY,)),
    "subclassification": Method(
        lambda c: weighted(c, subclassified(c.propensity, c.options.classes)),
        (_PROPENSITY, "classes"),
    ),
    "kernel": Method(
        lambda c: weighted(c, kernel_weighted(c.propensity, c.options.bandwidth)),
        (_PROPENSITY, "bandwidth"),
    ),
    "chen_li_wu": Method(chen_li_wu, (_OUTCOME,)),
    "doubly_robust": Method(doubly_robust, (_OUTCOME, _PROPENSITY, "folds")),
    "imputation": Method(lambda c: _modelled(c, c.fits.plain), (_OUTCOME,)),
    "hybrid": Method(
        lambda c: _modelled(c, c.fits.reweighted(c.propensity.odds)), (_OUTCOME, _PROPENSITY)
    ),
    "mcboost": Method(_mcboost, (_OUTCOME, "auditor", "mcboost", "folds")),
}
_OPTIONS = dict.fromkeys(option for method in METHODS.values() for option in method.options)


def check_methods(method: Any) -> list[str]:
    methods = as_list(METHODS if isinstance(method, str) and method == "all" else method)
    if not methods or not all(isinstance(name, str) and name in METHODS for name in methods):
        raise InputError(f'method must be "all" or among {listing(METHODS, 20)}; got {method!r}.')
    return list(dict.fromkeys(methods))


def idle_options(methods: list[str], options: Mapping[str, Any]) -> list[str]:
    """The options that are given, and that none of `methods` would use."""
    given = [name for name in _OPTIONS if options.get(name) is not None]
    used = {option for name in methods for option in METHODS[name].options}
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
