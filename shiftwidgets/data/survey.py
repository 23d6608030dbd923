"""How a table was sampled: the one reader of a survey design, and of folds."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from .arrays import BoolArray, FloatArray, IntArray
from .columns import read_numbers
from .design import Design
from .errors import InputError, check_count
from .labels import Labels, read_labels
from .notes import Note, Topic
from .replicates import Replicates, Replication, read_replication
from .table import find_column
from .totals import refuse_total_row

MAX_FOLDS = 100
_ROWS_FOR_OWN_SCALE = 10


@dataclass(frozen=True)
class SurveyColumns:
    """The names of the columns, each None where there is none. `fpc` may be one number."""

    weights: Hashable = None
    cluster: Hashable = None
    strata: Hashable = None
    folds: Hashable = None
    fpc: Hashable = None
    replicates: Replicates | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.replicates, Replicates | None):
            raise InputError(
                "replicates must be a Replicates, as in sw.Replicates(columns, scale=4 / 80); "
                f"got a {type(self.replicates).__name__}."
            )
        if self.replicates and self.fpc is not None:
            raise InputError(
                "fpc and replicates cannot describe one table. Multiply the replicates' scale by "
                "the share of the population that was not sampled."
            )

    def named(self, frame: Any) -> list[tuple[str, Any]]:
        """Each argument with a column that it names."""
        own = vars(self) | {"replicates": None, "fpc": None if is_figure(self.fpc) else self.fpc}
        replicates = self.replicates.names(frame) if self.replicates else []
        named = [(role, name) for role, name in own.items() if name is not None]
        return named + [("replicates", name) for name in replicates]

    def roles(self, frame: pd.DataFrame) -> dict[Hashable, str]:
        """Each column, as the table spells it, with the argument that named it."""
        return {find_column(frame, name, role): role for role, name in reversed(self.named(frame))}


def is_figure(fpc: Any) -> bool:
    return isinstance(fpc, Real) and not isinstance(fpc, bool)


def count_or_column(folds: Any) -> tuple[int | None, Hashable]:
    """What a `folds` argument gives: a number of folds, or the name of a column of fold ids."""
    if isinstance(folds, Real):
        return check_count("folds", folds, 2, MAX_FOLDS), None
    return None, folds


@dataclass(frozen=True, eq=False)
class Survey:
    """The rows that count, at positions `rows` of the table. `weights` are as they were given.

    `fpc` holds the size of each row's stratum in the population, or the share that was sampled.
    """

    frame: pd.DataFrame
    rows: IntArray
    weights: FloatArray
    cluster_labels: Labels | None
    strata_labels: Labels | None
    folds: Labels | None
    left_out: dict[str, int]
    fpc: FloatArray | None = None
    replication: Replication | None = None

    def take(self, rows: IntArray) -> Survey:
        """The design of some of these rows, without their table."""
        labels = self.cluster_labels, self.strata_labels, self.folds
        clusters, strata, folds = (each and each.take(rows) for each in labels)
        return Survey(
            pd.DataFrame(),
            self.rows[rows],
            self.weights[rows],
            clusters,
            strata,
            folds,
            self.left_out,
            fpc=None if self.fpc is None else self.fpc[rows],
            replication=self.replication and self.replication.take(rows),
        )

    @cached_property
    def design(self) -> Design:
        return self.design_where(np.ones(len(self.rows), dtype=bool))

    def design_where(self, is_finite: BoolArray) -> Design:
        """With the finite population correction of these rows alone."""
        sampled = None
        if self.fpc is not None:
            strata = (np.zeros(len(self.rows), dtype=int) if self.strata is None else self.strata)[
                is_finite
            ]
            first: Any = slice(None)
            if self.clusters is not None:
                first = np.unique(self.clusters[is_finite], return_index=True)[1]
            sampled = np.zeros(len(self.rows))
            units = np.bincount(strata[first])[strata]
            sampled[is_finite] = sampled_share(self.fpc[is_finite], units)
        replications = (self.replication,) if self.replication else ()
        return Design(self.clusters, self.strata, sampled, replications)

    @property
    def strata(self) -> IntArray | None:
        return None if self.strata_labels is None else self.strata_labels.codes

    @cached_property
    def clusters(self) -> IntArray | None:
        """Numbers that are distinct across strata, since ids may restart in each stratum."""
        labels = self.cluster_labels
        return None if labels is None else _nest(labels.codes, self.strata)


def sampled_share(fpc: FloatArray, units: Any) -> FloatArray:
    """Of each stratum, from its size in the population or that share itself, and its `units`."""
    shares = np.where(fpc > 1, units / np.maximum(fpc, 1), fpc)
    if (shares > 1).any():
        at = int(shares.argmax())
        raise InputError(
            f"fpc: a population of {fpc[at]:,.0f} cannot hold a sample of "
            f"{shares[at] * fpc[at]:,.0f}. Give each stratum's size in rows, or in clusters if "
            "there are any, or the share of it that was sampled."
        )
    return shares


def read_survey(
    frame: pd.DataFrame,
    columns: SurveyColumns,
    unusable: Mapping[str, BoolArray],
    is_whole: bool = True,
    populations: IntArray | None = None,
) -> Survey:
    """Read the design of the rows that have a weight, and are not `unusable` for some reason.

    One partition of a table is not whole, and may have no weight at all. A table may hold several
    `populations`, of which only some have replicates or a finite population correction.
    """
    refuse_total_row(frame)
    left_out = {reason: int(mask.sum()) for reason, mask in unusable.items()}
    rows = np.flatnonzero(~np.logical_or.reduce([np.zeros(len(frame), bool), *unusable.values()]))
    weights: FloatArray = np.ones(len(rows))
    if columns.weights is not None and len(rows):
        series = frame[find_column(frame, columns.weights, "weights")]
        given = read_weights(series.take(rows), "weights", is_whole)
        left_out["weight zero"] = int(np.count_nonzero(given == 0))
        rows, weights = rows[given > 0], given[given > 0]
    frame = frame if len(rows) == len(frame) else frame.take(rows)
    survey = Survey(
        frame,
        rows,
        weights,
        _labels(frame, columns.cluster, "cluster"),
        _labels(frame, columns.strata, "strata"),
        _labels(frame, columns.folds, "folds", MAX_FOLDS),
        {reason: count for reason, count in left_out.items() if count},
    )
    if (folds := survey.folds) is not None:
        if len(folds.names) < 2:
            raise InputError(f'folds: column "{folds.column}" must hold 2 or more ids.')
        clusters = survey.clusters
        if clusters is not None and _nest(clusters, folds.codes).max() > clusters.max():
            raise InputError(f'folds: column "{folds.column}" splits a cluster. Keep each whole.')
    populations = None if populations is None else populations[rows]
    if columns.replicates:
        replication = read_replication(frame, columns.replicates, weights, populations)
        return replace(survey, replication=replication)
    if columns.fpc is not None:
        return replace(survey, fpc=_read_fpc(survey, columns.fpc, populations))
    return survey


def _read_fpc(survey: Survey, fpc: Any, populations: IntArray | None) -> FloatArray:
    frame, strata = survey.frame, survey.strata
    if is_figure(fpc):
        if not 0 <= fpc < np.inf or (fpc > 1 and strata is not None):
            raise InputError(
                f"fpc must be the share sampled, or the size of the population; got {fpc!r}. With "
                "strata, give their sizes as a column."
            )
        return np.full(len(frame), float(fpc))
    values = read_numbers(frame[find_column(frame, fpc, "fpc")], "fpc")
    values = values if populations is None else np.nan_to_num(values)
    if bad := np.count_nonzero(~(values >= 0)):
        raise InputError(f'fpc: column "{fpc}" is empty or negative in {bad:,} rows.')
    parts = [codes for codes in (strata, populations) if codes is not None]
    if (pd.Series(values).groupby(parts or np.zeros(len(values))).nunique() > 1).any():
        raise InputError(
            f'fpc: column "{fpc}" must hold one value in each stratum. Pass the strata= that it '
            "belongs to."
        )
    return values


def read_weights(series: pd.Series, role: str, is_whole: bool = True) -> FloatArray:
    weights = read_numbers(series, role)
    for bad, what in ((np.isnan(weights), "is empty"), (weights < 0, "is negative")):
        if bad.any():
            raise InputError(
                f'{role}: column "{series.name}" {what} in {bad.sum():,} rows. '
                "Give every row a weight of zero or more, or drop those rows."
            )
    if is_whole and not weights.any():
        raise InputError(f'{role}: column "{series.name}" is zero in every row.')
    return weights


def _labels(frame: pd.DataFrame, name: Any, role: str, most: int | None = None) -> Labels | None:
    if name is None:
        return None
    labels = read_labels(frame[find_column(frame, name, role)], most, role)
    if empty := np.count_nonzero(labels.codes < 0):
        raise InputError(
            f'{role}: column "{name}" is empty in {empty:,} rows. Fill them in, or drop those rows.'
        )
    return labels


def _nest(inner: IntArray, outer: IntArray | None) -> IntArray:
    pairs = inner if outer is None else outer.astype(np.int64) * (inner.max() + 1) + inner
    return np.unique(pairs, return_inverse=True)[1]


def check_clusters(count: int, table: str) -> None:
    if count < 2:
        raise InputError(
            f"cluster: {table} has one cluster, which shows no sampling error. "
            "Use a finer cluster column, or none."
        )


def blank_rows(frame: pd.DataFrame, suspects: BoolArray) -> BoolArray:
    """Which of the `suspects` hold nothing in any column."""
    blank = suspects.copy()
    for name in frame if suspects.any() else ():
        cells = frame[name][blank]
        blank[blank] = cells.isna() | (cells.astype(str).str.strip() == "")
    return blank


def left_out_notes(counts: Mapping[str, int], of: str = "", serious: str = "") -> list[Note]:
    """A note for each reason; the one named `serious` is a warning."""
    return [
        Note(
            Topic.LEFT_OUT,
            f"{count:,} {f'row{of} was' if count == 1 else f'rows{of} were'} left out: {reason}.",
            serious=reason == serious,
        )
        for reason, count in counts.items()
    ]


def effective_size(weights: FloatArray) -> float:
    """Kish's: the number of equal weights that would be as precise."""
    return float(kish_scaled(weights).sum()) if weights.any() else 0.0


def kish_scaled(weights: FloatArray) -> FloatArray:
    """The weights, rescaled to sum to their effective sample size."""
    relative = weights / weights.max()
    return relative * (relative.sum() / (relative @ relative))


def on_one_scale(weights: FloatArray, populations: IntArray, target: int) -> FloatArray:
    """The weights of several populations, each survey's scaled to its effective size.

    A population's own scale must not matter, since it may be a survey of its own. But a small
    one's effective size depends on which rows it happens to hold, and among J sources that biases
    an estimate by about sqrt(J / size) standard errors. So small sources whose weights overlap in
    range are taken for parts of one survey, and are scaled together.
    """
    order = np.argsort(populations, kind="stable")
    parts: list[IntArray] = np.split(order, np.flatnonzero(np.diff(populations[order])) + 1)
    enough = _ROWS_FOR_OWN_SCALE * (len(parts) - 1)
    surveys: list[IntArray] = []
    small: list[IntArray] = []
    for rows in parts:
        is_own = populations[rows[0]] == target or effective_size(weights[rows]) >= enough
        (surveys if is_own else small).append(rows)
    reach = 0.0
    for rows in sorted(small, key=lambda rows: weights[rows].min()):
        if weights[rows].min() <= reach:
            surveys[-1] = np.append(surveys[-1], rows)
        else:
            surveys.append(rows)
        reach = max(reach, weights[rows].max())
    scaled = np.empty(len(weights))
    for rows in surveys:
        scaled[rows] = kish_scaled(weights[rows])
    return scaled
