"""Source weights from a propensity score: inverse odds, capped, by class, and by kernel."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit

from ...data.arrays import BoolArray, FloatArray, IntArray
from ...inference.estimate import Estimate
from .kernel import kernel_match
from .propensity import Propensity

# Given values on the source, their average at each source row's score and each target row's.
Smoother = Callable[[FloatArray], tuple[FloatArray, FloatArray]]


@dataclass(frozen=True, eq=False)
class Weighting:
    """Weights for the source rows, with what their standard error needs.

    Attributes
    ----------
    responsive
        How fast each weight falls as its row's log odds of being a source row rise.
    smoother
        For weights that hand the target's own weights to source rows with a similar score.
    neighbourless
        The target rows that such weights leave out.
    """

    weights: FloatArray
    propensity: Propensity
    responsive: FloatArray
    smoother: Smoother | None = None
    neighbourless: BoolArray | bool = False
    remark: str = ""

    @cached_property
    def unmatched(self) -> FloatArray:
        """How far each target row is without a source row to stand for it."""
        return np.maximum(self.propensity.unmatched, self.neighbourless)

    def mean(self, values: FloatArray, members: BoolArray) -> Estimate:
        """The weighted mean over `members`, with the influence of source rows, then target rows.

        The influence includes the target's noise, and that of the fitted propensity. A logistic
        fit removes some of the source's noise; any other learner is given no credit for that.
        """
        pair, total = self.propensity.pair, self.weights @ members
        mean = float(self.weights @ (values * members) / total)
        centred = members * (values - mean) / total
        on_target: FloatArray = np.zeros(pair.target.count)
        if self.smoother is not None:
            expected, on_target = self.smoother(centred)
            centred, on_target = centred - expected, on_target * pair.target_weights
        lever = -self.propensity.bread @ pair.source.sum(self.responsive * centred)
        source_score, target_score = self.propensity.scores()
        on_source = self.weights * centred
        if self.propensity.is_logistic:
            on_source += source_score * pair.source.times(lever)
        on_target = on_target + target_score * pair.target.times(lever)
        return Estimate(mean, np.append(on_source, on_target))


def inverse_odds(propensity: Propensity) -> Weighting:
    odds, base = propensity.odds, propensity.pair.source_weights
    return Weighting(odds + base if propensity.pseudo else odds, propensity, odds)


def trimmed(propensity: Propensity, quantile: float) -> Weighting:
    weights = propensity.odds
    cap = np.quantile(weights, quantile)
    capped = weights > cap * (1 + 1e-9)
    kept = np.minimum(weights, cap)
    remark = (
        f"{capped.sum():,} weights were capped at their {quantile:g} quantile, "
        f"{cap / kept.mean():.3g} times the mean weight."
    )
    return Weighting(kept, propensity, kept * ~capped, remark=remark)


def subclassified(propensity: Propensity, classes: int) -> Weighting:
    pair, links = propensity.pair, (propensity.source_link, propensity.target_link)
    source, target = _classes(*links, classes)
    mass = np.bincount(source, pair.source_weights)
    weights = pair.source_weights * (np.bincount(target, pair.target_weights) / mass)[source]

    def class_means(values: FloatArray) -> tuple[FloatArray, FloatArray]:
        means = np.bincount(source, pair.source_weights * values) / mass
        return means[source], means[target]

    merged = f"{classes} classes were merged into {len(mass)}, so that each holds both samples."
    return Weighting(
        weights, propensity, weights, class_means, remark=merged if len(mass) < classes else ""
    )


def _classes(source: FloatArray, target: FloatArray, count: int) -> tuple[IntArray, IntArray]:
    """Cut the pooled scores at their quantiles, dropping cuts until each class holds both."""
    edges = np.unique(np.quantile(np.append(source, target), np.arange(1, count) / count))
    while True:
        sides = np.searchsorted(edges, source), np.searchsorted(edges, target)
        fewest = np.minimum(*(np.bincount(side, minlength=len(edges) + 1) for side in sides))
        if fewest.min() > 0:
            return sides
        edges = np.delete(edges, min(int(fewest.argmin()), len(edges) - 1))


def kernel_weighted(propensity: Propensity, bandwidth: float | None) -> Weighting:
    pair = propensity.pair
    scores = expit(propensity.source_link), expit(propensity.target_link)
    match = kernel_match(*scores, pair.source_weights, pair.target_weights, bandwidth)
    remark = f"The bandwidth is {match.bandwidth:.3g}."
    if not match.matched.all():
        remark += f" {np.count_nonzero(~match.matched):,} target rows have no neighbour."
    return Weighting(match.weights, propensity, match.weights, match.smooth, ~match.matched, remark)
