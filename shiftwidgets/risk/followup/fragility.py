"""Which cell of a grid is in doubt, and how much a violation would matter."""

import math
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ...crossfit.quantity import Metric
from ...data.arrays import FloatArray
from ...data.errors import InputError, ShiftError
from ...inference.multiplicity import holm
from ...runtime.parallel import stream
from ...runtime.progress import Listener, Progress
from ..analysis import Analysis
from ..grid import Grid
from ..study import Study

_COLUMNS = ["population", "block", "shared", "estimate", "bias", "se", "z", "p_value", "gain"]


def cell_tests(
    study: Study, alone: Grid, grid: Grid, metric: Metric, progress: Listener
) -> pd.DataFrame:
    """Each cell that could be shared, as the only shared cell of the same blocks."""
    cells = [
        (population, block.name)
        for population in grid.populations[1:]
        for block in grid.blocks
        if not block.is_empty and grid.cells[population][block.name].state != "unobserved"
    ]
    rows, test = [], partial(_test_cell, study, alone, grid, metric)
    progress(Progress("cells", 0, len(cells)))
    tested = stream(test, cells, study.fitting.n_jobs, study.pool, worthwhile=False)
    for done, row in enumerate(tested, 1):
        progress(Progress("cells", done, len(cells)))
        rows += [row] if row else []
    table = pd.DataFrame(rows, columns=_COLUMNS)
    table["p_adjusted"] = holm(table["p_value"].to_numpy(dtype=float))
    table["flagged"] = table["p_adjusted"] < 1 - study.level
    return table


def _test_cell(
    study: Study, alone: Grid, grid: Grid, metric: Metric, cell: tuple[str, str]
) -> tuple[Any, ...] | None:
    population, block = cell
    single = Grid(study.question, grid.shift.replace(shared={block: [population]}, name="cell"))
    try:
        base, analysis = study.analyse([alone, single])
    except ShiftError:
        # This source has missing outcomes that the order of the blocks cannot adjust for.
        return None
    reading = analysis.readings[metric, None]
    if (test := reading.test) is None:
        return None
    shared = grid.cells[population][block].state == "shared"
    evidence = test.bias.value, test.bias.se, test.z, test.p_value
    gain = reading.gain_over(base.readings[metric, None])
    return population, block, shared, reading.estimate, *evidence, gain


def sensitivity(
    analysis: Analysis, metric: Metric, violations: FloatArray, reference: float | None
) -> pd.DataFrame:
    if violations.dtype.kind not in "iuf" or not (violations >= 0).all():
        raise InputError(f"violation must be zero or more; got {violations.tolist()}.")
    reading = analysis.readings[metric, None]
    floor, ceiling = analysis.quantities[metric, None].bounds
    test = reading.test
    bias_low, bias_high = test.bias.interval(analysis.level) if test else (math.nan, math.nan)
    tipping_point = math.nan
    if reference is not None:
        tipping_point = max(reading.ci_low - reference, reference - reading.ci_high, 0.0)
    return pd.DataFrame(
        {
            "violation": violations.astype(float),
            "estimate": reading.estimate,
            "ci_low": np.maximum(reading.ci_low - violations, floor),
            "ci_high": np.minimum(reading.ci_high + violations, ceiling),
            "bias": test.bias.value if test else math.nan,
            "bias_low": bias_low,
            "bias_high": bias_high,
            "detectable": test.detectable(analysis.level) if test else math.nan,
            "tipping_point": tipping_point,
        }
    )
