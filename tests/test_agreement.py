"""Two ways to the same estimator give the same numbers."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression, LogisticRegression

import shiftwidgets as sw

FIGURES = ["estimate", "se", "ci_low", "ci_high"]
LEARNERS = {"outcome_learner": LinearRegression(), "propensity_learner": LogisticRegression()}


def two_tables(distance, binary):
    rng = np.random.default_rng(0)
    in_target = np.arange(1400) >= 1000
    x, kind = rng.normal(distance * in_target), rng.choice(["a", "b", "c"], 1400)
    y = x + (kind == "a") + rng.normal(size=1400)
    columns = {"x": x, "kind": kind, "y": np.where(in_target, np.nan, y > 1 if binary else y)}
    design = {"w": rng.uniform(1, 4, 1400), "ward": np.arange(1400) // 5}
    data = pd.DataFrame(columns | design | {"site": in_target, "fold": design["ward"] % 4})
    return data, data[~in_target], data[in_target].drop(columns="y")


@pytest.mark.parametrize("distance", [0.3, 2, 3])
@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize(
    "options", [{}, {"folds": "fold", **LEARNERS}, {"by": "kind", "cluster": "ward", "folds": 3}]
)
def test_both_functions_give_one_doubly_robust_mean(distance, binary, options):
    data, source, target = two_tables(distance, binary)
    shared = {"outcome": "y", "features": ["x", "kind"], **options}
    weights = "w" if "cluster" in options else None
    risk = sw.estimate_risk(
        data, population="site", target=True, shift="covariate", weights=weights, **shared
    )
    both = {"source_weights": weights, "target_weights": weights}
    mean = sw.estimate_mean(source, target, method="doubly_robust", **both, **shared)
    assert_allclose(mean.table()[FIGURES], risk.table()[FIGURES], rtol=1e-7)
    assert risk.overlap().poor.item() == bool(mean.table().note[0]) == (distance > 1)
