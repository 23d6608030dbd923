"""Any supported table as a pandas frame, and its columns by name."""

from collections.abc import Hashable, Iterable
from difflib import get_close_matches
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype
from pandas.io.stata import StataMissingValue

from .errors import InputError, listing
from .text import label_key


def as_frame(data: Any, name: str = "data") -> pd.DataFrame:
    """The table with rows numbered by position. The caller's table is never changed."""
    if not isinstance(data, pd.DataFrame):
        table = nw.from_native(data, eager_only=True, pass_through=True)
        if not isinstance(table, nw.DataFrame):
            raise InputError(
                f"{name} must be a pandas, Polars or Arrow table; got {type(data).__name__}. "
                "Read a file with pandas.read_csv, and collect a lazy table first."
            )
        data = pd.DataFrame({column: _as_series(table[column]) for column in table.columns})
    if data.columns.has_duplicates:
        repeated = data.columns[data.columns.duplicated()].unique()
        raise InputError(f"{name} has several columns named {listing(repeated)}. Rename them.")
    if data.empty:
        raise InputError(f"{name} is empty.")
    frame = data.reset_index(drop=True)
    for name in [name for name, dtype in frame.dtypes.items() if dtype == np.dtype(object)]:
        if infer_dtype(frame[name]).startswith("mixed"):
            frame[name] = frame[name].map(
                lambda cell: None if isinstance(cell, StataMissingValue) else cell
            )
    return frame


def _as_series(column: nw.Series) -> pd.Series:
    if isinstance(column.dtype, nw.Enum):
        return pd.Series(pd.Categorical(column.to_list(), column.dtype.categories, ordered=True))
    if column.dtype == nw.Categorical:
        return pd.Series(column.cast(nw.String).to_numpy(), dtype="category")
    if column.dtype.is_nested():
        return pd.Series(column.to_list(), dtype=object)
    if column.dtype.is_integer() and column.null_count():
        # As decimal numbers, long ids would lose their last digits.
        return pd.Series(
            pd.arrays.IntegerArray(column.fill_null(0).to_numpy(), column.is_null().to_numpy())
        )
    return pd.Series(column.to_numpy())


def find_column(frame: pd.DataFrame, name: Any, role: str = "column") -> Hashable:
    """The frame's own label for `name`, whatever its letter case and stray spaces."""
    if not isinstance(name, Hashable):
        raise InputError(
            f"{role} must be the name of a column; got a {type(name).__name__}. "
            "Add it to the table, and pass its name."
        )
    if name in frame.columns:
        return name
    matches = [column for column in frame.columns if label_key(column) == label_key(name)]
    if len(matches) == 1:
        return matches[0]
    close = matches or get_close_matches(str(name), [str(column) for column in frame.columns])
    hint = f"Did you mean {listing(close)}?" if close else f"It has {listing(frame.columns, 20)}."
    if len(frame.columns) == 1 and any(mark in str(frame.columns[0]) for mark in ";\t|"):
        hint += " The file was read as one column: pass its separator to read_csv as sep=."
    raise InputError(f'{role}: the table has no column "{name}". {hint}')


def find_columns(frame: pd.DataFrame, names: Any, role: str) -> list[Hashable]:
    """As `find_column`, for one name or several; a repeated name counts once."""
    return list(dict.fromkeys(find_column(frame, name, role) for name in as_list(names)))


def as_list(value: Any) -> list[Any]:
    """None, one item or a collection, as a list."""
    if value is None:
        return []
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    if isinstance(value, Iterable) and not isinstance(value, str) and not hasattr(value, "fit"):
        return list(value)
    return [value]


def column_if_present(frame: pd.DataFrame, name: Any, role: str = "column") -> Hashable:
    """The frame's own label for `name`, or None."""
    try:
        return None if name is None else find_column(frame, name, role)
    except InputError:
        if not isinstance(name, Hashable):
            raise
        return None
