"""An audit of any scores, with no fitting: the worst subgroups and a multicalibration error."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from ..data import numbers
from ..data.arrays import BoolArray, FloatArray
from ..data.columns import Column, read_column, read_numbers, take
from ..data.errors import check_count
from ..data.features import choose_features
from ..data.groups import MIN_CELL
from ..data.missing import emptied, read_missing
from ..data.notes import Note, warn_of
from ..data.outcome import read_outcome
from ..data.survey import SurveyColumns, kish_scaled, left_out_notes, read_survey
from ..data.table import as_frame, find_column
from ..learning.trees.conditions import Condition, describe_all
from ..learning.trees.subgroups import simple_conditions
from ..result import Result
from .inputs import check_scores

_BEAM = 8
_PIECES, _LEVELS = 4, 12
_MOST_REFINEMENTS = 80
_MOST_LISTED, _ROWS_LISTED = 200, 10


@dataclass(frozen=True, eq=False, repr=False)
class AuditResult(Result):
    """How well scores are calibrated within subgroups.

    Attributes
    ----------
    error : float
        The multicalibration error: the largest `sigmas`, on the scale of the outcome as the
        calibration error that would be as significant over all rows.
    sigmas : float
        The worst subgroup's calibration error, in standard deviations of noise.
    p_value : float
        For calibration in every subgroup, allowing for all that could have been searched.
    """

    error: float
    sigmas: float
    p_value: float
    notes: list[Note]
    _subgroups: pd.DataFrame

    def table(self) -> pd.DataFrame:
        """The worst subgroups, in order.

        `residual` is the mean outcome minus the mean score. `calibration_error` is the largest
        residual summed over any range of scores, divided by the subgroup's weight.
        """
        return self._subgroups.copy()

    def for_publication(self) -> AuditResult:
        return replace(self, _subgroups=self._subgroups[self._subgroups.rows >= MIN_CELL])

    def summary(self) -> str:
        """The multicalibration error, and the subgroup that sets it."""
        return (
            f"Multicalibration error {numbers.number(self.error)} ({self.sigmas:.1f} standard "
            f"deviations, {numbers.p_phrase(self.p_value)}), "
            f"worst where {self._subgroups.subgroup.iloc[0]}."
        )

    def _printed(self) -> tuple[str, pd.DataFrame]:
        return self.summary(), self._subgroups.head(_ROWS_LISTED)


@dataclass(frozen=True, eq=False)
class _Ranked:
    """Rows in order of their score. `ties` numbers the distinct scores."""

    columns: Sequence[Column]
    y: FloatArray
    scores: FloatArray
    weights: FloatArray
    variances: FloatArray
    ties: np.ndarray

    def measure(self, members: BoolArray) -> dict[str, float]:
        rows = np.flatnonzero(members)
        weights, scores, ties = self.weights[rows], self.scores[rows], self.ties[rows]
        # Only whole runs of equal scores count, so the order of the rows cannot matter.
        walk = np.cumsum(weights * (self.y[rows] - scores))[np.append(ties[1:] != ties[:-1], True)]
        reach, total = max(walk.max(), 0) - min(walk.min(), 0), weights.sum()
        noise = np.sqrt(weights**2 @ self.variances[rows])
        return {
            "rows": len(rows),
            "score": weights @ scores / total,
            "residual": walk[-1] / total,
            "calibration_error": reach / total,
            "sigmas": reach / noise if noise else 0.0,
        }


def audit(
    data: Any,
    *,
    outcome: Any,
    score: Any,
    features: Any = None,
    weights: Any = None,
    positive: Any = None,
    missing: Any = None,
    depth: int = 3,
    min_rows: int = 30,
) -> AuditResult:
    """Find the subgroups in which scores are worst calibrated.

    The scores must come from a model that was not trained on these rows.

    Parameters
    ----------
    data : table
    outcome, score : column
        The outcome, and its predicted probability or mean.
    features : list of columns, optional
        Their levels and quartiles define the subgroups. By default, as in `estimate_risk`.
    weights : column, optional
    positive : label, optional
        The event, where the outcome's labels do not make it evident.
    missing : list, or dict of lists by column, optional
        Values that mean "no answer"; a list is the outcome's.
    depth : int, default 3
        The most conditions in a subgroup. The worst subgroups at each depth are refined.
    min_rows : int, default 30
        The smallest subgroup.

    Examples
    --------
    >>> import shiftwidgets as sw
    >>> urban = sw.datasets.cohort().query("site == 'urban'")
    >>> sw.audit(urban, outcome="hiv", score="old_score", features=["marker"]).p_value < 0.001
    True
    """
    frame = as_frame(data)
    check_count("depth", depth, 0, 5)
    check_count("min_rows", min_rows, 1, 2**62)
    name, scored = find_column(frame, outcome, "outcome"), find_column(frame, score, "score")
    design = SurveyColumns(weights)
    non_answers = read_missing(frame, missing, name)
    frame = emptied(frame, non_answers)
    read = read_outcome(frame[name], positive, non_answers=non_answers.get(name))
    read.require_mean()
    binary = read.kind == "binary"
    survey = read_survey(frame, design, {"no outcome": np.isnan(read.values)})
    rows, scaled = survey.rows, kish_scaled(survey.weights)
    roles = design.roles(frame) | {scored: "score", name: "outcome"}
    names, _, notes = choose_features(frame, features, roles, [read])
    notes += [*read.notes, *left_out_notes(survey.left_out)]
    scores = check_scores(read_numbers(survey.frame[scored], "score"), binary, "score")
    order = np.argsort(scores, kind="stable")
    columns = [read_column(frame[name]) for name in names]
    notes += [*column.notes for column in columns]
    y, scores = read.values[rows[order]], scores[order]
    # A floor keeps a score of exactly 0 or 1 from making one surprise infinite.
    variances = np.maximum(scores * (1 - scores), 1e-3) if binary else (y - scores) ** 2
    ties = np.cumsum(np.append(0, np.diff(scores) > 0))
    ranked = _Ranked(take(columns, rows[order]), y, scores, scaled[order], variances, ties)
    subgroups, possible = _search(ranked, depth, min_rows)
    sigmas = float(subgroups.sigmas.iloc[0])
    unit = np.sqrt(ranked.weights**2 @ variances) / ranked.weights.sum()
    # Far out, the range of a Brownian motion has eight times the normal's tail.
    p_value = min(possible * 8 * float(ndtr(-sigmas)), 1.0)
    warn_of(notes)
    return AuditResult(float(sigmas * unit), sigmas, p_value, notes, subgroups)


def _search(ranked: _Ranked, depth: int, min_rows: int) -> tuple[pd.DataFrame, float]:
    """A beam search over conjunctions; also the number of subgroups that it could have reached."""
    columns, everyone = ranked.columns, np.ones(len(ranked.y), dtype=bool)
    atoms = [
        *simple_conditions(columns, at, _spread_rows(column), _PIECES, _LEVELS)
        for at, column in enumerate(columns)
    ]
    possible = sum(math.comb(len(atoms), size) for size in range(depth + 1))
    found: dict[frozenset[Condition], tuple[tuple[Condition, ...], dict[str, float]]]
    found = {frozenset(): ((), ranked.measure(everyone))}
    beam: list[tuple[Condition, ...]] = [()]
    for level in range(depth):
        tried = {}
        for path in beam:
            inside = np.logical_and.reduce([everyone, *(part.holds(columns) for part in path)])
            for atom in atoms:
                members, longer = inside & atom.holds(columns), (*path, atom)
                if min_rows <= np.count_nonzero(members) < np.count_nonzero(inside):
                    tried[frozenset(longer)] = longer, ranked.measure(members)
        found |= tried
        worst = [path for path, _ in sorted(tried.values(), key=lambda pair: -pair[1]["sigmas"])]
        beam = worst[:_BEAM]
        atoms = atoms if level else [path[0] for path in worst[:_MOST_REFINEMENTS]]
    listed = sorted(found.values(), key=lambda pair: -pair[1]["sigmas"])[:_MOST_LISTED]
    table = pd.DataFrame(
        {"subgroup": describe_all(path, columns), **measures} for path, measures in listed
    )
    return table.drop_duplicates("subgroup", ignore_index=True), float(possible)


def _spread_rows(column: Column) -> np.ndarray:
    """Rows at evenly spaced ranks of a column, whose quantiles are the column's own."""
    return np.argsort(column.values)[:: len(column.values) // 2000 + 1]
