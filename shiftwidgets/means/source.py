"""The labelled source table, checked and ready for every method."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..data.arrays import FloatArray, IntArray
from ..data.columns import kish_scaled, read_column, read_weights
from ..data.errors import InputError, check_count, listing
from ..data.labels import MAX_GROUPS, Labels, read_labels
from ..data.notes import Note, Topic
from ..data.outcome import Outcome, read_outcome
from ..data.schema import Field, schema_of
from ..data.suggest import is_identifier
from ..data.table import as_frame, find_column, find_columns
from ..inference.sampling import nest
from ..learning.disclosure import MIN_CELL, without_rare_values
from ..learning.folds import shuffled_order
from ..learning.sample import Sample

MIN_SOURCE_ROWS = 10
MAX_FOLDS = 100


@dataclass(frozen=True)
class Description:
    """What may be said of a source without showing a row: enough to read a target like it."""

    outcome: Hashable
    classes: tuple[str, ...]
    bounds: tuple[float, float]
    fields: tuple[Field, ...]
    rows: int
    mean: float
    spread: float

    @property
    def binary(self) -> bool:
        return bool(self.classes)

    def jumps(self, effective_n: float) -> tuple[float, float]:
        """How far one event more or fewer among the source's effective rows moves a mean."""
        jump = self.binary / max(effective_n, 1.0)
        return jump, jump


@dataclass(frozen=True, eq=False)
class Source:
    """The rows with an outcome and a weight. `rows` gives their positions in the user's table."""

    description: Description
    sample: Sample
    rows: IntArray
    by: tuple[int, ...]
    fold_keys: tuple[str, ...]
    notes: tuple[Note, ...]


def read_source(
    data: Any,
    *,
    outcome: Any,
    features: Any,
    by: Any,
    positive: Any,
    weights: Any,
    cluster: Any,
    strata: Any,
    folds: Any,
    seed: int,
    publishable: bool = False,
    reserved: Sequence[Any] = (),
) -> Source:
    """Read a source. `reserved` names the targets' design columns, which are no features."""
    frame = as_frame(data, "source")
    name = find_column(frame, outcome, "outcome")
    design = {"weights": weights, "cluster": cluster, "strata": strata}
    design["folds"] = folds if isinstance(folds, str) else None
    roles = {role: find_column(frame, c, role) for role, c in design.items() if c is not None}
    groups = find_columns(frame, by, "by")
    names = feature_names(frame, features, groups, {"outcome": name, **roles}, reserved)
    read = read_outcome(frame[name], positive)
    if read.kind == "multiclass":
        raise InputError(
            f'outcome: column "{name}" holds the classes {listing(read.classes)}, which have no '
            "mean. Name the one to count with positive=."
        )
    notes = list(read.notes)
    rows, scaled = counted_rows(
        frame, ~np.isnan(read.values), roles.get("weights"), "the source", "no outcome", notes
    )
    frame = frame if len(rows) == len(frame) else frame.take(rows)
    y = read.values[rows]
    _check_outcome(read, y)
    for group in groups:
        read_labels(frame[group], MAX_GROUPS)
    columns = [read_column(frame[feature]) for feature in names]
    for column in columns:
        notes += column.notes
        if np.isnan(column.values).all():
            raise InputError(
                f'features: column "{column.name}" is empty in all labelled rows of the source. '
                "Leave it out."
            )
    order = shuffled_order([y, scaled, *(column.values for column in columns)], len(y), seed)
    if publishable:
        columns = without_rare_values(columns)
    clusters, layers = design_codes(frame, roles.get("cluster"), roles.get("strata"), "the source")
    binary = read.kind == "binary"
    dealt, fold_keys = _folds(frame, folds, roles.get("folds"), clusters)
    sample = Sample(
        columns,
        y,
        scaled,
        order,
        binary,
        clusters,
        layers,
        dealt,
    )
    mean = float(np.average(y, weights=scaled))
    spread = math.sqrt(np.average((y - mean) ** 2, weights=scaled) + binary / len(y))
    description = Description(
        name, read.classes, _bounds(y, binary), schema_of(columns), len(y), mean, spread
    )
    return Source(
        description, sample, rows, tuple(map(names.index, groups)), fold_keys, tuple(notes)
    )


def informative(frame: pd.DataFrame, names: Sequence[Hashable]) -> list[Hashable]:
    """The default features: the columns that are neither constant nor identifiers."""
    return [name for name in names if not is_identifier(frame[name]) and _varies(frame[name])]


def _varies(series: pd.Series) -> bool:
    return any(part.nunique(dropna=False) > 1 for part in (series.iloc[:100], series))


def feature_names(
    frame: pd.DataFrame,
    features: Any,
    groups: list[Hashable],
    roles: dict[str, Hashable],
    reserved: Sequence[Any],
) -> list[Hashable]:
    if features is None:
        features = informative(frame, [c for c in frame if c not in (*roles.values(), *reserved)])
    names = list(dict.fromkeys([*find_columns(frame, features, "features"), *groups]))
    if not names:
        raise InputError("features: name at least one column that the source and targets share.")
    for role in ("outcome", "weights"):
        if role in roles and roles[role] in names:
            raise InputError(
                f'Column "{roles[role]}" is the {role}, so it cannot be a feature or a group too.'
            )
    return names


def _check_outcome(outcome: Outcome, y: FloatArray) -> None:
    if len(y) < MIN_SOURCE_ROWS:
        raise InputError(
            f'The source has {len(y)} rows with outcome "{outcome.name}"; '
            f"at least {MIN_SOURCE_ROWS} are needed."
        )
    if outcome.kind == "continuous" and y.min() == y.max():
        raise InputError(
            f'outcome: column "{outcome.name}" is {y[0]:g} in every row of the source, '
            "so there is nothing to estimate."
        )


def _bounds(y: FloatArray, binary: bool) -> tuple[float, float]:
    """The range of the outcome. An extreme that many rows share is the end of its scale."""
    low, high = float(y.min()), float(y.max())
    if binary:
        return 0.0, 1.0
    floor = 0.0 if low >= 0 else -math.inf
    ceiling = 1.0 if low >= 0 and high <= 1 else math.inf
    many = max(MIN_CELL, len(y) // 200)
    return (
        low if np.count_nonzero(y == low) >= many else floor,
        high if np.count_nonzero(y == high) >= many else ceiling,
    )


def _folds(
    frame: pd.DataFrame, folds: Any, column: Hashable, clusters: IntArray | None
) -> tuple[int | IntArray | None, tuple[str, ...]]:
    """The count of folds or each row's fold, and the ids of a fold column."""
    if column is None:
        return None if folds is None else check_count("folds", folds, 2, MAX_FOLDS), ()
    labels = read_labels(frame[column], MAX_FOLDS, "folds")
    if len(labels.names) < 2 or labels.codes.min() < 0:
        raise InputError(
            f'folds: column "{column}" must put every row in one of two or more folds.'
        )
    if clusters is not None and nest(clusters, labels.codes).max() > clusters.max():
        raise InputError(f'folds: column "{column}" splits a cluster. Keep each whole.')
    return labels.codes, labels.keys


def counted_rows(
    frame: pd.DataFrame,
    usable: np.ndarray,
    weights: Hashable,
    table: str,
    lack: str,
    notes: list[Note],
) -> tuple[IntArray, FloatArray]:
    """The usable rows with a weight above zero, and their weights at the effective size."""
    rows = np.flatnonzero(usable)
    left_out = {lack: len(frame) - len(rows)}
    scaled: FloatArray = np.ones(len(rows))
    if weights is not None and len(rows):
        given = read_weights(frame[weights].take(rows), f"weights of {table}")
        left_out["a weight of zero"] = int(np.count_nonzero(given == 0))
        rows, scaled = rows[given > 0], kish_scaled(given[given > 0])
    notes += [
        Note(Topic.LEFT_OUT, f"Rows of {table} left out for having {why}: {count:,}.")
        for why, count in left_out.items()
        if count
    ]
    return rows, scaled


def design_labels(frame: pd.DataFrame, column: Hashable, role: str, table: str) -> Labels:
    """The labels of a cluster or strata column, which may have no gaps."""
    labels = read_labels(frame[column])
    if (labels.codes < 0).any():
        raise InputError(
            f'{role}: column "{column}" is empty in {np.count_nonzero(labels.codes < 0):,} rows of '
            f"{table}. Fill them in, or drop those rows."
        )
    return labels


def design_codes(
    frame: pd.DataFrame, cluster: Hashable, strata: Hashable, table: str
) -> tuple[IntArray | None, IntArray | None]:
    """Each row's cluster, nested within its stratum, and its stratum."""
    layers = None if strata is None else design_labels(frame, strata, "strata", table).codes
    if cluster is None:
        return None, layers
    clusters = nest(design_labels(frame, cluster, "cluster", table).codes, layers)
    check_clusters(int(clusters.max()) + 1, table)
    return clusters, layers


def check_clusters(count: int, table: str) -> None:
    if count < 2:
        raise InputError(
            f"cluster: {table} has one cluster, which shows no sampling error. "
            "Use a finer cluster column, or none."
        )
