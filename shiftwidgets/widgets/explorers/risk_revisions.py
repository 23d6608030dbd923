"""What else must change when one of the risk explorer's pickers does."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from ...data.columns import read_numbers
from ...data.table import as_list
from ...risk.metrics.catalogue import THRESHOLDED
from ...risk.metrics.regression import Regression, regression
from ...risk.shift import PRESETS, TARGET_ONLY, Shift
from ...risk.study import Study
from ..core.controls import same
from .grid_edits import moved, put_back
from .history import Settings
from .pickers import regrouped
from .risk_choices import NewModel, built
from .risk_pickers import EXCLUSIVE, ROLES, RiskPickers, models_of


def _one_or_list(values: list[Any]) -> Any:
    return values if len(values) > 1 else next(iter(values), None)


def revised(
    pickers: RiskPickers, settings: Settings, name: str, value: Any, study: Study | None
) -> Settings:
    """Apply a pick, and drop whatever it makes meaningless."""
    if name in ("model", "rivals"):
        changes = _with_models(pickers, settings, name, value)
    elif name in ("loss", "more_losses"):
        old = pickers.losses(settings, study)
        new = [value, *old[1:]] if name == "loss" else [*old[:1], *value]
        changes = {"loss": _one_or_list(list(dict.fromkeys(new)))}
    elif name == "regressors":
        others = [x for x in pickers.losses(settings, study) if not isinstance(x, Regression)]
        changes = {"loss": _one_or_list([*others, *([regression(value)] if value else [])])}
    elif name in ("threshold", "more_thresholds"):
        old = as_list(settings["threshold"])
        new = [value, *old[1:]] if name == "threshold" else [old[0], *value]
        changes = {"threshold": _one_or_list(list(dict.fromkeys(new)))}
        changes["loss"] = _one_or_list(pickers.losses(settings, study))
    else:
        changes = regrouped(pickers.question(settings), name, value) or {name: value}
    if name == "time":
        changes |= _with_time(pickers, value)
    if name == "population" and value is None:
        changes |= {"target": None, "beside": [], "shift": TARGET_ONLY}
    if name in ROLES and value not in (None, settings[name]):
        changes |= _with_role(pickers, settings, name, value)
    if name in (*EXCLUSIVE, "cluster") and value != settings[name]:
        changes |= _with_places(settings, changes.get("shift", settings["shift"]), name, value)
    if name == "features" and isinstance(shift := settings["shift"], Shift):
        old = study.question.features if study else as_list(settings["features"])
        shift = moved(shift, [column for column in old if column not in value], None)
        placed = {*columns for columns in shift.blocks.values()}
        home = next(b for b in shift.blocks if shift.blocks[b] != (settings["outcome"],))
        changes["shift"] = moved(shift, [c for c in value if c not in placed], home)
    after = {**settings, **changes}
    if not any(loss in THRESHOLDED for loss in as_list(after["loss"])):
        after["threshold"] = 0.5
    return after


def _with_time(pickers: RiskPickers, column: Hashable) -> Settings:
    """The first horizon is a round number near the median follow-up."""
    if column is None:
        return {"horizon": None, "censored": None}
    times = read_numbers(pickers.frame[column], "time")
    return {"horizon": float(f"{np.median(times[times > 0]):.1g}")}


def _with_models(pickers: RiskPickers, settings: Settings, name: str, value: Any) -> Settings:
    old = list(models_of(settings).values())
    new = [*old[:1], *value] if name == "rivals" else [] if value is None else [value, *old[1:]]
    options = pickers.model_options(settings)
    named = {next(k for k in options if same(options[k], model)): model for model in new}
    named = {k: built(x) if isinstance(x, NewModel) else x for k, x in named.items()}
    are_columns = all(isinstance(model, str) and model == k for k, model in named.items())
    changes = {"model": _one_or_list(list(named)) if are_columns else named}
    if bool(old) != bool(new):
        changes["loss"] = None
    columns = [pickers.frame[model] for model in new if any(model is c for c in pickers.numeric)]
    scores = (read_numbers(column, "model") for column in columns)
    is_open = (
        changes.get("loss", settings["loss"]) is None and pickers.read_as(settings) == "binary"
    )
    if is_open and any(((s < 0) | (s > 1)).any() for s in scores):
        # A score that is no probability can still be judged by its ranking.
        changes["loss"] = "auc"
    return changes


def _with_role(pickers: RiskPickers, settings: Settings, role: str, column: Hashable) -> Settings:
    changes: Settings = {}
    shift = settings["shift"]
    if role == "population":
        changes |= {"target": None, "beside": []}
        changes["shift"] = shift if isinstance(shift, str) else TARGET_ONLY
        if column == settings["outcome"]:
            changes["outcome"] = None
    elif role == "outcome":
        changes |= {"positive": None, "censored": None}
        changes |= {"beside": [s for s in settings["beside"] if s in PRESETS]}
        if pickers.read_as({**settings, **changes, role: column}) != pickers.read_as(settings):
            changes |= {"loss": None, "model": None}
    return changes


def _with_places(settings: Settings, shift: Any, role: str, column: Hashable) -> Settings:
    """In a grid of one's own, a column leaves its block for a role, and returns when that ends."""
    if not isinstance(shift, Shift):
        return {"left": {}}
    old, left = settings[role], dict(settings["left"])
    if any(column in own for own in shift.blocks.values()):
        left[column] = shift
    home = None
    if role == "outcome":
        home = next((b for b, own in shift.blocks.items() if old in own), [*shift.blocks][-1])
    shift = moved(shift, [column], home) if column is not None else shift
    shift = moved(shift, [old], None) if role == "outcome" else shift
    if old in left and old not in (settings[x] for x in (*EXCLUSIVE, "cluster") if x != role):
        shift = put_back(shift, old, left.pop(old))
    return {"shift": shift, "left": left}
