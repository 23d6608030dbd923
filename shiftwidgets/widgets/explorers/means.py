"""The explorer for `estimate_mean`."""

from collections import deque
from collections.abc import Mapping
from dataclasses import replace
from inspect import signature
from typing import Any

import pandas as pd
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression

from ...crossfit.quantiles import Quantile
from ...data.features import refuse_reserved
from ...data.groups import group_columns
from ...data.table import as_frame, as_list, column_if_present, find_columns
from ...datasets import insurance_targets
from ...mcboost.auditors import AUDITORS
from ...mcboost.trace import RoundProgress
from ...means.api import estimate_mean
from ...means.methods import METHODS, check_methods, check_options, idle_options
from ...means.published.counts import Counts
from ...means.published.features import in_bands, published_features
from ...means.published.margins import Margins
from ...means.questions import (
    check_statistics,
    events_by_outcome,
    is_several,
    outcome_names,
    statistic_name,
)
from ...means.result import MeanResult
from ...means.study import SOURCE_KEYWORDS, MeanStudy
from ...means.target import named_targets
from ...runtime.progress import Progress
from ..core.controls import Control, Multi, Select, same
from ..tabs.means import trace_blocks
from . import snippets
from .explorer import Explorer
from .history import Settings
from .margin_edits import MarginEditor
from .mean_roles import MeanRoles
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
_BOUNDS = {"none": None, "up to 5": (None, 5), "0.2 to 5": (0.2, 5), "0.3 to 3": (0.3, 3)}
_AUDITORS = {name: None if name == "auto" else name for name in AUDITORS}
_METHOD_PICKERS: dict[str, tuple[str, dict[str, Any], str]] = {
    "outcome_learner": ("Outcome model", INITIAL_MODELS, "What MCBoost starts from"),
    "auditor": ("Auditor", _AUDITORS, "What searches the residuals"),
    "bounds": ("Bounds", _BOUNDS, "Bounds on the weights, over their mean"),
}
_STATISTICS = {name: name for name in ("mean", "share", "total")} | {
    statistic_name(each): each for each in map(Quantile, (0.1, 0.25, 0.5, 0.75, 0.9))
}
_STUDIES_KEPT = 3


class AdaptExplorer(Explorer):
    """Explore the means of unlabelled targets, and watch MCBoost fit.

    Parameters
    ----------
    source : table
    targets : table, Margins or Counts, or a dict of them
        Margins can be edited in the widget.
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
        bound = signature(estimate_mean).bind(source, targets, **arguments)
        bound.apply_defaults()
        settings = {name: bound.arguments[name] for name in list(bound.arguments)[2:]}
        self._given = {"source": source, "targets": targets}
        self._names: dict[str, snippets.Expression] = {}
        self._source = frame = as_frame(source, "source")
        self._targets: dict[Any, Any] = {
            name: each if isinstance(each, Margins | Counts) else as_frame(each, f'Target "{name}"')
            for name, each in named_targets(targets).items()
        }
        self._choices, self._editor = TableChoices(frame), MarginEditor(frame, self._targets)
        self._studies: deque[tuple[Settings, MeanStudy]] = deque(maxlen=_STUDIES_KEPT)
        self._roles = MeanRoles(self._choices, self._targets)
        outcomes, features = outcome_names(frame, settings["outcome"]), settings["features"]
        methods = check_methods(settings["method"], self._targets, statistic=settings["statistic"])
        check_options(methods, settings)
        self._all = methods if same(settings["method"], "all") else None
        settings |= {
            "method": methods,
            "targets": list(self._targets),
            "margins": self._editor.given,
            "by": group_columns(frame, settings["by"]),
            "outcome": next(iter(outcomes), None),
            "also": outcomes[1:],
            "is_list": is_several(frame, settings["outcome"]),
            "positive": events_by_outcome(frame, outcomes or [None], settings["positive"]),
            "features": None if features is None else find_columns(frame, features, "features"),
        }
        roles = dict.fromkeys(outcomes, "outcome")
        roles[column_if_present(frame, settings["source_weights"])] = "weights"
        refuse_reserved(settings["features"] or [], roles, "features")
        published_features(
            frame, self._targets, {"features": features, "outcome": outcomes or None}
        )
        super().__init__(settings)

    def _needs_event(self, settings: Settings) -> bool:
        is_alone = not (settings["is_list"] or self._roles.outcomes(settings)[1:])
        return is_alone and self._choices.kind_of(settings["outcome"]) == UNNAMED_EVENT

    def _event_picker(self, settings: Settings) -> list[Control]:
        outcome = settings["outcome"]
        positive, labels = (
            self._roles.positive(settings).get(outcome),
            self._choices.labels_of(outcome),
        )
        if self._choices.kind_of(outcome) == "multiclass" or as_list(positive)[1:]:
            hint = "With none, each class gets its share"
            return [Multi("positive", "Event", labels, as_list(positive), help=hint)]
        own = {"outcome": outcome, "positive": next(iter(as_list(positive)), None)}
        return [*self._choices.event_picker(own, self._needs_event(settings))]

    def _controls_for(self, settings: Settings) -> list[Control]:
        choices, features, outcome = (
            self._choices,
            self._roles.features(settings),
            settings["outcome"],
        )
        groups = [
            x for x in choices.categories if x in self._roles.shared(settings, with_margins=False)
        ]
        tables = [each for each in self._targets.values() if isinstance(each, pd.DataFrame)]
        in_targets = list(tables[0]) if tables else []
        anywhere = dict.fromkeys([*self._source, *in_targets])
        by = {"by": self._roles.by(settings)}
        others = [name for name in choices.outcomes if name != outcome]
        usable = [
            name for name, each in METHODS.items() if not (settings["margins"] and each.needs_rows)
        ]
        controls: list[Control] = [
            Select("outcome", "Outcome", choices.outcomes, outcome),
            Multi(
                "also", "And", others, self._roles.outcomes(settings)[1:], help="Further outcomes"
            ),
            *self._event_picker(settings),
            Multi("features", "Features", self._roles.shared(settings), features),
            Multi("method", "Methods", usable, settings["method"]),
            *(replace(each, secondary=False) for each in group_pickers(by, groups, "Groups")),
        ]
        if len(self._targets) > 1:
            controls.insert(
                2, Multi("targets", "Targets", list(self._targets), settings["targets"])
            )
        idle = idle_options(settings["method"], dict.fromkeys(_METHOD_PICKERS, True))
        for name, (label, options, hint) in _METHOD_PICKERS.items():
            if name not in idle and (settings["mcboost"] is None or name == "bounds"):
                chosen = None if same(settings[name], "auto") else settings[name]
                controls.append(
                    Select(name, label, options, chosen, help=hint, secondary=name == "bounds")
                )
        statistics = check_statistics(settings["statistic"])
        sites = column_picker(settings, "sites", "Sites", choices.categories)
        return [
            *controls,
            Multi("statistic", "Statistics", _STATISTICS, statistics, secondary=True),
            replace(sites, secondary=not tables),
            spread_picker(settings),
            column_picker(settings, "source_weights", "Source weights", choices.numeric),
            *(
                [column_picker(settings, "target_weights", "Target weights", in_targets)]
                if tables
                else []
            ),
            column_picker(settings, "cluster", "Clusters", anywhere),
            column_picker(settings, "strata", "Strata", anywhere),
            *level_and_seed(settings),
            *(
                self._editor.control(name, margins, features)
                for name, margins in settings["margins"].items()
                if name in settings["targets"]
            ),
        ]

    def _revise(self, settings: Settings, name: str, value: Any) -> Settings:
        if name == "positive":
            value = {**settings["positive"], settings["outcome"]: None if value == [] else value}
        elif name == "statistic":
            value = None if value in ([], ["mean"]) else value
        elif name == "features":
            hidden = {*(settings["features"] or ())} - {*self._roles.features(settings)}
            is_default = {*value} == {*self._roles.default_features(settings)[0]} and not hidden
            value = None if is_default else [x for x in self._source if x in {*value, *hidden}]
        return {**settings, **(regrouped(settings, name, value) or {name: value})}

    def _edit(self, settings: Settings, command: dict[str, Any]) -> Settings:
        if command["type"] != "margin":
            return super()._edit(settings, command)
        return {**settings, "margins": self._editor.edited(settings["margins"], command)}

    def _prompt(self, settings: Settings) -> str | None:
        if settings["outcome"] is None:
            return "Pick the outcome: the source's column whose mean you want in the targets."
        if not self._roles.positive(settings) and self._needs_event(settings):
            return event_prompt(settings)
        picked = {"target": settings["targets"], "method": settings["method"]}
        picked["feature"] = settings["targets"] and (
            self._roles.features(settings) or self._roles.by(settings)
        )
        return next((f"Pick at least one {noun}." for noun, x in picked.items() if not x), None)

    def _arguments(self, settings: Settings) -> Settings:
        """The keywords of `estimate_mean`, without those that the chosen methods cannot use."""
        idle = idle_options(settings["method"], settings)
        arguments = {name: None if name in idle else value for name, value in settings.items()}
        for name in ("targets", "margins", "also", "is_list", "progress"):
            del arguments[name]
        outcome, positive = self._roles.outcomes(settings), self._roles.positive(settings)
        if not (settings["is_list"] or outcome[1:]):
            outcome, positive = outcome[0], positive.get(outcome[0])  # type: ignore[assignment]
        arguments["method"] = "all" if settings["method"] == self._all else settings["method"]
        arguments |= {"outcome": outcome, "positive": None if positive == {} else positive}
        return arguments | {
            "features": self._roles.features(settings),
            "by": self._roles.by(settings) or None,
        }

    def _chosen(self, settings: Settings) -> dict[Any, Any]:
        return {x: settings["margins"].get(x, self._targets[x]) for x in settings["targets"]}

    def _study(self, arguments: Settings) -> MeanStudy:
        """The source's fits, which a change of target, method or auditor leaves in place."""
        key = {name: arguments[name] for name in SOURCE_KEYWORDS}
        for known, study in self._studies:
            if same(known, key):
                return study
        study = MeanStudy(in_bands(self._given["source"], self._targets), **key)
        self._studies.append((key, study))
        return study

    def _fit(self, settings: Settings, report: Reporter) -> MeanResult:
        def listen(event: Progress) -> None:
            if callable(settings["progress"]):
                settings["progress"](event)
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
        result = self._study(arguments).estimate(self._chosen(settings), **rest, progress=listen)
        notes = self._roles.default_features(settings)[1] if settings["features"] is None else []
        return replace(result, source_notes=[*notes, *result.source_notes])

    def _code(self, settings: Settings) -> str:
        given, chosen = self._given["targets"], self._chosen(settings)
        edited = {
            x: chosen[x]
            for x in chosen
            if x in settings["margins"] and chosen[x] != self._targets[x]
        }
        known_as, targets = self._names.get("targets") or snippets.variable_name(given), given
        if not isinstance(given, Mapping):
            targets = next(iter(edited.values()), given)
        elif edited or not known_as or list(chosen) != list(given):
            targets = {
                name: snippets.Expression(f"{known_as}[{name!r}]") if known_as else given[name]
                for name in chosen
            } | edited
        else:
            targets = known_as
        tables = {"source": self._names.get("source", self._given["source"]), "targets": targets}
        return snippets.call(estimate_mean, tables, self._arguments(settings))

    @classmethod
    def demo(cls, **arguments: Any) -> AdaptExplorer:
        """The explorer of `%shift adapt`; `arguments` replace its own."""
        source, targets, own = demo_arguments()
        explorer = cls(source, targets, **own | arguments)
        line = "source, targets = sw.datasets.insurance_targets()"
        explorer._names = {name: snippets.Expression(name, line) for name in ("source", "targets")}
        return explorer

    def _release(self) -> None:
        self._studies.clear()
        self._given, self._targets = {}, {}
        del self._source, self._choices, self._editor, self._roles


def demo_arguments() -> tuple[Any, dict[str, Any], dict[str, Any]]:
    """The source, targets and keywords of `%shift adapt` with no tables."""
    source, targets = insurance_targets()
    keywords = {
        "outcome": "insurance",
        "features": [name for name in source if name != "insurance"],
        "method": ["naive", "ipsw", "mcboost"],
        "by": ["gender"],
        "outcome_learner": INITIAL_MODELS["constant"],
        "auditor": "tree",
    }
    return source, targets, keywords
