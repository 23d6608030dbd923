"""A user's table as the target population, with sources drawn from it under a chosen shift."""

from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..data.arrays import FloatArray, IntArray
from ..data.errors import InputError, listing
from ..data.missing import vetted_like
from ..data.table import as_frame, as_list
from ..learning.folds import shuffled_order
from ..learning.glm.model import fit_glm
from ..risk.models import name_models, needs_training
from ..risk.result import RiskResult
from ..risk.shift import TARGET_ONLY
from ..risk.study import Study
from .experiment import POPULATION, TARGET, RiskExperiment

PROPENSITIES = ("linear", "interaction", "tree")
_MIN_ROWS = 100
KEYWORDS = (
    "outcome",
    "features",
    "model",
    "loss",
    "loss_column",
    "positive",
    "missing",
    "threshold",
)


def _standardised(values: FloatArray) -> FloatArray:
    return ((values - values.mean()) / (values.std() or 1)).clip(-3, 3)


class Tilt:
    """Draws rows with replacement, in proportion to exp(log_weights)."""

    def __init__(self, log_weights: FloatArray) -> None:
        self.chances = np.exp(log_weights) / np.exp(log_weights).sum()
        self._cumulative = self.chances.cumsum()

    def draw(self, rng: np.random.Generator, count: int) -> IntArray:
        return np.searchsorted(self._cumulative[:-1], rng.random(count))


class Universe:
    """The labelled rows of a table. `truth` is the metric on all of them."""

    def __init__(self, data: Any, **arguments: Any) -> None:
        if unused := [name for name in arguments if name not in KEYWORDS]:
            raise InputError(f"simulate can use {listing(KEYWORDS)}, but not {listing(unused)}.")
        if len(as_list(arguments.get("loss"))) > 1:
            raise InputError("simulate takes one loss at a time.")
        models = name_models(arguments.get("model"), arguments.get("loss") == "miscoverage")
        if len(models) > 1 or any(map(needs_training, models.values())):
            raise InputError(
                "simulate takes one model: a column, a fitted estimator or a function."
            )
        frame = as_frame(data).assign(**{POPULATION: TARGET})
        study = Study(frame, population=POPULATION, target=TARGET, **arguments)
        if not study.question.labelled.all():
            frame = frame[study.question.labelled]
            study = Study(frame, population=POPULATION, target=TARGET, **arguments)
        question = study.question
        if len(frame) < _MIN_ROWS or question.outcome is None or not question.features:
            raise InputError(
                f"Resampling needs an outcome, features, and at least {_MIN_ROWS} labelled rows."
            )
        self.outcome = question.outcome
        self.features = question.features
        self.columns = [study.sample.column(name) for name in self.features]
        stored = [question.stored_loss.name] if question.stored_loss else question.stored
        kept = dict.fromkeys([*self.features, *stored, self.outcome.name])
        self.frame = study.sample.frame[list(kept)].reset_index(drop=True)
        self.arguments = {**arguments, "outcome": self.outcome.name, "features": self.features}
        self.arguments["missing"] = vetted_like(arguments.get("missing"))
        self.truth = float(RiskResult(study, TARGET_ONLY).table()["estimate"].iloc[0])

    def __len__(self) -> int:
        return len(self.frame)

    @cached_property
    def outcome_index(self) -> FloatArray:
        return _standardised(self.outcome.values)

    def index(self, kind: str = "linear", features: Sequence[Hashable] | None = None) -> FloatArray:
        """A standardised log odds, from the features alone, that matters to the outcome."""
        columns = [c for c in self.columns if features is None or c.name in features]
        order = shuffled_order(columns, np.arange(len(self)), 0)
        model = fit_glm(columns, order, self.outcome_index[order], logistic=False, rounds=0)
        design = model.design(columns, np.arange(len(self))).whole()[1:]
        if not len(design):
            raise InputError("Every feature is constant, so there is nothing to shift.")
        linear = _standardised(model.coef[1:] @ design)
        strongest = np.argsort(-np.abs(model.coef[1:]) * design.std(axis=1), kind="stable")
        first, second, third = (
            design[np.resize(strongest, 3)] * np.sign(model.coef[1:])[np.resize(strongest, 3), None]
        )
        if kind == "interaction":
            return _standardised(linear / 2 + _standardised(first * second))
        if kind == "tree":
            return _standardised(np.where(first > 0, 1.0 + (second > 0), -1.0 + (third > 0)))
        return linear

    def stack(self, rows: dict[str, IntArray]) -> pd.DataFrame:
        table = self.frame.take(np.concatenate(list(rows.values()))).reset_index(drop=True)
        sizes = [len(each) for each in rows.values()]
        table[POPULATION] = pd.Categorical.from_codes(
            np.repeat(range(len(rows)), sizes), list(rows)
        )
        return table


def source_tilt(universe: Universe, shift: str, intensity: float, violation: float) -> Tilt:
    """Rows drawn so satisfy the preset's assumption exactly, unless `violation` is not zero."""
    by_features, by_outcome = universe.index(), universe.outcome_index
    return Tilt(
        {
            "covariate": -intensity * by_features + violation * by_outcome,
            "label": intensity * by_outcome / 2 + violation * by_features,
            "feature_concept": violation * by_features,
            "label_concept": violation * by_outcome,
        }[shift]
    )


def resampled(
    universe: Universe, shift: str, n_target: int, n_source: int, intensity: float, violation: float
) -> RiskExperiment:
    tilt = source_tilt(universe, shift, intensity, violation)
    outcome = universe.outcome.name
    # Under concept shift the sources keep only the block that they share.
    hidden = {
        "feature_concept": [outcome],
        "label_concept": [name for name in universe.frame if name != outcome],
    }.get(shift, [])

    def draw(rng: np.random.Generator) -> pd.DataFrame:
        rows = {
            TARGET: rng.integers(len(universe), size=n_target),
            "source": tilt.draw(rng, n_source),
        }
        table = universe.stack(rows)
        if hidden:
            table[hidden] = table[hidden].iloc[:n_target]
        return table

    return RiskExperiment(draw, shift, universe.arguments, universe.truth)
