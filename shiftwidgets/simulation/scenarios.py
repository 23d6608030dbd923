"""Simulated populations whose risk is known by formula."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from ..data.arrays import FloatArray
from ..risk.shift import Shift
from .experiment import POPULATION, TARGET, WRONG_REGRESSION, WRONG_WEIGHTS, RiskExperiment
from .learners import FlattenedLine

# Nodes and weights that integrate against the standard normal distribution.
_NODES, _MASS = np.polynomial.hermite_e.hermegauss(80)
_MASS = _MASS / _MASS.sum()
_SOURCE_MEAN = -0.6
_SOURCES = 10
_WRONG = {
    WRONG_REGRESSION: {"outcome_learner": FlattenedLine(logistic=False, keep=0.3)},
    WRONG_WEIGHTS: {"propensity_learner": FlattenedLine(logistic=True, keep=0.0)},
}


def _gain(
    mass: FloatArray, mean: FloatArray, variance: FloatArray, shared_first: float, own: FloatArray
) -> float:
    """One minus the efficient variance over target-only's, from the moments of the loss given the
    first block. `shared_first` is the sources' share of the first block's rows, and `own` the
    target's share of the second's."""
    due, not_due = mass @ (mean - mass @ mean) ** 2, mass @ variance
    saved = shared_first * due + mass @ ((1 - own) * variance)
    return float(saved / (due + not_due)) if due + not_due > 1e-12 else 0.0


def regression(
    concept: bool,
    n_target: int,
    n_source: int,
    noise: float,
    model_quality: float,
    violation: float,
) -> RiskExperiment:
    """y = x1 + x2 / 2 + noise. The model is off by (1 - quality)(3 + 2 x1); the loss is squared."""

    def miss(x1: FloatArray) -> FloatArray:
        return (1 - model_quality) * (3 + 2 * x1)

    def draw(rng: np.random.Generator) -> pd.DataFrame:
        is_source = np.arange(n_target + n_source) >= n_target
        x = rng.normal(size=(3, len(is_source)))
        x[0] += is_source * (violation if concept else _SOURCE_MEAN)
        truth = x[0] + x[1] / 2
        y = truth + noise * rng.normal(size=len(truth))
        y = np.where(is_source, np.nan if concept else y + violation, y)
        columns = {"x1": x[0], "x2": x[1], "x3": x[2], "model": truth - miss(x[0]), "y": y}
        return pd.DataFrame({POPULATION: np.where(is_source, "source", TARGET), **columns})

    mean = noise**2 + miss(_NODES) ** 2
    variance = 2 * noise**4 + 4 * noise**2 * miss(_NODES) ** 2
    source_odds = n_source / n_target * np.exp(_SOURCE_MEAN * _NODES - _SOURCE_MEAN**2 / 2)
    if concept:
        gain = _gain(_MASS, mean, variance, n_source / (n_source + n_target), np.ones(len(_MASS)))
    else:
        gain = _gain(_MASS, mean, variance, 0.0, 1 / (1 + source_odds))
    return RiskExperiment(
        draw,
        "feature_concept" if concept else "covariate",
        {"outcome": "y", "features": ["x1", "x2", "x3"], "model": "model", "loss": "squared_error"},
        float(_MASS @ mean),
        gain,
        {WRONG_REGRESSION: _WRONG[WRONG_REGRESSION]} if concept else _WRONG,
    )


def label_shift(
    n_target: int, n_source: int, noise: float, model_quality: float, violation: float
) -> RiskExperiment:
    """30% of the target and 50% of the source have the event, which moves x1 by 1.5."""
    prevalence = np.array([0.3, 0.5])

    # Reached through its module, since pickle looks for a bare ufunc in whatever imported it.
    def score(x1: FloatArray) -> FloatArray:
        return special.expit(-0.85 + model_quality * 1.5 * (x1 - 0.75))

    def draw(rng: np.random.Generator) -> pd.DataFrame:
        is_source = np.arange(n_target + n_source) >= n_target
        y = (rng.random(len(is_source)) < prevalence[is_source * 1]) * 1.0
        x1 = 1.5 * y + noise * rng.normal(size=len(y)) + violation * is_source
        columns = {"x1": x1, "x2": rng.normal(size=len(y)), "model": score(x1), "y": y}
        return pd.DataFrame({POPULATION: np.where(is_source, "source", TARGET), **columns})

    losses = np.array([(y - score(1.5 * y + noise * _NODES)) ** 2 for y in (0, 1)])
    mean = losses @ _MASS
    target, source = (np.array([1 - share, share]) for share in prevalence)
    own = n_target * target / (n_target * target + n_source * source)
    return RiskExperiment(
        draw,
        "label",
        {"outcome": "y", "features": ["x1", "x2"], "model": "model", "loss": "brier"},
        float(target @ mean),
        _gain(target, mean, losses**2 @ _MASS - mean**2, 0.0, own),
        _WRONG,
    )


def sites(n_target: int, n_source: int, spread: float, violation: float) -> RiskExperiment:
    """y = x1 / 2 + x2 / 4 + noise + its site's effect; the estimand is the target's mean of y.

    Ten sources and the target draw their effects with the standard deviation `spread`, and the
    target lies `violation` further off. Effects are measured from the target's, so the truth is 0.
    """

    def draw(rng: np.random.Generator) -> pd.DataFrame:
        site = np.append(np.zeros(n_target, dtype=int), 1 + np.arange(n_source) % _SOURCES)
        effects = spread * rng.normal(size=_SOURCES + 1) + violation * (
            np.arange(_SOURCES + 1) == 0
        )
        x1, x2, noise = rng.normal(size=(3, len(site)))
        x1 += _SOURCE_MEAN / 2 * (site > 0)
        y = x1 / 2 + x2 / 4 + noise + effects[site] - effects[0]
        names = np.array([TARGET, *(f"source {at + 1}" for at in range(_SOURCES))])
        return pd.DataFrame({POPULATION: names[site], "x1": x1, "x2": x2, "y": y})

    arguments = {"outcome": "y", "features": ["x1", "x2"], "loss": "mean"}
    return RiskExperiment(draw, "covariate", arguments, 0.0)


def three_blocks(n_target: int, n_source: int, noise: float, violation: float) -> RiskExperiment:
    """x1, then x2 = 0.8 x1 + N(0, 1), then y = x1 + x2 + noise; the estimand is the mean of y.

    Source "lab" differs in x1 and shares x2; source "cohort" differs in both and shares y. The
    "direct" estimators regress y itself on x1 in the target, and not the fitted L_2.
    """
    sizes = [n_target, n_source // 2, n_source - n_source // 2]
    shift_1, shift_2 = 0.6, 0.5

    def draw(rng: np.random.Generator) -> pd.DataFrame:
        site = np.repeat([0, 1, 2], sizes)
        x1 = rng.normal(size=len(site)) + shift_1 * (site > 0)
        x2 = 0.8 * x1 + rng.normal(size=len(site)) + shift_2 * (site == 2)
        y = x1 + x2 + noise * rng.normal(size=len(site)) + violation * (site == 2)
        columns = {"x1": x1, "x2": x2, "y": np.where(site == 1, np.nan, y)}
        return pd.DataFrame({POPULATION: np.array([TARGET, "lab", "cohort"])[site], **columns})

    def wrong(regressions: list[int], weights: list[int]) -> dict[str, Any]:
        # Block k is conditioned on k - 1 columns.
        return {
            "outcome_learner": FlattenedLine(False, 0.3, [block - 1 for block in regressions]),
            "propensity_learner": FlattenedLine(True, 0.0, [block - 1 for block in weights]),
        }

    def own_share(distance: float, n_rows: int) -> float:
        odds = n_rows / n_target * np.exp(distance * _NODES - distance**2 / 2)
        return float(_MASS @ (1 / (1 + odds)))

    remaining = own_share(shift_1, sizes[1]) + noise**2 * own_share(
        np.hypot(shift_1, shift_2), sizes[2]
    )
    return RiskExperiment(
        draw,
        Shift({"z1": ["x1"], "z2": ["x2"], "z3": ["y"]}, {"z2": ["lab"], "z3": ["cohort"]}),
        {"outcome": "y", "features": ["x1", "x2"], "loss": "mean"},
        0.0,
        1 - (1.8**2 + remaining) / (1.8**2 + 1 + noise**2),
        {
            "right: regressions 2 and 3": wrong([], [2, 3]),
            "right: regression 2, weights 3": wrong([3], [2]),
            "right: weights 2, regression 3": wrong([2], [3]),
            "right: weights 2 and 3": wrong([2, 3], []),
            "direct regression": {"direct": True},
            "direct, right: regression 2, weights 3": {"direct": True, **wrong([3], [2])},
            "both wrong in block 2": wrong([2], [2]),
            "both wrong in block 3": wrong([3], [3]),
        },
    )
