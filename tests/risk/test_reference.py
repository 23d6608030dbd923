"""The estimator against other programs, and against its formula written out plainly.

two_populations.csv is simulated. Its reference values were computed with RiskEstDShift 0.1.0
(H. Qiu) and DoubleML 0.11.4.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression

import shiftwidgets as sw

LEARNERS = {
    "outcome_learner": LinearRegression(),
    "propensity_learner": LogisticRegression(alpha=0, tol=1e-12, max_iter=5000),
}


def estimate(data, **arguments):
    shared = {"population": "population", "target": "target", "outcome": "y", "folds": "fold"}
    return sw.estimate_risk(data, **shared, **LEARNERS, **arguments).table().iloc[-1]


@pytest.fixture
def data():
    return pd.read_csv(Path(__file__).parents[1] / "two_populations.csv")


@pytest.mark.parametrize(
    ("shift", "value", "se"),
    [
        ("none", 1.741921020, 0.277860),
        ("covariate", 1.815324973, 0.154895),
        ("label", 1.869596491, 0.165385),
        ("feature_concept", 1.339392345, 0.275236),
        ("label_concept", 1.331572396, 0.258241),
    ],
)
def test_matches_the_authors_package(data, shift, value, se):
    row = estimate(data, features=["x1", "x2", "x3"], loss_column="loss", shift=shift)
    assert row["estimate"] == pytest.approx(value, abs=1e-6)
    # That package centres within folds, and makes no small-sample correction.
    assert row["se"] == pytest.approx(se, rel=0.05)


def test_matches_doubleml_without_target_outcomes(data):
    data.loc[data["population"] == "target", "y"] = np.nan
    row = estimate(data, features=["x1", "x2", "x3"], loss="mean", shift="covariate")
    assert row["estimate"] == pytest.approx(0.501462344, abs=1e-6)
    assert row["se"] == pytest.approx(0.109254, rel=0.02)
    assert np.isnan(row["p_value"])


def test_three_weighted_blocks_match_the_formula_written_out():
    rng = np.random.default_rng(0)
    site = rng.choice(["target", "a", "b", "c"], 1200)
    x1 = rng.normal(size=1200) + 0.4 * (site == "b")
    x2 = x1**2 + rng.normal(size=1200)
    y = np.sin(x1) + x2 + rng.normal(size=1200)
    fold, raw = rng.integers(4, size=1200), rng.uniform(0.5, 3, 1200)
    d = pd.Series(raw).groupby(site).transform(lambda w: w * w.sum() / (w @ w)).to_numpy()
    target = site == "target"
    members = [target | (site == source) for source in "abc"]
    inputs = [None, x1[:, None], np.column_stack([x1, x2])]
    levels, weights = np.zeros((3, 1200)), np.zeros((3, 1200))
    for held_out in range(4):
        test, response = fold == held_out, y
        levels[2, test] = y[test]
        for k in (2, 1):
            rows = members[k] & ~test
            scaled = d[rows] / d[rows].mean()
            line = LinearRegression().fit(inputs[k][rows], response[rows], scaled)
            odds = LEARNERS["propensity_learner"].fit(inputs[k][rows], target[rows], scaled)
            response = line.predict(inputs[k])
            levels[k - 1, test] = response[test]
            weights[k, test] = odds.predict_proba(inputs[k][test])[:, 1]
    first = np.average(levels[0], weights=d * members[0])
    later = sum(d * members[k] * weights[k] * (levels[k] - levels[k - 1]) for k in (1, 2))
    size = d[target].sum()
    influence = d * members[0] * (levels[0] - first) / d[members[0]].sum()
    influence += (later - d * target * later.sum() / size) / size

    table = pd.DataFrame({"population": site, "x1": x1, "x2": x2, "y": y, "fold": fold, "w": raw})
    grid = sw.Shift({"1": ["x1"], "2": ["x2"], "3": ["y"]}, {"1": ["a"], "2": ["b"], "3": ["c"]})
    row = estimate(table, shift=grid, loss="mean", weights="w")
    assert row["estimate"] == pytest.approx(first + later.sum() / size, abs=1e-6)
    assert row["se"] == pytest.approx(np.sqrt(influence @ influence), rel=0.005)


def test_one_right_nuisance_in_each_pair_is_enough_and_none_is_not():
    result = sw.simulate("three_blocks", n_target=6000, n_source=24_000, replicates=4, n_jobs=1)
    bias = result.table().set_index("method")["bias"].abs()
    right, wrong = bias.filter(regex="^right:"), bias.filter(like="both wrong")
    assert (len(right), len(wrong)) == (4, 2)
    assert right.max() < 0.05
    assert wrong.min() > 0.3
    # Direct regression needs more than one right function in each pair.
    assert bias["direct regression"] < 0.05
    assert bias["direct, right: regression 2, weights 3"] > 0.2
