"""What each statistical correction buys: the same draws with it and without it.

python benchmarks/corrections.py [--draws 600] [--only NAME,...]
"""

import argparse
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any
from unittest.mock import patch

import awkward_data
import joblib
import means_coverage
import numpy as np
import pandas as pd
import risk_validation
from sklearn.neighbors import KNeighborsRegressor
from timing import show

import shiftwidgets as sw

_NO_WIDENING = "inference.intervals.Uncertainty.despite", lambda self, bias, level: self
# What to replace, and by what, to switch a correction off.
SWITCHES: dict[str, tuple[str, Any]] = {
    "lognormal floor": ("inference.intervals.lognormal_slope", lambda *_: -np.inf),
    "skewness of heavy rows": ("crossfit.guards.missing_skewness", lambda *_: 0.0),
    "skewness of the first block": ("crossfit.guards.first_block_skewness", lambda *_: 0.0),
    "bias plus noise": ("crossfit.nuisance._Fold._splits_squares", False),
    "shrinking an unshared block": ("crossfit.nuisance._as_far_as_trusted", lambda mean, *_: mean),
    "loose propensity": ("crossfit.problem.PROPENSITY_LOOSENESS", 1.0),
    "wide prior on predictions": ("learning.glm.model.favoured_rows", lambda *_: []),
    "bias of approximate weights": _NO_WIDENING,
    "bias of in-sample residuals": _NO_WIDENING,
    "leverage of a coefficient": ("risk.metrics.equation.leverage_of", lambda *_: 0.0),
    "constant chance of a label": ("crossfit.nuisance.LEAST_DEVIANCE", -np.inf),
    "closing check": ("learning.misfit.beyond_noise", lambda *_: 0.0),
    "loose level corrections": ("means.outcome.tables.LEVEL_LOOSENESS", 1.0),
    "penalty for a small target": (
        "means.weighting.propensity.pseudo_penalty",
        lambda source, target, terms: min(200 / target, 1.0),
    ),
}


def without(correction: str) -> Any:
    name, replacement = SWITCHES[correction]
    return patch(f"shiftwidgets.{name}", replacement)


def risk(cell: str, draws: int) -> dict[str, float]:
    *words, rows = cell.split()
    row = risk_validation.run_cell(risk_validation.Cell(*words, int(rows)), draws, seed=5)
    return {name: row[name] for name in ("coverage", "bias_in_sd", "rmse_ratio")}


def _coverage(limits: Any, truth: float) -> dict[str, float]:
    low, high = np.reshape(limits, (-1, 2)).T
    return {"coverage": np.mean((low <= truth) & (truth <= high)), "width": np.nanmean(high - low)}


def mean(method: str, at: int, draws: int) -> dict[str, float]:
    cell = means_coverage.CELLS[at]
    limits = [means_coverage.intervals(cell, [method], seed) for seed in range(draws)]
    return _coverage(limits, means_coverage.truth(cell, cell.shift))


def awkward_mean(name: str, method: str, draws: int) -> dict[str, float]:
    people = awkward_data.population(name)
    tables = (people.draw(2000, np.random.default_rng(seed)) for seed in range(draws))
    found = (sw.estimate_mean(*pair, outcome="y", method=method).table() for pair in tables)
    return _coverage([table[["ci_low", "ci_high"]] for table in found], people.truth)


def skewed_regressor(draws: int) -> dict[str, float]:
    limits = []
    for rng in map(np.random.default_rng, range(draws)):
        x = rng.lognormal(size=150)
        table = pd.DataFrame({"x": x, "y": x + np.sqrt(x) * rng.normal(size=150)})
        found = sw.estimate_risk(table, outcome="y", loss=sw.regression("x"), missing=[]).table()
        limits.append(found.loc[0, ["ci_low", "ci_high"]])
    return _coverage(limits, 1.0)


def random_labels(draws: int) -> dict[str, float]:
    limits = []
    for rng in map(np.random.default_rng, range(draws)):
        x = rng.normal(size=(1000, 5))
        table = pd.DataFrame(x).assign(
            y=np.where(np.arange(1000) < 50, x[:, 0] + rng.normal(size=1000), np.nan)
        )
        limits.append(sw.estimate_risk(table, outcome="y").table()[["ci_low", "ci_high"]])
    return _coverage(limits, 0.0)


def memorising_model(draws: int) -> dict[str, float]:
    """The nearest neighbour has no residual on its own rows, and flattens the trend."""
    limits = []
    for rng in map(np.random.default_rng, range(draws)):
        x = rng.normal(size=(500, 6))
        source = pd.DataFrame(x).assign(y=x.sum(axis=1) + rng.normal(size=500))
        target = pd.DataFrame(rng.normal(0.3, 1, (2000, 6))).assign(w=100.0)
        options = {"target_weights": "w", "outcome_learner": KNeighborsRegressor(1)}
        table = sw.estimate_mean(
            source, target, outcome="y", method="chen_li_wu", **options
        ).table()
        limits.append(table[["ci_low", "ci_high"]])
    return _coverage(limits, 1.8)


TRIALS: list[tuple[str, Callable[[int], dict[str, float]]]] = [
    ("lognormal floor", partial(risk, "feature_concept skewed 5 - 50")),
    ("skewness of heavy rows", partial(risk, "covariate skewed 5 strong 50")),
    ("skewness of the first block", partial(risk, "label skewed 5 strong 50")),
    ("bias plus noise", partial(risk, "covariate skewed 5 strong 50")),
    ("shrinking an unshared block", partial(risk, "feature_concept skewed 5 - 20")),
    ("loose propensity", partial(risk, "covariate rare insurance strong 50")),
    ("wide prior on predictions", partial(risk, "covariate rare 50 strong 50")),
    ("bias of approximate weights", partial(mean, "kernel", 8)),
    ("bias of in-sample residuals", memorising_model),
    ("leverage of a coefficient", skewed_regressor),
    ("constant chance of a label", random_labels),
    ("closing check", partial(awkward_mean, "night shifts", "ipsw")),
    ("loose level corrections", partial(awkward_mean, "postcodes, 250", "mcboost")),
    ("penalty for a small target", partial(mean, "chen_li_wu", 0)),
]


def _compare(correction: str, trial: Callable[[int], dict[str, float]], draws: int) -> list[Any]:
    warnings.simplefilter("ignore", sw.ShiftWarning)
    found = {"with": trial(draws)}
    with without(correction):
        found["without"] = trial(draws)
    return [{"correction": correction, "state": state, **row} for state, row in found.items()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=600)
    parser.add_argument("--only", default=",".join(SWITCHES))
    options = parser.parse_args()
    chosen = [trial for trial in TRIALS if trial[0] in options.only.split(",")]
    found = joblib.Parallel(-1)(joblib.delayed(_compare)(*each, options.draws) for each in chosen)
    show("Each correction", (row for pair in found for row in pair))


if __name__ == "__main__":
    main()
