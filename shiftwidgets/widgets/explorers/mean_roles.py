"""The part that each column plays under the adapt explorer's settings.

Settings keep what the user picked, even while another role has taken it, so that reversing a change
restores the result.
"""

from collections.abc import Hashable, Mapping
from typing import Any

import pandas as pd

from ...data.errors import listing
from ...data.features import choose_features, varies
from ...data.groups import columns_in
from ...data.notes import Note, Topic
from ...data.table import as_list, column_if_present, find_column
from ...means.published.counts import Counts
from ...means.published.features import published_features
from ...means.published.margins import Margins
from .history import Settings
from .pickers import TableChoices


class MeanRoles:
    def __init__(self, choices: TableChoices, targets: Mapping[Any, Any]) -> None:
        self._choices, self._source, self._targets = choices, choices.frame, targets
        self._defaults: dict[str, tuple[list[Any], list[Note]]] = {}

    def outcomes(self, settings: Settings) -> list[Any]:
        return (
            []
            if settings["outcome"] is None
            else list(dict.fromkeys([settings["outcome"], *settings["also"]]))
        )

    def untaken(self, settings: Settings) -> list[Any]:
        """The source's columns that may be features."""
        roles = ("source_weights", "target_weights", "sites")
        taken = [column_if_present(self._source, settings[role]) for role in roles]
        taken += self.outcomes(settings)
        given = settings["replicates"]
        given = given.get("source") if isinstance(given, Mapping) else given
        taken += given.names(self._source) if given and given.is_in(self._source) else []
        return [name for name in self._source if name not in taken]

    def shared(self, settings: Settings, with_margins: bool = True) -> list[Any]:
        """Those that every table among the targets has; or with none, that some margins name."""
        chosen = [self._targets[name] for name in settings["targets"]]
        known = [{column_if_present(self._source, x) for x in each.columns} for each in chosen]
        tables = [x for x, each in zip(known, chosen, strict=True) if not isinstance(each, Margins)]
        tables = tables or ([set().union(*known)] if with_margins else [])
        return [name for name in self.untaken(settings) if all(name in x for x in tables)]

    def default_features(self, settings: Settings) -> tuple[list[Any], list[Note]]:
        """With a warning of those that a target's lack of them leaves out."""
        targets: dict[Any, Any] = {name: self._targets[name] for name in settings["targets"]}
        shared = self.shared(settings)
        if any(isinstance(each, Margins | Counts) for each in targets.values()):
            keywords = {**settings, "features": None, "outcome": self.outcomes(settings) or None}
            names, notes = published_features(self._source, targets, keywords)
            if names is not None:
                return [name for name in names if name in shared], notes
        roles = ("cluster", "strata", "folds", "fpc")
        design = [settings[role] for role in roles if isinstance(settings[role], Hashable)]
        design = [column_if_present(self._source, name) for name in design]
        free = [name for name in self.untaken(settings) if name not in design]
        asked = [(name, settings["positive"].get(name)) for name in self.outcomes(settings)]
        key = repr((free, shared, asked))
        if key not in self._defaults:
            outcomes = [self._choices.outcome({"outcome": y, "positive": x}) for y, x in asked]
            names, constants, _ = choose_features(self._source[free], None, {}, outcomes)
            tables = [each for each in targets.values() if isinstance(each, pd.DataFrame)]
            kept = [name for name in names if name in shared] + [
                c
                for c in constants
                if c in shared and any(varies(t[find_column(t, c)]) for t in tables)
            ]
            self._defaults[key] = kept, _unshared_notes([x for x in names if x not in kept])
        return self._defaults[key]

    def features(self, settings: Settings) -> list[Any]:
        if settings["features"] is None:
            return self.default_features(settings)[0]
        untaken = self.untaken(settings)
        return [name for name in settings["features"] if name in untaken]

    def positive(self, settings: Settings) -> dict[Any, Any]:
        """Each outcome's event. One that was named before any outcome goes to the first."""
        named = {settings["outcome"]: settings["positive"].get(None), **settings["positive"]}
        return {y: named[y] for y in self.outcomes(settings) if named.get(y) is not None}

    def by(self, settings: Settings) -> list[Any]:
        untaken = {*self.untaken(settings)}
        return [entry for entry in as_list(settings["by"]) if {*columns_in(entry)} <= untaken]


def _unshared_notes(names: list[Any]) -> list[Note]:
    text = (
        f"Left out of the features, since a target lacks them: {listing(names, 30)}. If it has one "
        "under another name, rename it; the estimates cannot allow for it otherwise."
    )
    return [Note(Topic.FEATURES, text, serious=True)] if names else []
