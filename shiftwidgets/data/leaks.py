"""Whether one column all but reveals the outcome, as a later follow-up does."""

import numpy as np

from .arrays import FloatArray
from .columns import MANY_LEVELS, Column
from .outcome import Outcome

# The share of a class that may break the rule, and of the other class that it must single out.
_EXCEPTIONS, _SINGLED_OUT, _SINGLED_OUT_FROM_FEW = 0.005, 0.75, 0.97
_FEW_ROWS, _ENOUGH_ROWS = 15, 60
_RANK_CORRELATION = 0.998
_GLANCE_ROWS = 2000


def reveals(column: Column, outcome: Outcome) -> bool:
    """For classes: a cut singles out most rows of one class, with hardly any of the others.

    For a measurement: the two rank the rows alike. A strong ordinary predictor does neither.
    """
    rows = np.flatnonzero(~np.isnan(outcome.values))
    glance = rows[:: len(rows) // _GLANCE_ROWS + 1]
    return len(rows) > _FEW_ROWS and all(
        _reveals(column, column.values[part], outcome.values[part], outcome.kind, slack)
        for part, slack in ((glance, 0.2), (rows, 0.0))
    )


def _reveals(column: Column, x: FloatArray, y: FloatArray, kind: str, slack: float) -> bool:
    known = ~np.isnan(x)
    if kind == "continuous":
        if column.levels is not None or known.mean() < 0.5 or not np.ptp(x[known]):
            return False
        if not np.ptp(y[known]):
            return False
        ranks = [np.searchsorted(np.sort(v[known]), v[known]) for v in (x, y)]
        return float(np.abs(np.corrcoef(ranks)).min()) > _RANK_CORRELATION - slack
    is_event = y == (1 if kind == "binary" else np.bincount(y.astype(int)).argmax())
    scores: list[FloatArray] = [1.0 * known] if not known.all() else []
    if column.levels is None:
        scores.append(x)
    elif len(column.levels) <= min(MANY_LEVELS, len(y) / _ENOUGH_ROWS + 2):
        codes = np.nan_to_num(x + 1).astype(int)
        scores.append((np.bincount(codes, is_event) / np.bincount(codes).clip(1))[codes])
    classes = (is_event, ~is_event)
    return any(_singles_out(s[one], s[~one], slack) for s in scores for one in classes)


def _singles_out(ours: FloatArray, others: FloatArray, slack: float) -> bool:
    if min(len(ours), len(others)) < _FEW_ROWS:
        return bool(slack)
    ours = np.sort(ours[~np.isnan(ours)])
    spare = int(_EXCEPTIONS * (1 + 20 * slack) * len(ours))
    needed = _SINGLED_OUT if len(ours) >= _ENOUGH_ROWS else _SINGLED_OUT_FROM_FEW
    return len(ours) >= _FEW_ROWS and bool(
        max(np.mean(others < ours[spare]), np.mean(others > ours[-1 - spare])) >= needed - slack
    )
