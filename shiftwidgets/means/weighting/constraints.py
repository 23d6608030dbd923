"""What raking must meet: a target's shares and means, matched with the source's rows."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ...data.arrays import BoolArray, FloatArray, IntArray, combined
from ...data.columns import FEW_LEVELS, Column
from ...data.errors import InputError, NotApplicable, first_few, listing
from ...data.groups import MIN_CELL
from ...data.schema import Field
from ...data.text import MISSING_WORDS, label_key
from ..published.bands import band_of_each
from ..published.margins import Margin

GAP, _UNLISTED = -1, -2


@dataclass(frozen=True, eq=False)
class Constraint:
    """The shares of some levels, with each row's level; or with no `label`, a mean and its values.

    The rows are the source's, then those of a target that has any. A row with no value (`GAP`, or
    NaN) keeps its weight, and the margin is met among the others.
    """

    columns: tuple[Hashable, ...]
    goal: FloatArray
    values: Any
    label: Callable[[int], str] | None = None
    rounding: float = 0.0

    @property
    def name(self) -> str:
        return " × ".join(map(str, self.columns))

    @property
    def gaps(self) -> BoolArray:
        return np.isnan(self.values) if self.label is None else self.values == GAP

    def take(self, rows: IntArray | slice) -> Constraint:
        return replace(self, values=self.values[rows])

    def means(self, weights: FloatArray) -> FloatArray:
        """What these weights on its first rows give for the `goal`."""
        values = self.values[: len(weights)]
        if self.label is None:
            return np.array([weights @ np.nan_to_num(values) / (weights @ ~np.isnan(values))])
        sums = np.bincount(values + 1, weights, len(self.goal) + 1)[1:]
        return sums / (sums.sum() or 1.0)


def of_margin(margin: Margin, columns: Sequence[Column], frame: pd.DataFrame) -> Constraint:
    """`columns` are the source's that the margin names, as read from its `frame`."""
    names, goal = tuple(column.name for column in columns), np.array(margin.values)
    if not margin.levels:
        if columns[0].levels is not None:
            raise NotApplicable(
                f'The margin "{margin.name}" is a mean, and the source\'s column holds '
                f"{listing(columns[0].levels, 4)}. Give each level's share."
            )
        return Constraint(names, goal, columns[0].values)
    parts = [_coded(c, x) for c, x in zip(columns, zip(*margin.levels, strict=True), strict=True)]
    (of_rows, of_labels), count = parts[0], len(goal) + 1
    if parts[1:]:
        cells, count = combined([np.append(theirs, ours) + 2 for ours, theirs in parts])
        of_labels, of_rows = np.split(cells, [len(goal)])
        of_rows[np.logical_or.reduce([ours == GAP for ours, _ in parts])] = GAP
    listed, level = np.unique(of_labels, return_inverse=True)
    # The two negative codes count from the end, and stay as they are.
    level_of = np.full(count + 2, _UNLISTED)
    level_of[listed], level_of[GAP] = np.arange(len(listed)), GAP
    codes, labels = level_of.take(of_rows), margin.labels
    constraint = Constraint(
        names,
        np.bincount(level, goal).astype(float),
        codes,
        lambda at: labels[int(np.argmax(level == at))],
        margin.rounding,
    )
    if (codes == _UNLISTED).any():
        _refuse_unlisted(constraint, frame)
    return constraint


def _coded(column: Column, labels: Sequence[Any]) -> tuple[IntArray, IntArray]:
    """One code for each of the source's rows, and for each of a margin's labels."""
    is_gap = {x: pd.isna(x) or label_key(x) in (*MISSING_WORDS, "(missing)") for x in labels}
    named, values = [label for label, gap in is_gap.items() if not gap], column.values
    try:
        read = Field(column.name, column.levels).read(pd.Series(named, name=column.name)).values
    except InputError:
        read = None
    bands = None if read is not None or column.levels else band_of_each(values, named)
    code_of = dict.fromkeys(is_gap, len(named))
    if bands is not None:
        codes, own = np.where(bands < 0, _UNLISTED, bands), list(range(len(named)))
    elif read is None:
        codes, own = np.full(len(values), _UNLISTED), list(range(len(named)))
    else:
        is_known = read >= 0 if column.levels else np.ones(len(read), dtype=bool)
        first = {value: at for at, value in reversed(list(enumerate(read))) if is_known[at]}
        own = [len(named) if np.isnan(x) else first.get(x, at) for at, x in enumerate(read)]
        if column.levels:
            by_level = [first.get(level, _UNLISTED) for level in range(len(column.levels))]
            codes = np.array(by_level)[np.fmax(values, 0).astype(np.intp)]
        else:
            found = pd.Index(list(first), dtype=float).get_indexer(values)
            codes = np.array([*first.values(), _UNLISTED])[found]
    code_of |= dict(zip(named, own, strict=True))
    codes[np.isnan(values)] = len(named) if len(named) in code_of.values() else GAP
    return codes, np.array([code_of[label] for label in labels])


def _refuse_unlisted(constraint: Constraint, frame: pd.DataFrame) -> None:
    rows = np.flatnonzero(constraint.values == _UNLISTED)
    seen = frame[list(constraint.columns)].take(rows[:1000]).drop_duplicates().to_numpy()
    counts = np.bincount(constraint.values + 2, minlength=len(constraint.goal) + 2)[2:]
    absent = [constraint.label(at) for at in np.flatnonzero(counts == 0).tolist()]  # type: ignore[misc]
    raise NotApplicable(
        f'The margin "{constraint.name}" does not list '
        f"{listing(', '.join(map(str, level)) for level in seen)}, which {len(rows):,} source rows "
        f"have{f', and the source lacks its {listing(absent)}' if absent else ''}. Spell them "
        "alike; or give such a level its share, which may be 0; or name it in missing=, as a dict "
        "by column, to weight those rows on the other margins."
    )


def of_table(
    columns: Sequence[Column],
    weights: FloatArray,
    spelled: Callable[[Column, int], Any],
    is_census: bool,
    crossed: bool,
) -> list[Constraint]:
    """A target table's margins, or its cells. Its rows, with these `weights`, end the `columns`.

    `spelled` gives a column's value in a row, as its table writes it.
    """
    count = len(columns[0].values) - len(weights)

    def shares(parts: Sequence[Column]) -> Constraint:
        by_column = [_levels(column.values, count) for column in parts]
        is_gap = np.logical_or.reduce([codes == GAP for codes in by_column])
        codes = np.full(len(is_gap), GAP)
        codes[~is_gap], size = combined([each[~is_gap] for each in by_column])
        sums = np.bincount(codes[count:] + 1, weights, size + 1)[1:]

        def label(at: int) -> str:
            row = len(codes) - 1 - int(np.argmax(codes[::-1] == at))
            return ", ".join(str(spelled(column, row)) for column in parts)

        return Constraint(tuple(c.name for c in parts), sums / (sums.sum() or 1.0), codes, label)

    def mean(column: Column) -> Constraint:
        theirs = column.values[count:]
        goal = weights @ np.nan_to_num(theirs) / (weights @ ~np.isnan(theirs))
        return Constraint((column.name,), np.array([goal]), column.values)

    if crossed:
        for column in (c for c in columns if c.levels is None):
            if (values := len(pd.unique(column.values[:count]))) > max(count / 10, FEW_LEVELS):
                raise NotApplicable(
                    f'Cells need a few values of each feature, and "{column.name}" has {values:,}. '
                    'Cut it into bands, or use "raking".'
                )
        return [shares(columns)]
    found = []
    for column in columns:
        if column.levels is not None or _is_coded(column.values, count, is_census):
            found.append(shares([column]))
            continue
        found.append(mean(column))
        if all(side.any() for side in np.split(np.isnan(column.values), [count])):
            gaps = 1.0 * np.isnan(column.values)
            found.append(mean(Column(f"{column.name} is missing", gaps)))
    return found


def _levels(values: FloatArray, count: int) -> IntArray:
    """A missing value is a level where both tables have some."""
    is_level = all(side.any() for side in np.split(np.isnan(values), [count]))
    return pd.factorize(values, use_na_sentinel=not is_level)[0]


def _is_coded(values: FloatArray, count: int, is_census: bool) -> bool:
    """Whether a number's values are few, and in the source, so that each can have its share."""
    theirs = pd.unique(values[count:])
    theirs = theirs[~np.isnan(theirs)]
    if len(theirs) > (10 * FEW_LEVELS if is_census else FEW_LEVELS):
        return False
    rows = np.bincount(pd.Index(theirs).get_indexer(values[:count]) + 1, minlength=len(theirs) + 1)
    is_mostly_listed = rows[0] - np.isnan(values[:count]).sum() < count / 2 or len(theirs) == 1
    return bool(rows[1:].min(initial=count) >= (1 if is_census else MIN_CELL) and is_mostly_listed)


def refuse_lacking(constraints: Sequence[Constraint], weights: FloatArray) -> None:
    """Refuse a level with a share and no weight, and a mean that no weights can reach."""
    for each in constraints:
        if each.label is None:
            values = each.values[(weights > 0) & ~each.gaps]
            low, high = values.min(initial=np.inf), values.max(initial=-np.inf)
            if not (low < each.goal[0] < high or low == each.goal[0] == high):
                raise NotApplicable(
                    f'The mean {each.goal[0]:.6g} of "{each.name}" cannot be met: in the source it '
                    f"runs from {low:.6g} to {high:.6g}. Check its units."
                )
        elif (lacking := (each.goal > 0) & (each.means(weights) == 0)).any():
            largest = np.flatnonzero(lacking)[np.argsort(-each.goal[lacking], kind="stable")]
            named = [f'"{each.label(at)}"' for at in largest[:5]] + [""] * (len(largest) - 5)
            raise NotApplicable(
                f'The source has no rows where "{each.name}" is {first_few(named, 5)}, which is '
                f"{each.goal[lacking].sum():.2%} of the target. Merge such a level with another in "
                f"both{', or rake on the single columns' if each.columns[1:] else ''}."
            )
