"""What `simulate` returns."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ..data import numbers
from ..data.notes import Note
from ..result import Result
from ..runtime.progress import Progress
from .experiment import EFFICIENT, TARGET_ONLY_METHOD, Record

_CELL_COLUMNS = ("propensity", "intensity")


@dataclass(frozen=True, eq=False, repr=False)
class SimulationResult(Result):
    """The estimates of every replicate, and how they fell around the truth."""

    scenario: str
    description: str
    settings: Mapping[str, Any]
    truth: float
    predicted_gain: float
    level: float
    seed: int
    records: Sequence[Record]
    notes: list[Note] = field(default_factory=list)

    def draws(self) -> pd.DataFrame:
        """A row for each replicate and method."""
        draws = pd.DataFrame(self.records)
        draws["error"] = draws["estimate"] - self.truth
        draws["covered"] = (draws["ci_low"] <= self.truth) & (self.truth <= draws["ci_high"])
        return draws

    def table(self) -> pd.DataFrame:
        """A row for each method. A column ending in `_se` is a Monte Carlo standard error.

        `coverage` is of the `intervals`, since a draw may give none, as with no event for an AUC.
        `gain` is one minus the ratio of the method's variance to target-only's, and
        `predicted_gain` is what the efficiency bound gives with the true nuisance functions.
        """
        draws = self.draws()
        keys = [*(name for name in _CELL_COLUMNS if name in draws), "method"]
        rows = [
            {**dict(zip(keys, key, strict=True)), **self._summarise(part)}
            for key, part in draws.groupby(keys, sort=False)
        ]
        table = pd.DataFrame(rows)
        if (alone := table["method"] == TARGET_ONLY_METHOD).any():
            table["gain"] = 1 - table["sd"] ** 2 / (table["sd"][alone].iloc[0] ** 2 or math.nan)
            table["predicted_gain"] = np.where(
                table["method"] == EFFICIENT, self.predicted_gain, math.nan
            )
        return table

    def _summarise(self, draws: pd.DataFrame) -> dict[str, float]:
        error = draws["error"].dropna()
        rejects = draws["p_value"].dropna() < 1 - self.level
        covered = draws["covered"][draws["ci_low"].notna()]
        rmse = math.sqrt((error**2).mean())
        return {
            "replicates": len(draws),
            "intervals": len(covered),
            "truth": self.truth,
            "bias": error.mean(),
            "bias_se": error.sem(),
            "sd": error.std(),
            "rmse": rmse,
            "rmse_se": (error**2).sem() / (2 * rmse) if rmse else 0.0,
            "mae": error.abs().mean(),
            "mae_se": error.abs().sem(),
            "coverage": covered.mean(),
            "coverage_se": covered.sem(),
            "width": (draws["ci_high"] - draws["ci_low"]).mean(),
            "rejection": rejects.mean(),
            "rejection_se": rejects.sem(),
        }

    def summary(self) -> str:
        """What was simulated, and its true value."""
        return f"{self.description} The truth is {numbers.number(self.truth)}."

    def _printed(self) -> tuple[str, pd.DataFrame]:
        return self.summary(), self.table().drop(columns=["truth", "sd", "mae", "mae_se", "width"])


@dataclass(frozen=True)
class ReplicatesDone(Progress):
    """More replicates have arrived; `result` holds all of them so far."""

    result: SimulationResult
