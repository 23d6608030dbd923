"""What a table offers to the explorers' pickers, and the pickers that they share."""

from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import Any

import pandas as pd

from ...data import suggest
from ...data.columns import read_numbers
from ...data.errors import InputError
from ...data.groups import Crossed, columns_in
from ...data.labels import MAX_POPULATIONS, read_labels
from ...data.outcome import Outcome, read_outcome
from ...data.table import as_list
from ..core.controls import Control, Multi, Select
from .history import Settings

UNNAMED_EVENT = "unnamed event"


class TableChoices:
    """The columns that could play each role, the likeliest first. Each is read at most once."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self.frame = frame
        self._kinds: dict[Hashable, str] = {}
        self._labels: dict[Hashable, tuple[str, ...]] = {}

    @cached_property
    def categories(self) -> list[Hashable]:
        return suggest.population_candidates(self.frame)

    @cached_property
    def outcomes(self) -> list[Hashable]:
        return suggest.outcome_candidates(self.frame)

    @cached_property
    def numeric(self) -> list[Hashable]:
        head = self.frame.head(200)
        numeric = [name for name in head if _holds_numbers(head[name])]
        return list(dict.fromkeys([*suggest.score_candidates(self.frame), *numeric]))

    def labels_of(self, column: Hashable | None) -> tuple[str, ...]:
        if column is not None and column not in self._labels:
            try:
                self._labels[column] = read_labels(self.frame[column], MAX_POPULATIONS).names
            except InputError:
                self._labels[column] = ()
        return self._labels.get(column, ())

    def kind_of(self, outcome: Hashable | None) -> str:
        """Binary, multiclass, continuous, or `UNNAMED_EVENT` for two labels such as A and B."""
        if outcome is not None and outcome not in self._kinds:
            try:
                self._kinds[outcome] = read_outcome(self.frame[outcome], non_answers=[""]).kind
            except InputError:
                is_pair = len(self.labels_of(outcome)) == 2
                self._kinds[outcome] = UNNAMED_EVENT if is_pair else "continuous"
        return self._kinds.get(outcome, "continuous")

    def outcome(self, settings: Settings) -> Outcome | None:
        """The outcome, if the settings are enough to read it."""
        try:
            return read_outcome(self.frame[settings["outcome"]], settings["positive"])
        except InputError, KeyError:
            return None

    def event_picker(self, settings: Settings, needed: bool) -> list[Select]:
        """None for a measurement."""
        outcome, positive = settings["outcome"], settings["positive"]
        if self.kind_of(outcome) == "continuous" and positive is None:
            return []
        events: dict[str, str | None] = {} if needed else {"(automatic)": None}
        events |= {label: label for label in self.labels_of(outcome)}
        return [Select("positive", "Event", events, positive, secondary=not needed)]


def event_prompt(settings: Settings) -> str:
    return f'Pick which value of "{settings["outcome"]}" is the event.'


def column_picker(settings: Settings, name: str, label: str, columns: Iterable[Hashable]) -> Select:
    choices = {"(none)": None} | {str(column): column for column in columns}
    return Select(name, label, choices, settings[name], secondary=True)


def group_pickers(
    settings: Settings, columns: Iterable[Hashable], label: str = "Subgroups"
) -> list[Control]:
    by = as_list(settings["by"])
    chosen = list(dict.fromkeys(*columns_in(entry) for entry in by))
    controls: list[Control] = [
        Multi("by", label, columns, chosen, help="Estimate within each value", secondary=True)
    ]
    if len(chosen) > 1:
        ways, is_crossed = (
            {"each alone": False, "crossed": True},
            any(isinstance(x, Crossed) for x in by),
        )
        controls.append(Select("crossed", f"{label} are", ways, is_crossed, secondary=True))
    return controls


def regrouped(settings: Settings, name: str, value: Any) -> Settings:
    """What a pick of `group_pickers` changes; nothing for any other."""
    picks = {control.name: control.value for control in group_pickers(settings, ())}
    if name not in ("by", "crossed"):
        return {}
    picks[name] = value
    is_crossed = picks.get("crossed") and len(picks["by"]) > 1
    return {"by": [Crossed(picks["by"])] if is_crossed else picks["by"] or None}


def spread_picker(settings: Settings) -> Select:
    stated = {f"SD {sd:g}": sd for sd in (0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5)}
    options = {"as the sources do": "auto", "not at all": 0, **stated}
    hint = "How far the target may differ from the sources that share with it"
    return Select("spread", "Sites differ", options, settings["spread"], help=hint, secondary=True)


def level_and_seed(settings: Settings) -> list[Select]:
    return [
        Select("level", "Level", [0.8, 0.9, 0.95, 0.99], settings["level"], secondary=True),
        Select("random_state", "Seed", range(5), settings["random_state"], secondary=True),
    ]


def _holds_numbers(series: pd.Series) -> bool:
    """Also as text, as with decimal commas."""
    if pd.api.types.is_numeric_dtype(series):
        return True
    if not series.dropna().astype(str).str.contains(r"\d").any():
        return False
    try:
        read_numbers(series, "column")
    except InputError:
        return False
    return True
