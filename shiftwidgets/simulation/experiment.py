"""An experiment on risk: draw a table, run each estimator on it, and record what it said."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from ..inference.estimate import Estimate
from ..risk.analysis import Analysis, Reading
from ..risk.study import Study

POPULATION, TARGET = "(population)", "target"
TARGET_ONLY_METHOD, EFFICIENT = "target only", "efficient"

EXACT_SHARING = "exact sharing"

Record = dict[str, Any]


@dataclass(frozen=True)
class RiskExperiment:
    """`variants` names further estimators by their learners. A replicate has `cells` runs."""

    draw: Callable[[np.random.Generator], pd.DataFrame]
    shift: Any
    arguments: Mapping[str, Any]
    truth: float
    predicted_gain: float = math.nan
    variants: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    cells: int = 1

    def run(self, rng: np.random.Generator, cell: int, level: float) -> list[Record]:
        table, seed = self.draw(rng), int(rng.integers(2**31))
        settings = {**self.arguments, "level": level, "random_state": seed, "n_jobs": 1}
        study, records = Study(table, population=POPULATION, target=TARGET, **settings), []
        study.question.tests_level = False
        grids = study.grids(self.shift)
        for method, learners in {EFFICIENT: {}, **self.variants}.items():
            alone, analysis = study.with_learners(**learners).analyse(grids)
            if method == EFFICIENT:
                records.append(_record(TARGET_ONLY_METHOD, _first(alone)))
            if exact := _first(analysis).exact:
                records.append(_record(EXACT_SHARING, replace(exact, test=_first(analysis).test)))
            elif method in (EFFICIENT, WRONG_REGRESSION):
                records.append(_record(method.replace(EFFICIENT, "plug-in"), _plug_in(analysis)))
            records.append(_record(method, _first(analysis)))
        return records


WRONG_REGRESSION = "efficient, wrong regression"
WRONG_WEIGHTS = "efficient, wrong weights"


def _first(analysis: Analysis) -> Reading:
    return next(iter(analysis.readings.values()))


def _plug_in(analysis: Analysis) -> Reading:
    """The mean of the fitted regression alone, with the interval that treats it as exact."""
    fit, quantity = analysis.fit, next(iter(analysis.quantities.values()))
    share = fit.shares[0]
    fitted = np.array([fit.levels(term, 0)[0] for term in fit.terms(quantity)])
    value, gradient = quantity.combine(fitted @ share)
    linear = gradient @ fitted
    error = analysis.engine.sampling.uncertainty(Estimate(value, share * (linear - share @ linear)))
    return Reading(value, error.se, *error.interval(analysis.level))


def _record(method: str, reading: Reading) -> Record:
    return {"method": method, **reading.figures, "p_value": reading.p_value}
