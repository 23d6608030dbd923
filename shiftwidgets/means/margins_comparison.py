"""The source beside a target that has margins and no rows."""

from typing import Any

import pandas as pd

from ..data.arrays import BoolArray, FloatArray
from ..data.errors import NotApplicable, listing
from ..data.notes import Note, Topic
from ..data.table import column_if_present
from .comparison import Comparison
from .noise import RowNoise
from .options import MethodOptions
from .published.counts import Counts
from .published.margins import Margins
from .respondents import Respondents
from .target import Extent, TargetGroup, groups_in
from .weighting.balance import margin_balance
from .weighting.calibration import Calibrator
from .weighting.constraints import Constraint, of_margin


class MarginsComparison(Comparison):
    """Its groups are the source's own, so they need not be among the margins."""

    def __init__(
        self, rows: Respondents, name: Any, options: MethodOptions, target: Margins | Counts
    ) -> None:
        super().__init__(rows, name, options)
        self._target = target
        self._columns = {column.name: column for column in rows.columns}
        self._features = pd.DataFrame(columns=list(self._columns))
        self.groups = groups_in(rows.survey.frame, list(self._columns), rows.columns, rows.by)
        self._used = [x for x in target.columns if column_if_present(self._features, x) is not None]
        self.extent = Extent(f"margins of {', '.join(map(str, self._used))}", target.size, True)

    def _constraints(self, crossed: bool) -> list[Constraint]:
        target, frame = self._target, self.rows.survey.frame
        if isinstance(target, Counts) and self._used:
            target = target.margins(*([self._used] if crossed else self._used))
        found = []
        for margin in target.margins if isinstance(target, Margins) else ():
            if {*margin.columns} <= {*self._used}:
                names = [column_if_present(self._features, name) for name in margin.columns]
                found.append(of_margin(margin, [self._columns[name] for name in names], frame))
        if not found:
            raise NotApplicable(f"It has no margin among the features, {listing(self._columns)}.")
        cells = [c for c in found if c.label and len(c.columns) == len(self._used)]
        if crossed and not cells:
            raise NotApplicable(
                f"poststratification needs the share of each combination of {listing(self._used)}. "
                'Give them as one crossed margin, or as Counts; or use "raking".'
            )
        return cells[:1] if crossed else found

    def _calibrator(self, crossed: bool) -> Calibrator:
        constraints = self.once(("constraints", crossed), lambda: self._constraints(crossed))
        return Calibrator(constraints, self.rows.weights, self.options.bounds)

    def members(self, group: TargetGroup) -> BoolArray:
        positions = self.rows.positions
        return group.members if positions is None else group.members[positions]

    def size(self, group: TargetGroup) -> tuple[float, RowNoise | None]:
        if group.at:
            raise NotApplicable(
                'Only weights can size a group of margins: use "raking" for totals.'
            )
        return self.extent.size(self.name), None

    def notes(self) -> list[Note]:
        unused = [name for name in self._target.columns if name not in self._used]
        text = f"Not among the features, and so not matched: {listing(unused)}."
        return [Note(Topic.UNUSED, text)] if unused else []

    def balance(self, weights: dict[str, FloatArray]) -> pd.DataFrame:
        constraints = self.once(("constraints", False), lambda: self._constraints(False))
        return margin_balance(constraints, self.rows.weights, weights)
