"""A target's own outcomes, which are shown for comparison and which no estimate reads."""

from collections.abc import Mapping

import numpy as np

from ..crossfit.quantiles import Quantile
from ..data.arrays import FloatArray
from ..data.groups import too_small
from .questions import TOTAL, Statistic
from .target import GroupKey, Target

# By group: its rows with an outcome, their weight and weighted sum, and the weight of all its rows.
ObservedSums = Mapping[tuple[GroupKey, str], FloatArray]


def observed_sums(target: Target, y: FloatArray) -> ObservedSums:
    known, weights = ~np.isnan(y), target.survey.weights
    parts = np.array([known, weights * known, weights * np.nan_to_num(y), weights])
    return {(group.key, group.label): parts @ group.members for group in target.groups}


def observed_figures(
    sums: ObservedSums,
    statistic: Statistic,
    target: Target | None = None,
    y: FloatArray | None = None,
) -> tuple[dict[str, float], set[str]]:
    """Each group's own figure, and the groups in which it rests on too few rows to publish."""
    figures = {
        label: float(total / weight * (size if statistic == TOTAL else 1))
        for (_, label), (_, weight, total, size) in sums.items()
        if weight
    }
    if isinstance(statistic, Quantile) and target is not None and y is not None:
        for group in (group for group in target.groups if group.label in figures):
            rows = group.members & ~np.isnan(y)
            weights = target.survey.weights[rows]
            found = np.quantile(y[rows], statistic.q, weights=weights, method="inverted_cdf")
            figures[group.label] = float(found)
    return figures, too_small({label: (key[0], int(x[0])) for (key, label), x in sums.items()})
