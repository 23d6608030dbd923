"""Margins as sliders, beside the source's own shares."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ...data.columns import read_column
from ...data.errors import InputError
from ...data.table import column_if_present, find_column
from ...means.published.margins import Margin, Margins
from ...means.weighting.constraints import of_margin
from ..core.controls import Control

MOST_LEVELS = 60


@dataclass(frozen=True)
class MarginSliders(Control):
    """The value is a list with an entry for each margin. The browser answers with `margin`."""

    kind = "margins"

    def _labelled(self) -> dict[str, Any]:
        return {}

    def _encode(self, labelled: dict[str, Any]) -> Any:
        return self.value


class MarginEditor:
    """For the targets that are `Margins`, as they were given."""

    def __init__(self, source: pd.DataFrame, targets: Mapping[Any, Any]) -> None:
        self.given = {name: each for name, each in targets.items() if isinstance(each, Margins)}
        self._source = source
        self._own: dict[tuple[Any, int], dict[str, Any]] = {}

    def control(self, name: Any, margins: Margins, features: list[Any]) -> Control:
        entries = [
            {"at": at, "name": margin.name, "labels": margin.labels, "values": list(margin.values)}
            | self._in_source(name, at)
            for at, margin in enumerate(margins.margins)
            if all(column_if_present(self._source, column) in features for column in margin.columns)
        ]
        long = [entry["name"] for entry in entries if len(entry["values"]) > MOST_LEVELS]  # type: ignore[arg-type]
        hint = "Drag a share, and the others make room. A tick marks the source's own."
        hint += f" Too many levels to show: {', '.join(map(str, long))}." if long else ""
        shown = [entry for entry in entries if entry["name"] not in long]
        place = list(self.given).index(name)
        return MarginSliders(str(place), f"Margins of {name}", (), shown, help=hint)

    def _in_source(self, name: Any, at: int) -> dict[str, Any]:
        if (name, at) not in self._own:
            margin = self.given[name].margins[at]
            self._own[name, at] = {"own": [], "range": [0, 1] if margin.levels else None}
            # The fit reports what is wrong with a margin.
            with suppress(InputError):
                self._own[name, at] = self._measured(margin)
        return self._own[name, at]

    def _measured(self, margin: Margin) -> dict[str, Any]:
        source = self._source
        columns = [read_column(source[find_column(source, name)]) for name in margin.columns]
        constraint = of_margin(margin, columns, source)
        means = np.nan_to_num(constraint.means(np.ones(len(source)))).tolist()
        if constraint.label is None:
            reach = float(np.nan_to_num(np.nanstd(constraint.values)))
            ends = [*margin.values, means[0] - reach, means[0] + reach]
            return {"own": means, "range": [min(ends), max(ends)]}
        shares = dict(zip(map(constraint.label, range(len(means))), means, strict=True))
        return {"own": [shares.get(label, 0.0) for label in margin.labels], "range": [0, 1]}

    def edited(
        self, present: Mapping[Any, Margins], command: Mapping[str, Any]
    ) -> dict[Any, Margins]:
        """After a `margin` command; with no `at`, the target's margins are as they were given."""
        name = list(self.given)[int(command["name"])]
        if command.get("at") is None:
            return {**present, name: self.given[name]}
        return {**present, name: present[name].with_values(command["at"], command["values"])}
