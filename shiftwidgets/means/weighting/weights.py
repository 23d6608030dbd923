"""Source weights from a propensity score: inverse odds, capped, by class, and by kernel."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit

from ...data.arrays import BoolArray, FloatArray, IntArray
from ...learning.glm.ridge import inverse
from .kernel import kernel_match
from .propensity import Propensity

# Given values on the source, their average at each source row's score and each target row's.
Smoother = Callable[[FloatArray], tuple[FloatArray, FloatArray]]
_LARGEST_LOG_ODDS = 30.0


@dataclass(frozen=True, eq=False)
class Weighting:
    """Weights for the source rows, with what their standard error needs.

    Attributes
    ----------
    responsive
        How fast each weight falls as its row's log odds of being a source row rise.
    smoother
        For weights that hand the target's own weights to source rows with a similar score.
    unmatched
        The target rows that no source row stands for.
    """

    weights: FloatArray
    propensity: Propensity
    responsive: FloatArray
    smoother: Smoother | None = None
    unmatched: BoolArray | None = None
    remark: str = ""

    @cached_property
    def _bread(self) -> FloatArray:
        return inverse(self.propensity.information())

    def mean(self, values: FloatArray, members: BoolArray) -> tuple[float, FloatArray, FloatArray]:
        """The weighted mean over `members`, and the influence of each source and target row.

        The influence includes the target's noise, and that of the fitted propensity.
        """
        pair, total = self.propensity.pair, self.weights @ members
        mean = float(self.weights @ (values * members) / total)
        centred = members * (values - mean) / total
        on_target: FloatArray = np.zeros(pair.target.count)
        if self.smoother is not None:
            expected, on_target = self.smoother(centred)
            centred, on_target = centred - expected, on_target * pair.target_weights
        lever = -self._bread @ pair.source.sum(self.responsive * centred)
        source_score, target_score = self.propensity.scores()
        return (
            mean,
            self.weights * centred + source_score * pair.source.times(lever),
            on_target + target_score * pair.target.times(lever),
        )


def inverse_odds(propensity: Propensity) -> Weighting:
    base = propensity.pair.source_weights
    odds = base * np.exp(-propensity.source_link.clip(-_LARGEST_LOG_ODDS, _LARGEST_LOG_ODDS))
    return Weighting(odds + base if propensity.pseudo else odds, propensity, odds)


def trimmed(propensity: Propensity, quantile: float) -> Weighting:
    weights = inverse_odds(propensity).weights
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

    remark = f"{classes} classes were merged into {len(mass)}, so that each holds both samples."
    return Weighting(
        weights, propensity, weights, class_means, remark=remark * (len(mass) < classes)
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
