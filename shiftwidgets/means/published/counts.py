"""A population as a table of counts."""

import math
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from ...data.errors import InputError
from ...data.groups import parts_of
from ...data.labels import read_labels
from ...data.notes import Note, Topic
from ...data.survey import SurveyColumns, read_weights
from ...data.table import as_frame, find_column, find_columns
from ...data.totals import is_total_label
from .margins import Margin, Margins

# Learners and folds need rows, so each cell is cut into equal parts, about this many in all.
_PARTS = 10_000
_MOST_CELLS_NOTED = 200_000


class Counts:
    """A target known by a census table: one row for each combination of some columns' values.

    It works with every method and with an `Adapter`, and adds no sampling error.

    Parameters
    ----------
    cells : table
        The columns that it shares with the source, and one of counts.
    count : column, default "count"
        How many people each row stands for. Shares will do, except for totals.

    Examples
    --------
    >>> import pandas as pd, shiftwidgets as sw
    >>> cells = pd.DataFrame({"selfemp": ["no", "yes"], "people": [7000, 3000]})
    >>> census = sw.Counts(cells, count="people")
    >>> result = sw.estimate_mean(sw.datasets.health_insurance(), census, outcome="insurance")
    >>> round(float(result.table().estimate[0]), 2)
    0.78
    """

    def __init__(self, cells: Any, count: Hashable = "count") -> None:
        if isinstance(cells, pd.Series):
            cells = cells.rename(count).to_frame()
        if isinstance(cells, pd.DataFrame) and None not in cells.index.names:
            cells = cells.reset_index(drop=any(name in cells for name in cells.index.names))
        frame = as_frame(cells, "Counts").dropna(how="all")
        self.count = find_column(frame, count, "count")
        counts = read_weights(frame[self.count], "count")
        self.cells = frame.copy()
        self.cells[self.count] = counts
        if not self.columns:
            raise InputError(f'Counts needs columns beside "{self.count}", to say who is counted.')
        self._refuse_totals()
        total = float(counts.sum())
        is_share = (counts % 1).any() and min(abs(total - 1), abs(total / 100 - 1)) < 0.05
        self.size = None if is_share else total

    @property
    def columns(self) -> list[Hashable]:
        return [name for name in self.cells if name != self.count]

    def _refuse_totals(self) -> None:
        """A census table often holds its own totals and subtotals."""
        counts = self.cells[self.count].to_numpy()
        for name in (name for name in self.columns if self.cells[name].dtype.kind == "O"):
            codes, labels = pd.factorize(self.cells[name])
            for at, label in enumerate(labels if len(labels) > 2 else ()):
                is_half = math.isclose(2 * (counts @ (codes == at)), counts.sum(), rel_tol=0.01)
                if is_total_label(label) or (is_half and str(label).lower().startswith("all")):
                    raise InputError(
                        f'Counts: the rows where "{name}" is "{label}" are totals. Drop them.'
                    )

    def as_rows(self) -> tuple[pd.DataFrame, SurveyColumns]:
        """Weighted rows with exactly these counts, and their design: that of a census."""
        counts = self.cells[self.count].to_numpy()
        parts = np.where(counts > 0, np.ceil(counts * (_PARTS / counts.sum()) - 1e-9).clip(2), 0)
        rows = np.repeat(np.arange(len(counts)), parts.astype(int))
        frame = self.cells.take(rows).reset_index(drop=True)
        frame[self.count] = counts[rows] / parts[rows]
        return frame, SurveyColumns(self.count, fpc=1.0)

    def margins(self, *columns: Any) -> Margins:
        """The margins of these columns, or of all. A tuple of columns is crossed."""
        margins, counts = [], self.cells[self.count]
        for entry in columns or self.columns:
            names = find_columns(self.cells, parts_of(entry, self.cells.columns), "margins")
            labels = [read_labels(self.cells[name]) for name in names]
            sums = counts.groupby([each.codes for each in labels]).sum()
            levels = [
                tuple(
                    (*each.names, None)[at] for each, at in zip(labels, np.ravel(key), strict=True)
                )
                for key in sums.index
            ]
            margins.append(Margin(tuple(names), tuple(levels), tuple(sums / sums.sum())))
        return Margins.of(margins, self.size)

    def __repr__(self) -> str:
        columns = ", ".join(map(str, self.columns))
        return f"Counts({len(self.cells):,} cells of {columns}; count={self.count!r})"


def census_notes(frame: pd.DataFrame, features: list[Hashable], weights: Hashable) -> list[Note]:
    """A warning where weighted rows look like cells: all differ, and they nearly fill a grid."""
    others = [name for name in frame if name != weights]
    if len(frame) > _MOST_CELLS_NOTED or not any(_is_grid(frame[x]) for x in (features, others)):
        return []
    text = (
        f"The target looks like a table of counts, and was read as a sample of {len(frame):,} "
        "people, so the intervals may be far too wide. If it is a census, pass "
        f"sw.Counts(table, count={weights!r}) as the target, with no weights."
    )
    return [Note(Topic.WEIGHTS, text, serious=True)]


def _is_grid(frame: pd.DataFrame) -> bool:
    cells = 1
    for _, series in frame.items():
        try:
            values = series.dropna().unique()
        except TypeError:
            return False
        cells *= max(len(values), 1)
        # A number that differs in every row is a measurement, unless it counts up in even steps.
        is_measured = series.dtype.kind in "iuf" and len(values) == len(frame) > 2
        if cells > 4 * len(frame) or (is_measured and np.ptp(np.diff(np.sort(values))) > 0):
            return False
    return frame.shape[1] > 0 and len(frame) > 1 and not frame.duplicated().any()
