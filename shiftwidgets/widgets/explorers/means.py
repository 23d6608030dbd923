"""The explorer for `estimate_mean`."""

from collections import deque
from collections.abc import Mapping
from dataclasses import replace
from inspect import signature
from typing import Any

import numpy as np
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression

from ...data.features import choose_features, varies
from ...data.groups import columns_in, group_columns
from ...data.table import as_frame, as_list, column_if_present, find_column, find_columns
from ...datasets import health_insurance
from ...mcboost.auditors import AUDITORS
from ...mcboost.trace import RoundProgress
from ...means.api import estimate_mean
from ...means.methods import METHODS, check_methods, check_options, idle_options
from ...means.result import MeanResult
from ...means.study import SOURCE_KEYWORDS, MeanStudy
from ...means.target import named_targets
from ...runtime.progress import Progress
from ..core.controls import Control, Multi, Select, same
from ..tabs.means import trace_blocks
from . import snippets
from .explorer import Explorer
from .history import Settings
from .pickers import (
    UNNAMED_EVENT,
    TableChoices,
    column_picker,
    event_prompt,
    group_pickers,
    level_and_seed,
    regrouped,
    spread_picker,
)
from .reporter import Reporter

# Regressors, since they serve a binary outcome too.
INITIAL_MODELS = {
    "default learner": None,
    "random forest": RandomForestRegressor(min_samples_leaf=3, max_features=0.5),
    "linear": LinearRegression(),
    "constant": DummyRegressor(),
}
_AUDITORS = {name: None if name == "auto" else name for name in AUDITORS}
_MODEL_PICKERS: dict[str, tuple[str, dict[str, Any], str]] = {
    "outcome_learner": ("Outcome model", INITIAL_MODELS, "What MCBoost starts from"),
    "auditor": ("Auditor", _AUDITORS, "What searches the residuals"),
}
_STUDIES_KEPT = 3


class AdaptExplorer(Explorer):
    """Explore the means of unlabelled targets, and watch MCBoost fit.

    Parameters
    ----------
    source : table
    targets : table, or dict of tables
    **arguments
        Any keyword of `estimate_mean`. What is missing is picked in the widget.

    Examples
    --------
    >>> import shiftwidgets as sw
    >>> people = sw.datasets.health_insurance()
    >>> sw.AdaptExplorer(people[::2], people[1::2], outcome="insurance").result.methods
    ['mcboost']
    """

    def __init__(self, source: Any, targets: Any, **arguments: Any) -> None:
        bound = signature(estimate_mean).bind(source, targets, **{"outcome": None, **arguments})
        bound.apply_defaults()
        settings = {name: bound.arguments[name] for name in list(bound.arguments)[2:]}
        del settings["progress"]
        self._given = {"source": source, "targets": targets}
        self._source = as_frame(source, "source")
        self._targets = {
            name: as_frame(table, f'Target "{name}"')
            for name, table in named_targets(targets).items()
        }
        self._choices = TableChoices(self._source)
        self._studies: deque[tuple[Settings, MeanStudy]] = deque(maxlen=_STUDIES_KEPT)
        self._shared = [
            name
            for name in self._source
            if all(column_if_present(table, name) is not None for table in self._targets.values())
        ]
        settings |= {"method": check_methods(settings["method"]), "targets": list(self._targets)}
        check_options(settings["method"], settings)
        settings["by"] = group_columns(self._source, settings["by"])
        if settings["outcome"] is not None:
            settings["outcome"] = find_column(self._source, settings["outcome"], "outcome")
        features = settings["features"]
        settings["features"] = (
            self._likely_features(settings)
            if features is None
            else find_columns(self._source, features, "features")
        )
        super().__init__(settings)

    def _free_columns(self, settings: Settings) -> list[Any]:
        roles = ("outcome", "source_weights", "target_weights", "sites")
        taken = [column_if_present(self._source, settings[role]) for role in roles]
        return [name for name in self._shared if name not in taken]

    def _likely_features(self, settings: Settings) -> list[Any]:
        roles = ("cluster", "strata", "folds")
        design = [column_if_present(self._source, settings[role]) for role in roles]
        free = [name for name in self._free_columns(settings) if name not in design]
        outcome = self._choices.outcome(settings)
        names, constants, _ = choose_features(self._source[free], None, {}, outcome)
        tables = self._targets.values()
        return names + [c for c in constants if any(varies(t[find_column(t, c)]) for t in tables)]

    def _needs_event(self, settings: Settings) -> bool:
        return self._choices.kind_of(settings["outcome"]) in (UNNAMED_EVENT, "multiclass")

    def _controls_for(self, settings: Settings) -> list[Control]:
        free, choices = self._free_columns(settings), self._choices
        groups = [name for name in choices.categories if name in free]
        in_targets = list(next(iter(self._targets.values())))
        anywhere = dict.fromkeys([*self._source, *in_targets])
        controls: list[Control] = [
            Select("outcome", "Outcome", choices.outcomes, settings["outcome"]),
            Multi("features", "Features", free, settings["features"]),
            Multi("method", "Methods", list(METHODS), settings["method"]),
            *(replace(each, secondary=False) for each in group_pickers(settings, groups, "Groups")),
            *choices.event_picker(settings, self._needs_event(settings)),
        ]
        if len(self._targets) > 1:
            controls.insert(
                1, Multi("targets", "Targets", list(self._targets), settings["targets"])
            )
        idle = idle_options(settings["method"], dict.fromkeys(_MODEL_PICKERS, True))
        for name, (label, options, hint) in _MODEL_PICKERS.items():
            if name not in idle and settings["mcboost"] is None:
                chosen = None if same(settings[name], "auto") else settings[name]
                controls.append(Select(name, label, options, chosen, help=hint))
        return [
            *controls,
            replace(column_picker(settings, "sites", "Sites", choices.categories), secondary=False),
            spread_picker(settings),
            column_picker(settings, "source_weights", "Source weights", choices.numeric),
            column_picker(settings, "target_weights", "Target weights", in_targets),
            column_picker(settings, "cluster", "Clusters", anywhere),
            column_picker(settings, "strata", "Strata", anywhere),
            *level_and_seed(settings),
        ]

    def _revise(self, settings: Settings, name: str, value: Any) -> Settings:
        revised = {**settings, **(regrouped(settings, name, value) or {name: value})}
        if name == "outcome":
            revised["positive"] = None
            if settings["features"] == self._likely_features(settings):
                revised["features"] = self._likely_features(revised)
        free = self._free_columns(revised)
        for role in ("features", "by"):
            revised[role] = [x for x in as_list(revised[role]) if {*columns_in(x)} <= {*free}]
        return revised

    def _prompt(self, settings: Settings) -> str | None:
        if settings["outcome"] is None:
            return "Pick the outcome: the source's column whose mean you want in the targets."
        if settings["positive"] is None and self._needs_event(settings):
            return event_prompt(settings)
        for name, noun in (("features", "feature"), ("method", "method"), ("targets", "target")):
            if not settings[name] and not (name == "features" and settings["by"]):
                return f"Pick at least one {noun}."
        return None

    def _arguments(self, settings: Settings) -> Settings:
        """The keywords of `estimate_mean`, without those that the chosen methods cannot use."""
        idle = idle_options(settings["method"], settings)
        arguments = {name: None if name in idle else value for name, value in settings.items()}
        del arguments["targets"]
        return arguments | {"by": settings["by"] or None}

    def _study(self, arguments: Settings) -> MeanStudy:
        """The source's fits, which a change of target, method or auditor leaves in place."""
        key = {name: arguments[name] for name in SOURCE_KEYWORDS}
        for known, study in self._studies:
            if same(known, key):
                return study
        study = MeanStudy(self._given["source"], **key)
        self._studies.append((key, study))
        return study

    def _fit(self, settings: Settings, report: Reporter) -> MeanResult:
        def listen(event: Progress) -> None:
            if isinstance(event, RoundProgress):
                records = event.records
                report(
                    event,
                    label=f"MCBoost round {event.done}",
                    preview=lambda _: trace_blocks(records),
                )
            else:
                report(event)

        arguments = self._arguments(settings)
        rest = {name: value for name, value in arguments.items() if name not in SOURCE_KEYWORDS}
        targets = {name: self._targets[name] for name in settings["targets"]}
        return self._study(arguments).estimate(targets, **rest, progress=listen)

    def _code(self, settings: Settings) -> str:
        targets = self._given["targets"]
        if isinstance(targets, Mapping):
            known_as = snippets.variable_name(targets)
            if known_as and settings["targets"] == list(targets):
                targets = known_as
            else:
                targets = {
                    name: snippets.Expression(f"{known_as}[{name!r}]")
                    if known_as
                    else targets[name]
                    for name in settings["targets"]
                }
        tables = {"source": self._given["source"], "targets": targets}
        return snippets.call(estimate_mean, tables, self._arguments(settings))

    def _release(self) -> None:
        self._studies.clear()
        self._given, self._targets = {}, {}
        del self._source, self._choices


def demo_arguments() -> tuple[Any, dict[str, Any], dict[str, Any]]:
    """The source, targets and keywords of `%shift adapt` with no tables.

    Half of the insurance survey is the source. Three targets are drawn from the other half, each
    favouring some kinds of people, so the outcome given the features is the same in all.
    """
    people = health_insurance()
    source = people.sample(frac=0.5, random_state=0)
    rest = people.drop(index=source.index)
    chances = {
        "younger": np.exp(-rest.age / 9),
        "graduates": np.where(rest.education.isin(["bachelor", "master", "phd"]), 12, 1),
        "self-employed": np.where(rest.selfemp == "yes", 12, 1),
    }
    rng = np.random.default_rng(0)
    targets = {
        name: rest.iloc[rng.choice(len(rest), 1000, replace=False, p=chance / chance.sum())]
        for name, chance in chances.items()
    }
    keywords = {
        "outcome": "insurance",
        "features": [name for name in source if name != "insurance"],
        "method": ["naive", "ipsw", "mcboost"],
        "by": ["gender"],
        "outcome_learner": INITIAL_MODELS["constant"],
        "auditor": "tree",
    }
    return source, targets, keywords
