"""A population as its published margins."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from ...data.arrays import FloatArray
from ...data.columns import read_numbers
from ...data.errors import InputError
from ...data.text import label_key
from ...data.totals import is_total_label
from .margin_tables import Cells, entries_of

MAX_MARGINS = 100
# No published share is taken to be rounded more coarsely than to a whole percent.
_COARSEST = 0.01
_TOTALS_AGREE = 0.02


@dataclass(frozen=True)
class Margin:
    """The shares of some `columns`' `levels`, which add up to one; or with no levels, one mean.

    `rounding` is the step in which the shares were published.
    """

    columns: tuple[Hashable, ...]
    levels: tuple[tuple[Any, ...], ...]
    values: tuple[float, ...]
    rounding: float = 0.0

    @property
    def name(self) -> str:
        return " × ".join(map(str, self.columns))

    @property
    def labels(self) -> list[str]:
        return [
            ", ".join("(missing)" if pd.isna(part) else str(part) for part in level)
            for level in self.levels
        ]

    def agreeing_with(self, other: Margin) -> Margin:
        """Rescaled to the other's shares in the columns that both have."""
        shared = [name for name in self.columns if name in other.columns]
        if not (shared and self.levels and other.levels):
            return self
        ours, theirs = (
            pd.Series(
                each.values,
                [
                    "\n".join(label_key(level[each.columns.index(name)]) for name in shared)
                    for level in each.levels
                ],
            )
            for each in (self, other)
        )
        ratios = (theirs.groupby(level=0).sum() / ours.groupby(level=0).sum()).reindex(ours.index)
        values = ours.to_numpy() * np.nan_to_num(ratios.to_numpy(), nan=1.0, posinf=0.0)
        return replace(self, values=tuple((values / values.sum()).tolist()))


@dataclass(init=False, repr=False)
class Margins:
    """A target known by its published margins, such as a census's shares of sex and age.

    Parameters
    ----------
    margins : dict or table
        For each column of the source, a dict of its levels' shares, percentages or counts; or one
        number, its mean. A tuple of columns is crossed, and has tuples for levels. The levels of a
        number may be bands, such as "18-34" and "65+". Figures may be rounded.

        A tidy table has the columns `variable`, `level` and one of figures, with no level beside a
        mean. Or it has the source's own columns, empty where a row does not use them, and one of
        figures.
    size : float, optional
        The size of the population, which totals need. By default, what the counts add up to.

    Examples
    --------
    >>> import shiftwidgets as sw
    >>> census = sw.Margins({"gender": {"female": 0.51, "male": 0.49}, "age": 41.0})
    >>> result = sw.estimate_mean(sw.datasets.health_insurance(), census, outcome="insurance")
    >>> round(float(result.table().estimate[0]), 2)
    0.81
    """

    margins: tuple[Margin, ...]
    size: float | None

    def __init__(self, margins: Any, *, size: float | None = None) -> None:
        if size is not None and not (isinstance(size, Real) and 0 < size < math.inf):
            raise InputError(f"size must be the number of people in the population; got {size!r}.")
        entries = entries_of(margins)
        if not 0 < len(entries) <= MAX_MARGINS:
            raise InputError(f"Give from 1 to {MAX_MARGINS} margins; got {len(entries):,}.")
        read = [_read_margin(columns, cells) for columns, cells in entries]
        self.margins = tuple(margin for margin, _ in read)
        counted = _population({margin.name: total for margin, total in read if total})
        self.size = counted if size is None else float(size)

    @classmethod
    def of(cls, margins: Sequence[Margin], size: float | None) -> Margins:
        made = object.__new__(cls)
        made.margins, made.size = tuple(margins), size
        return made

    @property
    def columns(self) -> list[Hashable]:
        return list(dict.fromkeys(*margin.columns for margin in self.margins))

    def to_dict(self) -> dict[Any, Any]:
        """The shares and means, as `Margins` takes them."""

        def bare(parts: tuple[Any, ...]) -> Any:
            return parts if parts[1:] else parts[0]

        return {
            bare(m.columns): dict(zip(map(bare, m.levels), m.values, strict=True))
            if m.levels
            else m.values[0]
            for m in self.margins
        }

    def with_values(self, at: int, values: Sequence[float]) -> Margins:
        """With other figures in one margin, which those that share its columns then follow."""
        margin = self.margins[at]
        figures = np.array(values, dtype=float)
        is_valid = figures.min() >= 0 and figures.any() if margin.levels else True
        if not (len(figures) == len(margin.values) and np.isfinite(figures).all() and is_valid):
            raise InputError(f'The margin "{margin.name}" cannot have the figures {list(values)}.')
        figures /= figures.sum() if margin.levels else 1
        edited = replace(margin, values=tuple(figures.round(12).tolist()))
        return Margins.of(
            [edited if m is margin else m.agreeing_with(edited) for m in self.margins], self.size
        )

    def __repr__(self) -> str:
        return f"Margins({self.to_dict()!r}{f', size={self.size:.10g}' if self.size else ''})"


def _read_margin(columns: tuple[Hashable, ...], cells: Cells) -> tuple[Margin, float | None]:
    """The margin, and what it adds up to unless it holds shares or a mean."""
    margin = Margin(columns, tuple(level for level, _ in cells if level), ())
    where = f'The margin "{margin.name}"'
    figures = read_numbers(pd.Series([x for _, x in cells], name=margin.name), "Margins")
    if not len(figures) or np.isnan(figures).any():
        raise InputError(f"{where} lacks a figure. Give each level one, which may be 0.")
    if not margin.levels:
        if columns[1:] or len(figures) > 1:
            raise InputError(f"{where} has no levels, so it must be one mean of one column.")
        return replace(margin, values=(float(figures[0]),)), None
    if len(margin.levels) < len(cells) or {*map(len, margin.levels)} != {len(columns)}:
        raise InputError(f"{where} needs a value of each of its columns beside every figure.")
    keys = pd.Series([tuple(map(label_key, level)) for level in margin.levels])
    for at in np.flatnonzero(keys.duplicated() & pd.Series(margin.levels).duplicated()).tolist():
        raise InputError(f'{where} lists "{margin.labels[at]}" twice. Add the two up.')
    for at, level in enumerate(margin.levels):
        if any(map(is_total_label, level)) and len(figures) > 2:
            raise InputError(
                f'{where} has the row "{margin.labels[at]}", which is a total. Drop it.'
            )
    total = float(figures.sum())
    if figures.min() < 0 or not total:
        raise InputError(f"{where} must hold shares or counts of zero or more, and not only zeros.")
    rounding = min(_step(figures) / total, _COARSEST)
    slack = max(rounding * min(len(figures) / 2, 1.5 * math.sqrt(len(figures))), _COARSEST)
    is_share = any(abs(total / whole - 1) <= 1.02 * slack for whole in (1, 100))
    if not is_share and figures.max() <= 1 and (figures % 1).any():
        raise InputError(
            f"{where} has shares that add up to {total:.4g}, which rounding cannot explain. List "
            "every level, and correct any slip."
        )
    shares = tuple((figures / total).tolist())
    return replace(margin, values=shares, rounding=rounding), None if is_share else total


def _step(figures: FloatArray) -> float:
    """The largest power of ten of which all are multiples."""
    steps = 10.0 ** np.arange(6, -7, -1)
    scaled = figures / steps[:, None]
    fits = (np.abs(scaled - scaled.round()) < 1e-9 * scaled.max(axis=1)[:, None]).all(axis=1)
    return float(steps[fits].max(initial=0))


def _population(totals: dict[str, float]) -> float | None:
    if not totals:
        return None
    least, most = min(totals, key=totals.__getitem__), max(totals, key=totals.__getitem__)
    if totals[most] > (1 + _TOTALS_AGREE) * totals[least]:
        raise InputError(
            f'The margin "{least}" adds up to {totals[least]:,.10g}, and "{most}" to '
            f"{totals[most]:,.10g}. List every level; or, if they count different people on "
            "purpose, give them as shares."
        )
    return float(np.median(list(totals.values())))
