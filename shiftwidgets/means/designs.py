"""Which parts of one call's survey design describe the source, and which each target."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ..data.errors import InputError
from ..data.replicates import Replicates
from ..data.survey import SurveyColumns, is_figure
from ..data.table import column_if_present

_SIDES = ("source", "target")


@dataclass(frozen=True)
class Designs:
    """Each of `shared` applies to the tables that have its columns, or to the sides of its dict."""

    source: pd.DataFrame
    source_weights: Hashable
    target_weights: Hashable
    shared: Mapping[str, Any]

    def __post_init__(self) -> None:
        for role, given in self.shared.items():
            if isinstance(given, Mapping) and not given.keys() <= set(_SIDES):
                raise InputError(f'{role}: a dict must have the keys "source" and "target" alone.')

    def _parts(self, side: str, frame: pd.DataFrame) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for role, given in self.shared.items():
            if isinstance(given, Mapping):
                found[role] = given.get(side)
            elif role == "replicates":
                is_absent = isinstance(given, Replicates) and not given.is_in(frame)
                found[role] = None if is_absent else given
            elif role == "fpc" and is_figure(given):
                found[role] = given if side == "source" else None
            else:
                found[role] = column_if_present(frame, given, role)
        return found

    @property
    def of_source(self) -> SurveyColumns:
        return SurveyColumns(self.source_weights, **self._parts("source", self.source))

    def of_target(self, name: Hashable, frame: pd.DataFrame | None) -> SurveyColumns:
        """A published target has no `frame`, and no design."""
        ours = self._parts("source", self.source)
        theirs = self._parts("target", pd.DataFrame() if frame is None else frame)
        for role, given in self.shared.items():
            if given is not None and ours[role] is None and theirs[role] is None:
                what = (
                    f"the columns of {given!r}" if role == "replicates" else f'a column "{given}"'
                )
                raise InputError(f'{role}: neither the source nor target "{name}" has {what}.')
        if frame is not None and is_figure(fpc := self.shared["fpc"]):
            raise InputError(
                f'fpc: say which sample it describes, as in {{"source": {fpc!r}}} or '
                f'{{"target": {fpc!r}}}.'
            )
        return SurveyColumns(self.target_weights, **theirs)

    def check_published(self) -> None:
        """Where every target is published, nothing may describe their sampling."""
        given = {k: v.get("target") for k, v in self.shared.items() if isinstance(v, Mapping)}
        for role, value in {"target_weights": self.target_weights, **given}.items():
            if value is not None:
                raise InputError(f"{role} has no effect on Margins or Counts. Leave it out.")
