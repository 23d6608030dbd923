"""Replicate weights: how a survey's publisher describes its variance without its clusters."""

import re
from collections.abc import Hashable
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .arrays import BoolArray, FloatArray, IntArray
from .columns import read_numbers
from .errors import InputError, check_choice, check_count
from .table import as_list, column_if_present, find_columns
from .text import label_key

MAX_REPLICATES = 2000
_SCALES = {
    "jackknife": lambda count, fay: (count - 1) / count,
    "brr": lambda count, fay: 1 / count / (1 - fay) ** 2,
    "bootstrap": lambda count, fay: 1 / (count - 1),
    "sdr": lambda count, fay: 4 / count,
}
_ROWS_CHECKED = 5000


@dataclass(frozen=True)
class Replicates:
    """Replicate weights, to pass as `replicates=` beside the weights.

    The variance is `scale` times the sum of the replicates' squared differences from the estimate.

    Parameters
    ----------
    columns : list of columns, or str
        The replicate weights, or factors that multiply the weights. A string is what their names
        share before a number, as "pwgtp" is for pwgtp1 to pwgtp80.
    scale : float or list of floats, optional
        The publisher's constant, or one for each replicate, as in a stratified jackknife.
    method : {"jackknife", "brr", "bootstrap", "sdr"}, optional
        In place of `scale`. With R replicates it is then (R - 1) / R, 1 / R, 1 / (R - 1) or, for
        successive differences, 4 / R. A bootstrap's differences are from the replicates' mean.
    fay : float, default 0
        Fay's coefficient, for "brr": the scale is divided by (1 - fay)^2.
    df : int, optional
        The design's degrees of freedom; by default the number of independent replicates.

    Examples
    --------
    >>> Replicates("pwgtp", method="sdr")
    Replicates('pwgtp', method='sdr')
    """

    columns: Any
    scale: Any = None
    _: KW_ONLY
    method: str | None = None
    fay: float = 0.0
    df: int | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.columns, str):
            object.__setattr__(self, "columns", tuple(as_list(self.columns)))
        if self.method is None and self.scale is None:
            raise InputError(
                "Replicates needs the survey's scale=, such as 4 / 80, or its method=: "
                '"jackknife", "brr", "bootstrap" or "sdr". Its documentation gives them.'
            )
        if self.method is not None:
            object.__setattr__(self, "method", label_key(self.method))
            check_choice("method", self.method, _SCALES)
        if not 0 <= self.fay < 1 or (self.fay and (self.method != "brr" or self.scale is not None)):
            raise InputError('fay must lie in [0, 1), and goes with method="brr" and no scale.')
        if self.scale is not None:
            scale = pd.to_numeric(pd.Series(as_list(self.scale)), errors="coerce")
            if not (scale.between(0, np.inf, "left").all() and scale.any()):
                raise InputError(f"scale must be above 0; got {self.scale!r}.")
            object.__setattr__(self, "scale", tuple(scale) if scale[1:].size else float(scale[0]))
        if self.df is not None:
            check_count("df", self.df, 1, 10**9)

    def __repr__(self) -> str:
        columns = self.columns if isinstance(self.columns, str) else list(self.columns)
        given = [f"{k}={v!r}" for k, v in vars(self).items() if v and k != "columns"]
        return f"Replicates({', '.join([repr(columns), *given])})"

    def is_in(self, frame: Any) -> bool:
        if isinstance(self.columns, str):
            return bool(self._numbered(frame))
        return any(column_if_present(frame, name) is not None for name in self.columns[:3])

    def _numbered(self, frame: Any) -> list[Hashable]:
        pattern = re.compile(re.escape(label_key(self.columns)) + r"[ _.]?(\d+)")
        found = {name: pattern.fullmatch(label_key(name)) for name in frame.columns}
        numbers = {name: int(match[1]) for name, match in found.items() if match}
        # Number 0 is the full sample's weight.
        return sorted(filter(numbers.get, numbers), key=numbers.__getitem__)

    def names(self, frame: Any) -> list[Hashable]:
        """The columns, as the table spells them."""
        is_prefix = isinstance(self.columns, str)
        names = self._numbered(frame) if is_prefix else self.columns
        if not 2 <= len(names) <= MAX_REPLICATES:
            which = f' named "{self.columns}" and a number' if is_prefix else ""
            raise InputError(
                f"replicates: give from 2 to {MAX_REPLICATES:,} columns; "
                f"there are {len(names):,}{which}."
            )
        return find_columns(frame, names, "replicates")

    def scales(self, count: int) -> FloatArray:
        scale = _SCALES[self.method or ""](count, self.fay) if self.scale is None else self.scale
        if np.size(scale) not in (1, count):
            raise InputError(f"replicates: scale has {len(scale)} values, for {count} columns.")
        return np.broadcast_to(scale, count)


@dataclass(frozen=True, eq=False)
class Replication:
    """For each replicate and row, the replicate's weight over the row's own, less one.

    Rows that it does not `cover` hold zeros. Where tables are stacked, its rows begin at `start`.
    """

    changes: FloatArray
    covers: BoolArray
    given: Replicates
    start: int = 0

    @property
    def rows(self) -> slice:
        return slice(self.start, self.start + len(self.covers))

    def take(self, rows: IntArray) -> Replication:
        return replace(self, changes=self.changes[:, rows], covers=self.covers[rows])

    @cached_property
    def df(self) -> float:
        if self.given.df is not None:
            return self.given.df
        rows = np.flatnonzero(self.covers)
        some = self.changes[:, rows[:: len(rows) // _ROWS_CHECKED + 1]]
        sizes = np.linalg.eigvalsh(some @ some.T)
        # Published weights are rounded, which would pass for further replicates.
        return float(np.clip(np.count_nonzero(sizes > 1e-4 * sizes[-1]), 1, len(sizes) - 1))


def replicate_errors(given: Replicates, moves: FloatArray, growth: FloatArray) -> FloatArray:
    """Numbers whose squares add up to the variance.

    In each replicate, the weighted sum of an estimate's residuals `moves`, and the sum of its
    weights changes by the share `growth`. For a weighted mean this is exact.
    """
    differences = moves / np.maximum(1 + growth, 0.25)
    if given.method == "bootstrap":
        differences = differences - differences.mean()
    return np.sqrt(given.scales(len(moves))) * differences


def read_replication(
    frame: pd.DataFrame, given: Replicates, weights: FloatArray, populations: IntArray | None
) -> Replication:
    """Among several `populations`, some may have no replicates."""
    names = given.names(frame)
    given.scales(len(names))
    changes = np.array([read_numbers(frame[name], "replicates") for name in names])
    covers = np.ones(len(frame), dtype=bool)
    if populations is not None and np.isfinite(changes[0]).any():
        covers = np.bincount(populations, np.isfinite(changes[0]))[populations] > 0
    for name, values in zip(names, changes, strict=True):
        if empty := np.count_nonzero(np.isnan(values) & covers):
            raise InputError(
                f'replicates: column "{name}" is empty in {empty:,} rows. Give a row that the '
                "replicate leaves out the weight 0."
            )
    if covers.any():
        changes /= _divisor(changes.mean(axis=0), weights, covers, names[0])
    changes -= 1
    changes[:, ~covers] = 0
    return Replication(changes, covers, given)


def _divisor(means: FloatArray, weights: FloatArray, covers: BoolArray, name: Any) -> Any:
    """A row's replicates average to its weight, or to 1 if they are factors."""
    logs = np.log(means[covers].clip(1e-300))
    distances = [logs - np.log(weights[covers]), logs]
    spreads = [np.mean(np.abs(each - np.median(each)).clip(max=1)) for each in distances]
    is_factor = bool(spreads[1] < spreads[0] / 2)
    offset, spread = float(np.median(distances[is_factor])), spreads[is_factor]
    is_rescaled = abs(offset) > 0.2
    # Equal weights beside replicates on another scale are most likely no weights at all.
    if spread > (0.02 if is_rescaled and not np.ptp(weights[covers]) else 0.35):
        raise InputError(
            f'replicates: a row\'s values in "{name}" and the others should average to about its '
            "weight, and do not. Pass the full sample's weights beside them."
        )
    return (1.0 if is_factor else weights) * (np.exp(offset) if is_rescaled else 1.0)
