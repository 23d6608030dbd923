"""Features, outcomes, scores and weights that arrive apart, as scikit-learn passes them."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..data.arrays import FloatArray
from ..data.columns import Column, read_numbers
from ..data.errors import InputError
from ..data.survey import kish_scaled, read_weights
from ..data.table import find_column
from ..learning.folds import shuffled_order
from ..learning.sample import Sample
from .boosting import MIN_ROWS_TO_AUDIT


def one_per_row(values: Any, name: str, n_rows: int) -> pd.Series:
    """`values` by position, whatever index they carry."""
    array = np.asarray(values)
    if array.shape != (n_rows,):
        raise InputError(
            f"{name} must have one value for each of the {n_rows:,} rows of X; "
            f"its shape is {array.shape}."
        )
    return pd.Series(array, name=name)


def check_scores(scores: Any, binary: bool, role: str) -> FloatArray:
    values = np.asarray(scores, dtype=float).ravel()
    if not np.isfinite(values).all():
        count = np.count_nonzero(~np.isfinite(values))
        raise InputError(f"{role} has no finite score in {count:,} rows. Fill or drop them.")
    if binary and not 0 <= values.min() <= values.max() <= 1:
        raise InputError(
            f"{role} must give probabilities, and its scores run from {values.min():.3g} to "
            f"{values.max():.3g}. Convert logits or percentages first."
        )
    return values


def read_mask(name: Hashable, rule: Any, X: Any, frame: pd.DataFrame) -> Column:
    """A group's members as a 0/1 column."""
    role = f'groups["{name}"]'
    if callable(rule):
        series = one_per_row(rule(X), role, len(frame))
    elif isinstance(rule, Hashable):
        series = frame[find_column(frame, rule, role)]
    else:
        raise InputError(
            f"{role} is a fixed mask, which cannot say which new rows belong to the group. "
            "Add it to X as a column and give the column's name, or give a function of X."
        )
    values = np.nan_to_num(read_numbers(series, role))
    if not np.isin(values, (0, 1)).all():
        raise InputError(f"{role} must be True or False (or 1 or 0) in every row.")
    return Column(name, values)


def counted_sample(
    columns: Sequence[Column], y: FloatArray, sample_weight: Any, binary: bool, seed: int
) -> Sample:
    """The rows with a weight, in an order that does not depend on the table's own."""
    n_rows = len(columns[0].values)
    one_per_row(y, "y", n_rows)
    weights: FloatArray = np.ones(n_rows)
    rows = np.arange(n_rows)
    if sample_weight is not None:
        given = read_weights(one_per_row(sample_weight, "sample_weight", n_rows), "sample_weight")
        weights, rows = kish_scaled(given), np.flatnonzero(given)
        counts = given / given[rows].min()
        # Whole-number weights on a table too small to audit are repeated rows, as scikit-learn
        # defines them. On a larger one, repeats would leak into the held-out rows.
        if counts.sum() < MIN_ROWS_TO_AUDIT and np.allclose(counts, counts.round()):
            weights = (given > 0).astype(float)
            rows = np.repeat(np.arange(n_rows), counts.round().astype(int))
    order = shuffled_order([Column("y", y), *columns], rows, seed, weights)
    return Sample(columns, y, weights, order, binary)
