import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge

import shiftwidgets as sw
from shiftwidgets.means.methods import METHODS

from .tables import STUDY, figures, people, true_mean

EVERY = {"method": "all", "target_weights": "weight"}
# Age is a measurement, so these tables have no cells.
SHIFTED = [name for name in METHODS if name not in ("naive", "poststratification")]


def test_every_method_finds_the_truth_in_every_target_and_group():
    targets = {"same": people(3000, seed=1), "older": people(3000, older=7, seed=2)}
    table = sw.estimate_mean(people(8000), targets, **STUDY, **EVERY, by="sex").table()
    assert list(table)[:8] == [
        "target",
        "group",
        "method",
        "estimate",
        "se",
        "ci_low",
        "ci_high",
        "effective_n",
    ]
    assert len(table) == 2 * 3 * 12
    assert (table.note == "").all()
    for (name, group), rows in table.groupby(["target", "group"]):
        truth = true_mean(7 * (name == "older"), **({} if group == "all" else {"sex": group[4:]}))
        errors = ((rows.estimate - truth) / rows.se).set_axis(rows.method)
        assert errors[SHIFTED].abs().max() < 3
        assert (errors["naive"] < -8) == (name == "older")
        assert rows.se.max() < 0.02


def test_a_numeric_outcome_on_any_scale(source, target):
    noise = np.random.default_rng(5).normal(0, 5, len(source))
    options = {
        "outcome": "cost",
        "features": ["age", "sex"],
        "method": SHIFTED,
        "target_weights": "weight",
    }
    plain = sw.estimate_mean(source.assign(cost=source.age - 50 + noise), target, **options)
    scaled = sw.estimate_mean(
        source.assign(cost=(source.age - 50 + noise) * 1e6), target, **options
    )
    table = plain.table()
    assert (abs(table.estimate - 6) < 3 * table.se).all()
    assert_allclose(figures(scaled)[:, :4] / 1e6, figures(plain)[:, :4], rtol=1e-4)


@pytest.mark.slow
def test_intervals_cover():
    """500 draws: a method whose true coverage is 90% passes one time in 40."""
    truth, covered = true_mean(5), []
    for seed in range(500):
        source, target = people(400, seed=seed), people([20, 100][seed % 2], 5, 1000 + seed)
        table = sw.estimate_mean(
            source, target, **STUDY, method=SHIFTED, target_weights="weight"
        ).table()
        covered.append((table.ci_low <= truth) & (truth <= table.ci_high))
    assert np.mean(covered, axis=0).min() > 0.925
    assert np.mean(covered) < 0.98


def test_doubly_robust_matches_doubleml():
    """DoubleML 0.11.4 (IRM, ATTE) on the same simulated table, folds and learners."""
    data = pd.read_csv(Path(__file__).parents[1] / "two_populations.csv")
    table = sw.estimate_mean(
        data[data.population == "source"],
        data[data.population == "target"],
        outcome="y",
        features=["x1", "x2", "x3"],
        method="doubly_robust",
        folds="fold",
        outcome_learner=LinearRegression(),
        propensity_learner=LogisticRegression(alpha=0, tol=1e-12, max_iter=10_000),
    ).table()
    assert table.estimate[0] == pytest.approx(0.501462344, abs=1e-6)
    assert table.se[0] == pytest.approx(0.109254, rel=0.04)


class Counting(Ridge):
    fits = 0

    def fit(self, X, y, sample_weight=None):
        Counting.fits += 1
        return super().fit(X, y, sample_weight)


@pytest.mark.parametrize("method", ["mcboost", "imputation", "chen_li_wu", "doubly_robust"])
def test_the_source_model_is_fitted_once_for_all_targets(source, method):
    targets = {seed: people(200, seed, seed) for seed in range(1, 5)}
    options = {"method": method, "outcome_learner": Counting(), "target_weights": "weight"}
    Counting.fits = 0
    alone = sw.estimate_mean(source, targets[4], **STUDY, **options)
    for_one = Counting.fits
    together = sw.estimate_mean(source, targets, **STUDY, **options)
    assert Counting.fits == 2 * for_one > 0
    assert_allclose(figures(together)[-1], figures(alone)[0])


def test_no_estimate_reads_the_targets_outcome(source):
    target = people(500, 5, 1)
    seen = sw.estimate_mean(source, target, **STUDY, **EVERY, by="place")
    hidden = sw.estimate_mean(source, target.drop(columns="died"), **STUDY, **EVERY, by="place")
    assert_array_equal(figures(seen), figures(hidden))
    assert "observed" not in hidden.table()
    rural, table = target[target.place == "rural"], seen.table().query("group == 'place=rural'")
    assert_allclose(table.observed, np.average(rural.died, weights=rural.weight))
    assert_allclose(
        seen.errors().iloc[1][["naive", *SHIFTED]].astype(float), table.estimate - table.observed
    )


def test_mcboost_mends_a_model_that_ignores_the_shift():
    source, target = people(5000), people(3000, 8, 1)
    options = {"method": ["imputation", "mcboost"], "outcome_learner": Ridge(alpha=1e9)}
    for auditor in ("ridge", "tree"):
        result = sw.estimate_mean(source, target, **STUDY, **options, auditor=auditor)
        plain, boosted = result.table().itertuples()
        assert abs(boosted.estimate - true_mean(8)) < 0.025 < 0.1 < true_mean(8) - plain.estimate
        assert plain.ci_high > true_mean(8) - 0.02, "a known bias widens the interval"
        assert result.trace().kept[1]


def test_level_changes_every_interval(source, target):
    wide, narrow = (
        sw.estimate_mean(source, target, **STUDY, **EVERY, level=level).table()
        for level in (0.99, 0.8)
    )
    assert ((wide.ci_low < narrow.ci_low) & (narrow.ci_high < wide.ci_high)).all()


def test_threads_seeds_and_pickle_change_nothing(source):
    targets = {name: people(200, name, name) for name in (1, 2, 3)}
    options = {**STUDY, **EVERY, "outcome_learner": RandomForestClassifier(5, min_samples_leaf=20)}
    state = np.random.get_state()[1].copy()  # noqa: NPY002
    first = sw.estimate_mean(source, targets, **options, n_jobs=1)
    second = pickle.loads(pickle.dumps(sw.estimate_mean(source, targets, **options, n_jobs=2)))
    pd.testing.assert_frame_equal(first.table(), second.table(), check_exact=True)
    assert_array_equal(np.random.get_state()[1], state)  # noqa: NPY002
    assert first.summary() in repr(second)


def test_progress_reports_rounds_then_targets(source, target):
    events = []
    result = sw.estimate_mean(source, {"a": target, "b": target}, **STUDY, progress=events.append)
    stages = [event.stage for event in events]
    assert stages == ["MCBoost"] * len(result.trace()) + ["Targets"] * 2


def test_a_configured_mcboost_serves_the_function_and_the_adapter(source, target):
    mcboost = sw.MCBoostClassifier(Ridge(alpha=1e9), auditor="tree", eta=0.5, max_iter=3)
    result = sw.estimate_mean(source, target, **STUDY, mcboost=mcboost)
    assert result.trace().auditor.tolist() == ["start", "tree", "tree", "tree"]
    assert result.trace().step.max() == 0.5
    settings = {"outcome_learner": Ridge(alpha=1e9), "auditor": "tree", "eta": 0.5, "max_iter": 3}
    for adapter in (sw.Adapter(mcboost), sw.Adapter(**settings)):
        assert_allclose(figures(adapter.fit(source, **STUDY).estimate(target)), figures(result))
    with pytest.raises(sw.InputError, match="auditor is given, and mcboost sets"):
        sw.estimate_mean(source, target, **STUDY, mcboost=mcboost, auditor="ridge")
    with pytest.raises(sw.InputError, match="mcboost has no effect"):
        sw.estimate_mean(source, target, **STUDY, mcboost=mcboost, method="ipsw")


def test_weights_that_change_which_numbers_are_codes_leave_a_hybrid_sound():
    rng = np.random.default_rng(0)
    code, x = rng.integers(60, size=12_000), rng.normal(size=12_000)
    # Beyond their trend, the codes matter only where the target has no rows.
    y = x + code / 10 + 2 * rng.normal(size=60)[code] * (x < 0) + rng.normal(size=12_000)
    table = pd.DataFrame({"code": code, "x": x, "y": y})
    source, target = table[:4000], table[4000:].query("x > 1")
    row = sw.estimate_mean(source, target[["code", "x"]], outcome="y", method="hybrid").table()
    truth = np.arange(60).mean() / 10 + stats.truncnorm.mean(1, np.inf)
    assert source.y.mean() < row.ci_low[0] < truth < row.ci_high[0]
