"""How far the source's sites differ, in a form that any target can use without their rows."""

import math
from dataclasses import dataclass

import numpy as np

from ..data.arrays import IntArray
from ..inference.deviations import deviations, p_of_agreement
from ..inference.intervals import Uncertainty
from ..inference.spread import AcrossSites, Spread
from ..learning.sample import Sample


@dataclass(frozen=True, eq=False)
class SiteSpread:
    """`spread` is that of the sites' mean residuals, or None where none is allowed for.

    A learnt one for a binary outcome holds at the source's `rate`, and grows with p (1 - p).
    """

    spread: Spread | None
    count: int
    p_value: float
    rate: float | None = None

    @classmethod
    def of(cls, sample: Sample, sites: IntArray | None, stated: float | None) -> SiteSpread:
        rows = np.sort(sample.order)
        residuals = sample.y[rows] - sample.default_model.predict(sample.columns, rows)
        clusters = None if sample.clusters is None else sample.clusters[rows]
        codes = 0 * rows if sites is None else sites[rows]
        found = deviations(residuals, sample.weights[rows], codes, clusters)
        count, varies = len(found.sites), found.variances.all()
        p_value = p_of_agreement([found]) if varies else math.nan
        if stated or (stated is None and count > 1 and varies):
            rate = float(np.average(sample.y, weights=sample.weights))
            rate_matters = sample.binary and stated is None
            return cls(Spread.of(found, stated), count, p_value, rate if rate_matters else None)
        return cls(None, count, p_value)

    def allow(self, exact: Uncertainty) -> tuple[Uncertainty, float]:
        """The uncertainty for a new site, and the spread that it allows for."""
        if self.spread is None:
            return exact, 0.0
        spread = self.spread
        if self.rate is not None:
            # A rate near a bound is itself uncertain, so it is taken a standard error inward.
            p = (
                min(exact.value + exact.se, 0.5)
                if exact.value < 0.5
                else max(exact.value - exact.se, 0.5)
            )
            spread = spread.scaled(p * (1 - p) / (self.rate * (1 - self.rate)))
        return AcrossSites.of(exact, [spread.of_new_site()]), spread.median
