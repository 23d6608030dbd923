"""The explorer for `estimate_mean`."""

from collections import deque
from collections.abc import Mapping
from inspect import signature
from typing import Any

import numpy as np
import pandas as pd
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression

from ...data.errors import InputError
from ...data.labels import MAX_GROUPS
from ...data.outcome import read_outcome
from ...data.suggest import outcome_candidates
from ...data.table import as_frame, find_column, find_columns
from ...datasets import health_insurance
from ...mcboost.auditors import AUDITORS
from ...mcboost.trace import RoundProgress
from ...means.api import estimate_mean
from ...means.methods import METHODS, check_methods, check_options, idle_options
from ...means.result import MeanResult
from ...means.source import informative
from ...means.study import MeanStudy
from ...means.target import column_if_present, named_targets
from ...runtime.progress import Progress
from ..core.controls import Control, Multi, Select, same
from ..tabs.means import trace_blocks
from . import snippets
from .explorer import Explorer
from .history import Settings
from .reporter import Reporter

# Regressors, since they serve a binary outcome too.
STARTS = {
    "default learner": None,
    "random forest": RandomForestRegressor(min_samples_leaf=3, max_features=0.5),
    "linear": LinearRegression(),
    "constant": DummyRegressor(),
}
_OF_STUDY = tuple(signature(MeanStudy).parameters)[1:]
_NONE = {"(none)": None}
_STUDIES_KEPT = 3
_MOST_LABELS = 20
_ROWS_SCANNED = 5000


def _distinct(series: pd.Series) -> int:
    return int((series.astype(str) if series.dtype == object else series).nunique())


class AdaptExplorer(Explorer):
    """Explore the means of unlabelled targets, and watch MCBoost fit.

    Parameters
    ----------
    source : table
    targets : table, or dict of tables
    **arguments
        Any keyword of `estimate_mean`. What is missing is picked in the widget.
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
        self._outcomes = outcome_candidates(self._source)
        self._studies: deque[tuple[Settings, MeanStudy]] = deque(maxlen=_STUDIES_KEPT)
        self._shared = [
            name
            for name in self._source
            if all(column_if_present(table, name) is not None for table in self._targets.values())
        ]
        self._distinct = {
            name: _distinct(self._source[name].head(_ROWS_SCANNED)) for name in self._source
        }
        settings |= {"method": check_methods(settings["method"]), "targets": list(self._targets)}
        check_options(settings["method"], settings)
        settings["by"] = find_columns(self._source, settings["by"], "by")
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
        roles = ("outcome", "source_weights", "target_weights")
        taken = [column_if_present(self._source, settings[role]) for role in roles]
        return [name for name in self._shared if name not in taken]

    def _likely_features(self, settings: Settings) -> list[Any]:
        roles = ("cluster", "strata", "folds")
        design = [column_if_present(self._source, settings[role]) for role in roles]
        free = [name for name in self._free_columns(settings) if name not in design]
        return informative(self._source, free)

    def _labels(self, outcome: Any) -> list[Any]:
        """The outcome's values, if they are few enough for one to be the event."""
        if outcome is None or self._distinct[outcome] > _MOST_LABELS:
            return []
        return sorted(self._source[outcome].dropna().unique().tolist(), key=str)

    def _is_evident(self, outcome: Any) -> bool:
        try:
            return read_outcome(pd.Series(self._labels(outcome))).kind != "multiclass"
        except InputError:
            return False

    def _controls_for(self, settings: Settings) -> list[Control]:
        def pick(name: str, label: str, options: Any, **more: Any) -> Select:
            if not isinstance(options, Mapping):
                options = _NONE | {str(option): option for option in options}
            return Select(name, label, options, settings[name], **more)

        free, outcome = self._free_columns(settings), settings["outcome"]
        groups = [name for name in free if self._distinct[name] <= MAX_GROUPS]
        in_targets = list(next(iter(self._targets.values())))
        anywhere = dict.fromkeys([*self._source, *in_targets])
        controls: list[Control] = [
            Select("outcome", "Outcome", self._outcomes, outcome),
            Multi("features", "Features", free, settings["features"]),
            Multi("method", "Methods", METHODS, settings["method"]),
            Multi(
                "by",
                "Groups",
                groups,
                settings["by"],
                help="Estimate within each value of these columns",
            ),
        ]
        if len(self._targets) > 1:
            controls.insert(
                1, Multi("targets", "Targets", list(self._targets), settings["targets"])
            )
        if labels := self._labels(outcome):
            is_evident = self._is_evident(outcome)
            events = {"(evident)": None} if is_evident else {}
            events |= {str(label): label for label in labels}
            controls.append(pick("positive", "Event", events, secondary=is_evident))
        idle = idle_options(settings["method"], {"outcome_learner": True, "auditor": True})
        if "outcome_learner" not in idle:
            controls.append(
                pick("outcome_learner", "Outcome model", STARTS, help="What MCBoost starts from")
            )
        if "auditor" not in idle:
            auditors = {name: None if name == "auto" else name for name in AUDITORS}
            chosen = None if settings["auditor"] == "auto" else settings["auditor"]
            controls.append(
                Select("auditor", "Auditor", auditors, chosen, help="What searches the residuals")
            )
        return [
            *controls,
            pick("source_weights", "Source weights", list(self._source), secondary=True),
            pick("target_weights", "Target weights", in_targets, secondary=True),
            pick("cluster", "Cluster", list(anywhere), secondary=True),
            pick("strata", "Strata", list(anywhere), secondary=True),
            pick(
                "level",
                "Level",
                {f"{level:.0%}": level for level in (0.8, 0.9, 0.95, 0.99)},
                secondary=True,
            ),
        ]

    def _revise(self, settings: Settings, name: str, value: Any) -> Settings:
        revised = {**settings, name: value}
        if name == "outcome":
            revised["positive"] = None
            if settings["features"] == self._likely_features(settings):
                revised["features"] = self._likely_features(revised)
        free = self._free_columns(revised)
        for role in ("features", "by"):
            revised[role] = [column for column in revised[role] if column in free]
        return revised

    def _prompt(self, settings: Settings) -> str | None:
        if settings["outcome"] is None:
            return "Pick the outcome: the source's column whose mean you want in the targets."
        outcome = settings["outcome"]
        if settings["positive"] is None and self._labels(outcome) and not self._is_evident(outcome):
            return f"Pick the event: the value of {outcome} whose share you want."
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
        key = {name: arguments[name] for name in _OF_STUDY}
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
        rest = {name: value for name, value in arguments.items() if name not in _OF_STUDY}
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
        self._source = self._source.iloc[:0].copy()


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
        "outcome_learner": STARTS["constant"],
        "auditor": "tree",
    }
    return source, targets, keywords
