"""Paired contrasts of models and of groups, and a leaderboard."""

import math
from collections.abc import Sequence
from functools import cache
from itertools import combinations

import numpy as np
import pandas as pd

from ...crossfit.quantity import Metric
from ...data.errors import InputError
from ...inference.multiplicity import pointwise_level
from ..analysis import Analysis, Key, Reading


def compare(analysis: Analysis, first: Key, second: Key, ratio: bool) -> dict[str, float]:
    """A ratio of something that can be negative is empty."""
    if ratio and min(analysis.quantities[key].bounds[0] for key in (first, second)) < 0:
        return Reading(math.nan).figures | {"p_value": math.nan}
    reading = analysis.read_contrast(first, second, ratio)
    scale = math.exp if ratio else float
    value = scale(reading.estimate)
    low, high = (
        scale(reading.ci_low),
        scale(min(reading.ci_high, 700) if ratio else reading.ci_high),
    )
    figures = Reading(value, reading.se * (value if ratio else 1), low, high).figures
    return figures | {"p_value": reading.uncertainty.p_value() if reading.uncertainty else math.nan}


def refuse_signed_ratios(analysis: Analysis, metrics: Sequence[Metric], ratio: bool) -> None:
    if ratio and all(analysis.quantities[metric, None].bounds[0] < 0 for metric in metrics):
        raise InputError(f'"{metrics[0].name}" can be negative, so a ratio has no meaning.')


def leaderboard(analysis: Analysis, metrics: Sequence[Metric]) -> pd.DataFrame:
    if metrics[0].higher_is_better is None:
        raise InputError(
            f'Neither end of "{metrics[0].name}" is better, so it ranks no models. Use compare.'
        )
    sign = -1 if metrics[0].higher_is_better else 1
    metrics = [m for m in metrics if analysis.readings[m, None].uncertainty is not None]
    if not metrics:
        raise InputError("No model has an estimate of this loss to rank.")
    metrics.sort(key=lambda metric: sign * analysis.readings[metric, None].estimate)
    quantities = [analysis.quantities[metric, None] for metric in metrics]
    engine = analysis.engine
    covariance = engine.sampling.covariance([engine.estimate(engine.expand(q)) for q in quantities])
    unit = np.eye(len(metrics))
    pairs = np.array([a - b for a, b in combinations(unit, 2)]).reshape(-1, len(metrics))
    each_level = pointwise_level(covariance, unit, analysis.level)
    pair_level = pointwise_level(covariance, pairs, analysis.level)
    readings = [analysis.read(quantity, each_level, test=False) for quantity in quantities]
    values = np.array([reading.estimate for reading in readings])
    variances = covariance.diagonal()
    errors = np.sqrt((variances[:, None] + variances - 2 * covariance).clip(0))

    @cache
    def difference(model: int, rival: int) -> Reading:
        """As `compare` gives it, but at the level at which all pairs hold at once."""
        return analysis.read_contrast(
            (metrics[model], None), (metrics[rival], None), level=pair_level
        )

    def is_beaten(model: int, rival: int) -> bool:
        # No interval is narrower than one standard error, so closer pairs need no look.
        if sign * (values[model] - values[rival]) <= errors[model, rival]:
            return False
        found = difference(model, rival)
        return (found.ci_low if sign > 0 else -found.ci_high) > 0

    ranks = range(len(metrics))
    gaps = [Reading(0.0, 0.0, 0.0, 0.0), *(difference(model, 0) for model in ranks[1:])]
    return pd.DataFrame(
        {
            "rank": np.arange(1, len(metrics) + 1),
            "model": [metric.model for metric in metrics],
            "loss": metrics[0].label,
            **pd.DataFrame(reading.figures for reading in readings),
            "gap": values - values[0],
            "gap_low": [gap.ci_low for gap in gaps],
            "gap_high": [gap.ci_high for gap in gaps],
            "could_be_best": [not any(is_beaten(m, rival) for rival in range(m)) for m in ranks],
        }
    )
