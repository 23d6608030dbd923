"""Each labelled source as the target: would the interval have held there?"""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ...data.errors import InputError
from ...data.groups import MIN_CELL
from ...learning.folds import shuffled_order
from ...runtime.parallel import stream
from ...runtime.progress import Listener, Progress
from ..analysis import Reading
from ..grid import Grid
from ..shift import TARGET_ONLY, Shift
from ..study import Study

COLUMNS = ["population", "rows", "observed", "estimate", "ci_low", "ci_high", "agrees"]


def backtest(
    study: Study, grid: Grid, metric: int, sources: Sequence[str], progress: Listener
) -> pd.DataFrame:
    """`metric` is a position among the study's. The real target joins the sources."""
    if not any(grid.shift.shared.values()):
        raise InputError("Nothing is shared, so there is nothing to backtest.")
    target, cells = grid.populations[0], grid.cells[grid.populations[0]]
    shared = {
        block: [*names, target] if names and cells[block].state != "unobserved" else names
        for block, names in grid.shift.shared.items()
    }
    blocks = [block for block in grid.blocks if not block.is_empty]
    hides = bool(shared[blocks[-1].name]) and not any(b.holds_outcome for b in blocks[:-1])
    trial = partial(_trial, study, grid.shift.replace(shared=shared, name="trial"), metric, hides)
    rows = []
    for done, row in enumerate(
        stream(trial, sources, study.fitting.n_jobs, study.pool, worthwhile=False), 1
    ):
        progress(Progress("sources", done, len(sources)))
        rows += [row] if row else []
    if not rows:
        raise InputError(
            f"No source can play the target: each needs {MIN_CELL} labelled rows, and another "
            "labelled population to borrow from."
        )
    return pd.DataFrame(rows, columns=COLUMNS)


def _trial(
    study: Study, shift: Shift, metric: int, hides: bool, source: str
) -> tuple[Any, ...] | None:
    """A grid that needs target labels keeps as many rows as the real target, and at most half."""
    sample, question = study.sample, study.question
    answers = [part.name for part in (question.outcome, question.stored_loss) if part]
    is_own = sample.labels.codes == sample.names.index(source)
    judged, frame = is_own & (question.labelled | question.is_recorded), sample.frame
    if hides:
        given = frame.copy(deep=False)
        given[answers] = frame[answers].mask(pd.Series(is_own, frame.index), axis=0)
    else:
        columns = [sample.column(name) for name in (*question.features, *answers)]
        order = shuffled_order(columns, np.flatnonzero(judged), study.seed)
        judged[order[: min(len(order) // 2, int((sample.in_target & question.labelled).sum()))]] = (
            False
        )
        given = frame[~judged]
        is_own = judged
    if judged.sum() < MIN_CELL:
        return None
    settings: dict[str, Any] = {
        "target": source,
        "features": question.features,
        "by": None,
        "n_jobs": 1,
    }
    # With every row kept, the features are the study's own.
    settings |= {"cache": study.fitting.cache} if hides and len(frame) == len(study.index) else {}
    try:
        found = _read(study.again(data=given, vetted=True, **settings), shift, metric)
        is_seen = is_own | (sample.labels.codes != sample.names.index(source))
        seen = frame if is_seen.all() else frame[is_seen]
        own = _read(study.again(data=seen, vetted=True, **settings), TARGET_ONLY, metric)
    except InputError:
        return None
    if (agrees := agreement(found, own)) is None:
        return None
    return (
        source,
        int(judged.sum()),
        own.estimate,
        found.estimate,
        found.ci_low,
        found.ci_high,
        agrees,
    )


def _read(study: Study, shift: Any, metric: int) -> Reading:
    return study.analyse(study.grids(shift))[-1].readings[study.question.metrics[metric], None]


def agreement(found: Reading, own: Reading) -> bool | None:
    """A site's own figure is noisy too, so the two intervals' facing sides add in quadrature."""
    low, high = sorted((found, own), key=lambda reading: reading.estimate)
    reach = math.hypot(low.ci_high - low.estimate, high.estimate - high.ci_low)
    return None if math.isnan(reach) else bool(high.estimate - low.estimate <= reach)


def verdict(table: pd.DataFrame) -> str:
    return f"The interval held in {table['agrees'].sum():,} of {len(table):,} sources."
