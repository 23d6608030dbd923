"""The chance of staying under observation, by a Cox model of the censoring.

With no feature in the model it is the reverse Kaplan-Meier curve, and the weights 1 / G(T-) then
give exactly the Kaplan-Meier and Aalen-Johansen estimates. An event comes before a censoring at
the same time.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..data.arrays import BoolArray, FloatArray, IntArray

_MOST_TERMS, _CENSORED_A_TERM = 12, 8
_PENALTY = 0.05
LARGEST_WEIGHT = 50.0


@dataclass(frozen=True, eq=False)
class RiskSets:
    """`exposure` counts the censoring times at which each row is at risk; a row that is
    `censored` leaves at the last of them."""

    exposure: IntArray
    censored: BoolArray
    weights: FloatArray

    @classmethod
    def of(cls, time: FloatArray, censored: BoolArray, weights: FloatArray) -> RiskSets:
        times = np.unique(time[censored])
        return cls(np.searchsorted(times, time) + censored, censored, weights)

    @cached_property
    def leaving(self) -> FloatArray:
        return np.bincount(self.exposure, self.weights * self.censored)[1:].astype(float)

    def at_risk(self, values: FloatArray) -> FloatArray:
        """At each censoring time, the sum of the values of those at risk."""
        return np.bincount(self.exposure, values)[:0:-1].cumsum()[::-1].astype(float)

    def so_far(self, steps: FloatArray) -> FloatArray:
        """For each row, the sum of the steps at the times when it was at risk."""
        return np.append(0, steps.cumsum())[self.exposure]

    def evidence(self, terms: FloatArray) -> FloatArray:
        """For each centred term, about the size of the log-rank statistic against leaving."""
        expected = self.weights * self.so_far(self.leaving / self.at_risk(self.weights))
        return np.abs(terms @ (self.weights * self.censored - expected)) / np.sqrt(
            terms**2 @ expected + 1e-12
        )


@dataclass(frozen=True, eq=False)
class CensoringModel:
    """`terms` has a row for each feature of the model."""

    sets: RiskSets
    terms: FloatArray
    coef: FloatArray

    @cached_property
    def risk(self) -> FloatArray:
        return np.exp((self.coef @ self.terms).clip(-10, 10))

    @cached_property
    def _mass(self) -> FloatArray:
        return self.sets.at_risk(self.sets.weights * self.risk)

    @cached_property
    def hazard(self) -> FloatArray:
        return self.sets.leaving / self._mass

    @cached_property
    def _staying(self) -> FloatArray:
        """The logarithm of the baseline's chance to stay, at each time."""
        return -self.hazard if len(self.coef) else np.log((1 - self.hazard).clip(1e-12))

    @property
    def inverse_chances(self) -> FloatArray:
        """1 / G(T-); a feature may not push it past a limit."""
        logs = -self.risk * self.sets.so_far(self._staying)
        return np.exp(np.minimum(logs, math.log(LARGEST_WEIGHT)) if len(self.coef) else logs)

    def _martingale(self, steps: FloatArray) -> FloatArray:
        """For each row, its weight times the sum of the steps against dN - risk x hazard."""
        sets = self.sets
        own = np.append(0, steps)[sets.exposure] * sets.censored
        return sets.weights * (own - self.risk * sets.so_far(steps * self.hazard))

    def _means(self, terms: FloatArray) -> FloatArray:
        sums = [self.sets.at_risk(self.sets.weights * self.risk * term) for term in terms]
        return np.reshape(sums, (len(terms), len(self._mass))) / self._mass

    def score_and_information(self, terms: FloatArray) -> tuple[FloatArray, FloatArray]:
        sets, means = self.sets, self._means(terms)
        expected = sets.weights * self.risk * sets.so_far(self.hazard)
        information = terms * expected @ terms.T - means * sets.leaving @ means.T
        return terms @ (sets.weights * sets.censored - expected), information + _PENALTY * np.eye(
            len(terms)
        )

    def spread(self, influence: FloatArray) -> FloatArray:
        """Add each row's influence through the baseline hazard, and through the coefficients."""
        sets, pull = self.sets, influence * self.risk
        later = sets.at_risk(pull) / self._mass
        if not len(self.coef):
            return influence + self._martingale(later * np.exp(-self._staying))
        means = self._means(self.terms)
        slopes = self.terms @ (pull * sets.so_far(self.hazard)) - means @ (later * sets.leaving)
        lever = np.linalg.solve(self.score_and_information(self.terms)[1], slopes)
        by_terms = lever @ self.terms * self._martingale(np.ones(len(later)))
        return influence + self._martingale(later - lever @ means) + by_terms


def fit_censoring(sets: RiskSets, candidates: FloatArray) -> CensoringModel:
    """Add, one by one, each of the `candidates` that a score test finds."""
    chosen: list[int] = []
    model = CensoringModel(sets, candidates[chosen], np.zeros(0))
    bar = 2 * math.log(max(len(candidates), 1)) + 3
    for _ in range(min(_MOST_TERMS, len(candidates), int(sets.censored.sum()) // _CENSORED_A_TERM)):
        score, information = model.score_and_information(candidates)
        shared = information[chosen]
        known = np.einsum("ij,ij->j", shared, np.linalg.solve(shared[:, chosen], shared))
        evidence = score**2 / (information.diagonal() - known + 1e-3 * information.diagonal())
        evidence[chosen] = 0
        if evidence.max() < bar:
            break
        chosen.append(int(evidence.argmax()))
        model = CensoringModel(sets, candidates[chosen], np.append(model.coef, 0))
        for _ in range(25):
            score, information = model.score_and_information(model.terms)
            step = np.linalg.solve(information, score - _PENALTY * model.coef)
            model = CensoringModel(
                sets, model.terms, model.coef + step / max(np.abs(step).max(), 1)
            )
            if np.abs(step).max() < 1e-7:
                break
    return model
