"""The adaptability experiment: each method's error as a resampled source drifts from the target."""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np
import pandas as pd
from scipy.special import expit
lazy from sklearn import config_context
lazy from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from ..means.study import MeanStudy
from .experiment import Record
from .resampling import PROPENSITIES, Tilt, Universe

_WITH_DEFAULTS = {
    "naive": "naive",
    "ipsw": "IPSW",
    "ipsw_trimmed": "IPSW, trimmed",
    "mcboost": "MCBoost",
}


@cache
def simulated_survey() -> Universe:
    """Simulated voters, whose turnout has a curve and an interaction."""
    rng, n = np.random.default_rng(0), 20_000
    age, interest, income = rng.normal(size=(3, n))
    graduate = rng.random(n) < expit(income - 0.5)
    log_odds = 0.9 * age - 0.2 * age**2 + 0.8 * interest + 0.5 * age * interest + 0.7 * graduate
    columns = {"age": age, "interest": interest, "income": income, "graduate": graduate}
    table = pd.DataFrame({**columns, "voted": rng.random(n) < expit(log_odds - 0.4)})
    return Universe(table, outcome="voted", loss="mean")


class Adaptability:
    """The source is drawn with weights odds^intensity, for each kind of propensity."""

    predicted_gain = math.nan

    def __init__(
        self, universe: Universe, n_target: int, n_source: int, intensity: Sequence[float]
    ) -> None:
        self.truth = universe.truth
        self._outcome, self._features = universe.outcome, universe.features
        self._table = universe.frame.copy()
        self._table[self._outcome.name] = self._outcome.values
        self._sizes = n_target, n_source
        self._log_odds = {kind: universe.index(kind) for kind in PROPENSITIES}
        self._settings = [(kind, float(q)) for kind in PROPENSITIES for q in np.ravel(intensity)]
        self.cells = len(self._settings)

    def run(self, rng: np.random.Generator, cell: int, level: float) -> list[Record]:
        (kind, intensity), (n_target, n_source) = self._settings[cell], self._sizes
        source = self._table.take(Tilt(intensity * self._log_odds[kind]).draw(rng, n_source))
        target = self._table[self._features].take(rng.integers(len(self._table), size=n_target))
        forest = RandomForestClassifier if self._outcome.kind == "binary" else RandomForestRegressor
        seed = int(rng.integers(2**31))
        large, small = (forest(n_estimators=count, min_samples_leaf=5) for count in (50, 20))
        plain, forested, halved = (
            MeanStudy(
                source,
                outcome=self._outcome.name,
                features=self._features,
                outcome_learner=learner,
                missing=[],
                folds=folds,
                random_state=seed,
                n_jobs=1,
            )
            # A weighted forest has no out-of-bag predictions, and is grown again for each fold.
            for learner, folds in ((None, None), (large, None), (small, 2))
        )
        runs = [
            (plain, _WITH_DEFAULTS, None),
            (forested, {"imputation": "forest"}, None),
            (halved, {"hybrid": "forest, hybrid"}, None),
            (forested, {"mcboost": "forest, MCBoost ridge"}, "ridge"),
            (forested, {"mcboost": "forest, MCBoost tree"}, "tree"),
        ]
        cell_columns = {"propensity": kind, "intensity": intensity, "p_value": math.nan}
        records = []
        for study, names, auditor in runs:
            with config_context(assume_finite=True, skip_parameter_validation=True):
                table = study.estimate(target, list(names), auditor=auditor, level=level).table()
            table["method"] = table["method"].map(names)
            figures = table[["method", "estimate", "se", "ci_low", "ci_high"]]
            records += figures.assign(**cell_columns).to_dict("records")
        return records
