"""Sums over a target's rows that add up across partitions, and give a mean with its variance."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace

import numpy as np
import pandas as pd

from ...data.arrays import FloatArray
from ...data.errors import InputError
from ...data.labels import MAX_GROUPS
from ...data.notes import Note
from ..target import EVERYONE, Target

# The powers of weight and of value in each moment of a unit.
_POWERS = ((0, 0), (1, 0), (1, 1), (2, 0), (2, 1), (2, 2), (3, 0), (3, 1), (3, 2), (3, 3))


@dataclass(frozen=True, eq=False)
class GroupSums:
    """One group's weighted sums.

    `moments` follow `_POWERS`. Under a survey design, `units` holds them by stratum and cluster.
    """

    label: str
    moments: FloatArray
    support: FloatArray
    observed: FloatArray
    model: FloatArray
    units: pd.DataFrame | None

    def __add__(self, other: "GroupSums") -> "GroupSums":
        names = [field.name for field in fields(self)[1:-1]]
        moments, support, observed, model = (getattr(self, n) + getattr(other, n) for n in names)
        units = None if self.units is None else self.units.add(other.units, fill_value=0)
        return GroupSums(self.label, moments, support, observed, model, units)

    @property
    def weight(self) -> float:
        return float(self.moments[1])

    @property
    def mean(self) -> float:
        return float(self.moments[2] / self.moments[1])

    @property
    def effective_rows(self) -> float:
        return float(self.moments[1] ** 2 / self.moments[3])


@dataclass(frozen=True, eq=False)
class TargetSums:
    """A cell for each group that has rows, by the group's key."""

    cells: Mapping[tuple[int, str], GroupSums]
    unknown: Mapping[int, tuple[str, ...]]
    left_out: int
    notes: tuple[Note, ...]
    clustered: bool

    def __add__(self, other: "TargetSums") -> "TargetSums":
        cells = dict(self.cells)
        for key, cell in other.cells.items():
            cells[key] = cells[key] + cell if key in cells else cell
        if len(cells) > (MAX_GROUPS + 2) * len({at for at, _ in cells}):
            raise InputError(f"by: a column has more than {MAX_GROUPS} different values.")
        return replace(
            self,
            cells=cells,
            clustered=self.clustered or other.clustered,
            unknown={**other.unknown, **self.unknown},
            left_out=self.left_out + other.left_out,
            notes=tuple(dict.fromkeys(self.notes + other.notes)),
        )

    def lack(self, cell: GroupSums) -> str:
        """Why a cell cannot show its sampling error, if it cannot."""
        if self.clustered and cell.units is not None and len(cell.units) < 2:
            return "no interval: one target cluster"
        return "no interval: one target row" if cell.moments[0] < 2 else ""

    def sampling_error(self, cell: GroupSums) -> tuple[float, float, float]:
        """The variance, third moment and degrees of freedom of a cell's mean."""
        everyone = self.cells[EVERYONE]
        if cell.units is None or everyone.units is None:
            squares, cubes = _central(cell.moments, cell.mean)
            df = max(cell.effective_rows - 1, 1.0)
            return (
                float(squares * (df + 1) / df) / cell.weight**2,
                float(cubes) / cell.weight**3,
                df,
            )
        # Units outside the group stay in the design, with totals of zero.
        units = cell.units.reindex(everyone.units.index, fill_value=0).to_numpy(copy=True)
        sampled = everyone.units.to_numpy()[:, 0]
        if self.clustered:
            mass, total = units[:, 1], units[:, 2]
            mean = np.divide(total, mass, out=np.zeros(len(mass)), where=mass > 0)
            units, sampled = moments(mass, mean).T * (mass > 0)[:, None], np.ones(len(mass))
        strata = pd.factorize(everyone.units.index.get_level_values(0))[0]
        sums = np.array([np.bincount(strata, column) for column in units.T], dtype=float)
        sizes = np.bincount(strata, sampled)
        squares, cubes = _central(sums, cell.mean)
        # A stratum with one unit is compared with the overall mean, which is conservative.
        centre = (sums[2] - cell.mean * sums[1]) / sizes * (sizes > 1)
        cubes += 2 * sizes * centre**3 - 3 * centre * squares
        variance = (squares - sizes * centre**2) @ (sizes / (sizes - 1).clip(1))
        effective = sums[1].sum() ** 2 / sums[3].sum()
        df = max(min(effective - 1, sums[0].sum() - np.count_nonzero(sums[0]) or effective), 1.0)
        if len(sizes) == 1:
            variance = squares[0] * (df + 1) / df
        return max(variance, 0) / cell.weight**2, cubes.sum() / cell.weight**3, df


def moments(weights: FloatArray, values: FloatArray) -> FloatArray:
    """One row for each of `_POWERS`."""
    product = weights * values
    w2, p2 = weights * weights, product * product
    second = (w2, weights * product, p2)
    third = (w2 * weights, w2 * product, weights * p2, p2 * product)
    return np.array([np.ones(len(weights)), weights, product, *second, *third])


def _central(sums: FloatArray, mean: float) -> tuple[FloatArray, FloatArray]:
    """The sums of squares and of cubes of weight times (value - mean)."""
    squares = sums[5] - 2 * mean * sums[4] + mean**2 * sums[3]
    cubes = sums[9] - 3 * mean * sums[8] + 3 * mean**2 * sums[7] - mean**3 * sums[6]
    # Equal values leave only rounding error, which would pass for skewness.
    varies = squares > 1e-12 * sums[5]
    return squares * varies, cubes * varies


def units_by_group(target: Target, values: FloatArray) -> list[pd.DataFrame | None]:
    """Each group's moments by stratum and cluster, named so that partitions can be matched."""
    if target.strata is None and target.clusters is None:
        return [None] * len(target.groups)
    design = [
        pd.Categorical.from_codes(np.zeros(len(values), dtype=int), [""])
        if labels is None
        else pd.Categorical.from_codes(labels.codes, labels.keys)
        for labels in (target.strata, target.clusters)
    ]
    rows = pd.DataFrame(moments(target.weights, values).T, pd.MultiIndex.from_arrays(design))
    tables = [
        rows[group.members].groupby(level=[0, 1], observed=True).sum() for group in target.groups
    ]
    return [
        table.set_axis(table.index.set_levels([level.astype(str) for level in table.index.levels]))
        for table in tables
    ]
