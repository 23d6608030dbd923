"""What keeps one person's values out of a model that will be published."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..data.columns import Column
from ..data.groups import MIN_CELL
from .glm.model import Model


def without_rare_values(columns: Sequence[Column]) -> list[Column]:
    """Rare levels become the unknown level, and a number that few rows vary in becomes 0."""
    return [_blank(column) if column.levels is None else _pool(column) for column in columns]


def _pool(column: Column) -> Column:
    levels = column.levels or ()
    codes = np.nan_to_num(column.values, nan=-1).astype(np.intp)
    common = np.bincount(codes + 1, minlength=len(levels) + 1)[1:] >= MIN_CELL
    if common.all():
        return column
    recoded = np.append(np.where(common, np.cumsum(common) - 1.0, -1.0), np.nan)[codes]
    kept = tuple(level for level, keep in zip(levels, common, strict=True) if keep)
    return Column(column.name, recoded, kept, column.notes)


def _blank(column: Column) -> Column:
    present = column.values[~np.isnan(column.values)]
    # A value that all but a few rows hold is also the median of any dozen of them.
    usual = np.median(present[: 2 * MIN_CELL + 1]) if len(present) else 0.0
    if len(present) >= MIN_CELL and not 0 < np.count_nonzero(present != usual) < MIN_CELL:
        return column
    blanked = usual if len(present) >= 2 * MIN_CELL else 0.0
    return Column(column.name, np.where(np.isnan(column.values), np.nan, blanked))


def coarsened(model: Model) -> Model:
    """The model with its bounds and knots, which come from single rows, moved to a grid."""
    basis = model.basis
    low, high = (
        basis.centre + basis.scale * outward((bound - basis.centre) / basis.scale * 4) / 4
        for bound, outward in ((basis.low, np.floor), (basis.high, np.ceil))
    )
    terms = tuple(
        tuple(factor._replace(cut=round(factor.cut, 2)) for factor in term) for term in model.terms
    )
    return replace(model, basis=replace(basis, low=low, high=high), terms=terms, left_out=None)
