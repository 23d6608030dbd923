"""A spreadsheet's "Total" row, which is no observation."""

import math
import re

import numpy as np
import pandas as pd

from .errors import InputError
from .text import label_key

_SUMMARY = re.compile(r"((grand|sub|overall) ?)?(totals?|sum|mean|average)( .*|:)?")
_TOTAL = re.compile(r"((grand|sub|overall) ?)?totals?:?|both sexes|all ages")
_COLUMNS_CHECKED = 12
_LEAST_ROWS = 10


def is_total_label(label: object) -> bool:
    return bool(_TOTAL.fullmatch(label_key(label)))


@np.errstate(over="ignore")
def refuse_total_row(frame: pd.DataFrame) -> None:
    """Refuse a row that is the sum of the others in two columns, or in one if it says so.

    A last row that says so is also refused if it is their mean in a column.
    """
    if len(frame) < _LEAST_ROWS:
        return
    numeric = [name for name, dtype in frame.dtypes.items() if dtype.kind in "iuf"]
    sums: list[int] = []
    means: list[int] = []
    for name in numeric[:_COLUMNS_CHECKED]:
        values = frame[name].to_numpy(dtype=float, na_value=np.nan)
        count, total = len(values), float(values.sum())
        if not math.isfinite(total):
            known = np.isfinite(values)
            values = np.where(known, values, 0)
            count, total = int(known.sum()), float(values.sum())
        largest = int(values.argmax() if total > 0 else values.argmin())
        if math.isclose(2 * values[largest], total, rel_tol=1e-3) and np.count_nonzero(values) > 4:
            sums.append(largest)
        if math.isclose(values[-1] * count, total, rel_tol=0.02):
            means.append(len(frame) - 1)
    for row in dict.fromkeys(sums + means):
        said = [
            cell
            for name, cell in zip(frame, frame.iloc[row], strict=True)
            if isinstance(cell, str)
            and _SUMMARY.fullmatch(label_key(cell))
            and (frame[name] == cell).sum() == 1
        ]
        if said or sums.count(row) > 1:
            label = f' ("{said[0]}")' if said else ""
            raise InputError(
                f"The row at position {frame.index[row]:,}{label} sums up the other rows, as a "
                "Total row does. Drop it."
            )
