"""The risk explorer's pickers: what each offers, and the question that they ask."""

from collections.abc import Container, Hashable
from contextlib import suppress
from dataclasses import replace
from numbers import Real
from typing import Any

import pandas as pd

from ...data.errors import InputError
from ...data.features import choose_features, refuse_reserved
from ...data.groups import columns_in, group_columns
from ...data.labels import MAX_POPULATIONS, read_labels
from ...data.suggest import names_populations
from ...data.table import as_list, column_if_present, find_column, find_columns
from ...risk.api import features_in
from ...risk.each_site import EACH, is_several
from ...risk.metrics.catalogue import THRESHOLDED
from ...risk.metrics.regression import Regression
from ...risk.models import name_models, name_of, needs_training
from ...risk.shift import Shift
from ...risk.study import Study
from ..core.controls import Control, Multi, Number, Select, Slider
from .history import Settings
from .pickers import (
    UNNAMED_EVENT,
    TableChoices,
    column_picker,
    event_prompt,
    group_pickers,
    level_and_seed,
    spread_picker,
)
from .risk_choices import LOSSES, PRESET_NAMES, QUANTILES, THRESHOLD_STOPS, NewModel

_DESIGN_COLUMNS = ("weights", "cluster", "strata")
ROLES = ("population", "outcome", "loss_column", "time", "label_probability", *_DESIGN_COLUMNS)
EXCLUSIVE = ("population", "outcome", "weights", "time", "label_probability")
_OF_GRIDS = ("shift", "beside", "left")
_ROWS_FOR_PREVIEW = 20_000


def models_of(settings: Settings) -> dict[str, Any]:
    return name_models(settings["model"], "miscoverage" in as_list(settings["loss"]))


def _regressors(settings: Settings) -> list[Hashable]:
    asked = (loss for loss in as_list(settings["loss"]) if isinstance(loss, Regression))
    return list(next(asked, Regression(())).columns)


class RiskPickers(TableChoices):
    """`settings` are the keywords of `estimate_risk`.

    "shift" is the grid and "beside" the others; "left" has, for each column that left the grid for
    a role, the grid that it left.
    """

    def __init__(self, frame: pd.DataFrame, given: Settings, trains: bool = True) -> None:
        super().__init__(frame)
        self._trains = trains
        self._given_models = models_of(given)
        self._given_losses = as_list(given["loss"])
        self._given_shifts = [*given["beside"], given["shift"]]
        self._given_cluster = column_if_present(frame, given["cluster"])
        self._given_features = [column_if_present(frame, x) for x in as_list(given["features"])]

    def complete(self, given: Settings, named: Container[str]) -> Settings:
        """Spell columns as the table does, and suggest a population and an outcome column.

        A call that has `named` its outcome is about one population, unless something suggests more.
        """
        settings = dict(given)
        for role in ROLES:
            if given[role] is not None:
                settings[role] = find_column(self.frame, given[role], role)
        if given["features"] is not None:
            settings["features"] = find_columns(self.frame, given["features"], "features")
            refuse_reserved(settings["features"], {settings[x]: x for x in ROLES}, "features")
        if given["by"] is not None:
            settings["by"] = group_columns(self.frame, given["by"])
        taken = [*as_list(settings["features"]), *(settings[role] for role in ROLES)]
        if "population" not in named:
            likeliest = self._suggest_population(settings["target"], taken)
            asks_more = "outcome" not in named or "target" in named or "shift" in named
            settings["population"] = (
                likeliest if asks_more or names_populations(likeliest) else None
            )
        if settings["outcome"] is None and settings["loss_column"] is None:
            taken += [settings["population"], *self._given_models]
            free = (name for name in self.outcomes if name not in taken)
            settings["outcome"] = next(free, None)
        if (
            settings["population"] is not None
            and settings["target"] is not None
            and not self.is_several(settings)
        ):
            labels = read_labels(self.frame[settings["population"]], MAX_POPULATIONS, "populations")
            settings["target"] = labels.names[labels.find(settings["target"], "target")]
        shifts = [*settings["beside"], settings["shift"]]
        if settings["features"] is None and all(isinstance(shift, Shift) for shift in shifts):
            others = [settings["outcome"], settings["loss_column"]]
            settings["features"] = features_in(shifts, self.frame, others)
        return settings

    def question(self, settings: Settings) -> Settings:
        """The keywords but the grids. A feature or subgroup rests while it has another role."""
        asked = {name: value for name, value in settings.items() if name not in _OF_GRIDS}
        taken = {settings[role] for role in EXCLUSIVE}
        if settings["by"] is not None:
            asked["by"] = [x for x in settings["by"] if not taken & {*columns_in(x)}] or None
        if settings["features"] is not None:
            taken |= {settings["cluster"]} - {self._given_cluster}
            asked["features"] = [name for name in settings["features"] if name not in taken]
        return asked

    def _features(self, settings: Settings, study: Study | None) -> list[Hashable] | None:
        if study is not None:
            return study.question.features
        is_on_its_way = self.prompt(settings) is None
        return (
            self.question(settings)["features"] if is_on_its_way else self.likely_features(settings)
        )

    def likely_features(self, settings: Settings) -> list[Hashable] | None:
        """Those named, or else the default, as far as it can be told without a study."""
        if settings["features"] is not None:
            return self.question(settings)["features"]
        taken = [*(settings[role] for role in ROLES), *models_of(settings)]
        head = self.frame.head(_ROWS_FOR_PREVIEW)
        outcome = TableChoices(head).outcome(settings)
        with suppress(InputError):
            return choose_features(head, None, dict.fromkeys(taken, "taken"), [outcome]).names
        return None

    def trained_on(self, settings: Settings, study: Study, shift: Shift) -> Settings:
        """A new model is trained on the columns of the grid, and on no others."""
        question = study.question
        if not any(map(needs_training, models_of(settings).values())):
            return {}
        placed = {*features_in([shift], self.frame, list(question.roles))}
        if placed - {*question.joined} == {*question.features} - {*question.joined}:
            return {}
        order = dict.fromkeys([*self._given_features, *self.frame])
        return {"features": [name for name in order if name in placed]}

    def is_several(self, settings: Settings) -> bool:
        if settings["population"] is None:
            return False
        if isinstance(settings["target"], str):
            return settings["target"] == EACH and EACH not in self.labels_of(settings["population"])
        return is_several(self.frame, settings["population"], settings["target"])

    def _suggest_population(self, target: Any, taken: list[Any]) -> Hashable | None:
        free = [name for name in self.categories if name not in taken]
        holding = (name for name in free if str(target) in self.labels_of(name))
        return next(holding, next(iter(free), None))

    def read_as(self, settings: Settings) -> str:
        kind = self.kind_of(settings["outcome"])
        is_event = (
            kind == UNNAMED_EVENT
            or settings["positive"] is not None
            or settings["time"] is not None
        )
        return "binary" if is_event else kind

    def _needs_event(self, settings: Settings) -> bool:
        kind, models = self.kind_of(settings["outcome"]), models_of(settings).values()
        if settings["loss_column"] is not None or any(hasattr(m, "classes_") for m in models):
            return False
        return kind == UNNAMED_EVENT or (kind == "multiclass" and settings["time"] is not None)

    def prompt(self, settings: Settings) -> str | None:
        if settings["population"] is None and settings["target"] is not None:
            return "Pick the column that says which population each row belongs to."
        if settings["population"] is not None and settings["target"] is None:
            return "Check Population and Outcome, then pick the target that you want to report on."
        if settings["outcome"] is None and settings["loss_column"] is None:
            return "Pick the outcome."
        if self._needs_event(settings) and settings["positive"] is None:
            return event_prompt(settings)
        return None

    def model_options(self, settings: Settings) -> dict[str, Any]:
        roles = [settings[role] for role in ROLES]
        columns = {str(name): name for name in self.numeric if name not in roles}
        classifies, picked = self.read_as(settings) != "continuous", models_of(settings)
        offered = [NewModel(classifies, is_forest) for is_forest in (False, True) if self._trains]
        new = {model.name: picked.get(model.name, model) for model in offered}
        return self._given_models | new | columns

    def controls(self, settings: Settings, study: Study | None) -> list[Control]:
        """`study`, once it is built, tells which features and loss the defaults came to."""

        def select(name: str, label: str, options: Any, **more: Any) -> Select:
            return Select(name, label, options, settings[name], **more)

        population, outcome, shift = settings["population"], settings["outcome"], settings["shift"]
        free = [name for name in self.frame if name not in (population, outcome)]
        features = self._features(settings, study)
        grids = [*self._given_shifts, shift]
        preset = PRESET_NAMES | {grid.name: grid for grid in grids if isinstance(grid, Shift)}
        populations = {str(name): name for name in self.categories} | {"(only one)": None}
        controls: list[Control] = [
            select("population", "Population", populations, help="Names each row's population"),
            select("outcome", "Outcome", [name for name in self.outcomes if name != population]),
            select(
                "target",
                "Target",
                {"(each in turn)": EACH} | {n: n for n in self.labels_of(population)},
                help="The one to report on",
            ),
        ]
        controls += self.event_picker(settings, self._needs_event(settings))
        numeric = [name for name in self.numeric if name in free]
        timed = column_picker(settings, "time", "Follow-up time", numeric)
        controls.append(replace(timed, secondary=settings["time"] is None))
        if isinstance(settings["horizon"], Real):
            controls.append(Number("horizon", "Horizon", (), settings["horizon"]))
        if settings["loss_column"] is None:
            controls += self._judging(settings, study)
        groups = [name for name in self.categories if name in free]
        counts = isinstance(settings["folds"], int)
        controls += [
            select("shift", "Preset", preset, help="A ready-made grid"),
            replace(spread_picker(settings), secondary=False),
            Multi(
                "features",
                "Features",
                free,
                features,
                secondary=True,
                help="What presets and new models use",
            ),
            *group_pickers(self.question(settings), groups),
            Multi("regressors", "Regress on", free, _regressors(settings), secondary=True),
            column_picker(settings, "label_probability", "Chance of a label", numeric),
            column_picker(settings, "weights", "Weights", numeric),
            column_picker(settings, "cluster", "Clusters", [*as_list(population), *free]),
            column_picker(settings, "strata", "Strata", [*as_list(population), *groups]),
            select("folds", "Folds", [2, 3, 5, 10] if counts else [5], secondary=True),
            select("repeats", "Repeats", [1, 3, 5, 10], secondary=True),
            *level_and_seed(settings),
        ]
        idle = ("target", "shift", "spread") if population is None else ()
        return [control for control in controls if control.name not in idle]

    def _judging(self, settings: Settings, study: Study | None) -> list[Control]:
        models, options = list(models_of(settings).values()), self.model_options(settings)
        losses, kind = self.losses(settings, study), self.read_as(settings)
        plain = ["mean", *(QUANTILES if kind == "continuous" else [])]
        offered = [*(LOSSES[kind] if models else plain), *self._given_losses, *losses]
        labelled = {name_of(loss): loss for loss in offered}
        first = labelled if losses else {"(automatic)": None, **labelled}
        controls: list[Control] = [
            Select(
                "model",
                "Model",
                {"(none)": None, **options},
                next(iter(models), None),
                help="A new model is trained on half of the source rows, which are then left out",
            ),
            Select("loss", "Loss", first, next(iter(losses), None)),
            Multi("more_losses", "More losses", labelled, losses[1:], secondary=True),
        ]
        if models:
            controls.append(Multi("rivals", "Compare with", options, models[1:], secondary=True))
        if kind == "binary" and any(loss in THRESHOLDED for loss in losses):
            first_stop, *more = as_list(settings["threshold"])
            controls.append(Slider("threshold", "Threshold", THRESHOLD_STOPS, first_stop))
            controls.append(
                Multi("more_thresholds", "More thresholds", THRESHOLD_STOPS, more, secondary=True)
            )
        return controls

    def losses(self, settings: Settings, study: Study | None) -> list[Any]:
        if settings["loss"] is None and study is not None:
            return [study.question.metrics[0].name]
        return as_list(settings["loss"])
