"""The weighting methods against other programs and against plain versions of their formulas."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import root
from scipy.special import expit
from sklearn.linear_model import LinearRegression, LogisticRegression

import shiftwidgets as sw
from shiftwidgets.means.weighting.kernel import kernel_match

from .tables import FEATURES, STUDY, people

EXACT = LogisticRegression(alpha=0, tol=1e-10, max_iter=1000)


def numbers(table):
    return pd.get_dummies(table[FEATURES], drop_first=True, dtype=float).to_numpy()


def scores(source, target):
    stacked = numbers(pd.concat([source, target]))
    is_source = np.arange(len(stacked)) < len(source)
    chance = EXACT.fit(stacked, is_source).predict_proba(stacked)[:, 1]
    return chance[is_source], chance[~is_source]


def estimate(source, target, method, **options):
    return sw.estimate_mean(source, target, **STUDY, method=method, **options).table().estimate


def test_kernel_weights_match_the_r_package_kwml():
    source, target = np.array([0.1, 0.2, 0.3, 0.4]), np.array([0.15, 0.35])
    match = kernel_match(source, target, np.ones(4), np.array([10.0, 30.0]))
    assert match.bandwidth == pytest.approx(0.07284575, abs=1e-8)
    assert_allclose(match.weights, [4.155137, 9.224313, 14.155137, 12.465412], atol=1e-6)


def test_kernel_weights_match_the_full_matrix_and_report_the_unmatched():
    rng = np.random.default_rng(0)
    source, target = rng.beta(5, 2, 300), np.append(rng.uniform(0.4, 0.9, 200), -0.5)
    base, design = rng.uniform(1, 3, 300), rng.uniform(1, 9, 201)
    match = kernel_match(source, target, base, design)
    shares = base * np.maximum(3 - np.abs(source - target[:-1, None]) / match.bandwidth, 0)
    assert_allclose(match.weights, design[:-1] @ (shares / shares.sum(axis=1, keepdims=True)))
    assert match.matched.tolist() == [True] * 200 + [False]


@pytest.mark.parametrize(("learner", "tolerance"), [(None, 1e-4), (EXACT, 1e-6)])
def test_ipsw_is_the_mean_under_inverse_odds(source, target, learner, tolerance):
    chance = scores(source, target)[0]
    odds = (1 - chance) / chance
    result = sw.estimate_mean(source, target, **STUDY, method="ipsw", propensity_learner=learner)
    row = result.table().iloc[0]
    assert row.estimate == pytest.approx(np.average(source.died, weights=odds), abs=tolerance)
    assert row.effective_n == pytest.approx(odds.sum() ** 2 / (odds @ odds), rel=2e-3)
    assert_allclose(result.weights(), odds / odds.mean(), rtol=5e-3)


def test_ipsw_standard_error_matches_the_bootstrap(source, target):
    draws = [
        estimate(
            *(t.sample(frac=1, replace=True, random_state=seed) for t in (source, target)), "ipsw"
        )
        for seed in range(200)
    ]
    se = sw.estimate_mean(source, target, **STUDY, method="ipsw").table().se[0]
    assert se == pytest.approx(np.std(draws), rel=0.12)


def test_trimming_caps_and_counts(source, target):
    result = sw.estimate_mean(source, target, **STUDY, method=["ipsw", "ipsw_trimmed"], trim=0.9)
    weights = result.weights("ipsw")
    capped = weights.clip(upper=weights.quantile(0.9))
    assert result.table().estimate[1] == pytest.approx(np.average(source.died, weights=capped))
    assert "150 weights were capped" in result.notes[-1].text


def test_subgroup_weights_come_from_the_group_alone(source, target):
    found = estimate(source, target, "ipsw_subgroup", by="sex", propensity_learner=EXACT)
    for sex, value in zip(("female", "male"), found[1:], strict=True):
        ours = source[source.sex == sex]
        chance = scores(ours, target[target.sex == sex])[0]
        assert value == pytest.approx(np.average(ours.died, weights=1 / chance - 1), abs=1e-5)


@pytest.mark.parametrize("classes", [5, 3])
def test_subclassification_follows_its_definition(source, target, classes):
    cut = pd.qcut(np.concatenate(scores(source, target)), classes, labels=False)
    means = source.died.groupby(cut[: len(source)]).mean()
    found = estimate(source, target, "subclassification", classes=classes, propensity_learner=EXACT)
    assert found[0] == pytest.approx(means[cut[len(source) :]].mean(), abs=1e-3)


def test_the_kernel_method_uses_its_bandwidth(source, target):
    ours, theirs = scores(source, target)
    shares = np.maximum(3 - np.abs(ours - theirs[:, None]) / 0.1, 0)
    expected = np.mean(shares @ source.died / shares.sum(axis=1))
    found = estimate(source, target, "kernel", bandwidth=0.1, propensity_learner=EXACT)
    assert found[0] == pytest.approx(expected, abs=1e-6)


def test_chen_li_wu_and_imputation_follow_their_definitions(source):
    target = people(3000, older=6, seed=1)
    ours, theirs = (np.column_stack([np.ones(len(t)), numbers(t)]) for t in (source, target))
    design = target.weight.to_numpy()
    coef = root(
        lambda b: ours.sum(axis=0) - design * expit(theirs @ b) @ theirs, [-5, 0, 0, 0, 0]
    ).x
    line = LinearRegression().fit(ours, source.died)
    imputed = np.average(line.predict(theirs), weights=design)
    corrected = imputed + np.average(
        source.died - line.predict(ours), weights=1 / expit(ours @ coef)
    )
    options = {"outcome_learner": LinearRegression(), "target_weights": "weight"}
    found = estimate(source, target, ["imputation", "chen_li_wu"], **options)
    assert_allclose(found, [imputed, corrected], atol=1e-6)


def test_hybrid_is_imputation_under_the_ipsw_weights(source, target):
    options = {"method": ["ipsw", "hybrid"], "outcome_learner": LinearRegression()}
    result = sw.estimate_mean(source, target, **STUDY, **options)
    line = LinearRegression().fit(numbers(source), source.died, result.weights())
    assert result.table().estimate[1] == pytest.approx(line.predict(numbers(target)).mean())


def test_balance_shows_means_before_and_after(source, target):
    result = sw.estimate_mean(source, target, **STUDY, method="ipsw", target_weights="weight")
    age = result.balance().query("feature == 'age'").set_index("method")
    wanted = np.average(target.age, weights=target.weight)
    weighted = np.average(source.age, weights=result.weights())
    assert_allclose(age.source_mean, [source.age.mean(), weighted])
    assert_allclose(age.difference, (age.source_mean - wanted) / source.age.std(ddof=0))
    assert abs(age.difference["ipsw"]) < 0.05 < 0.5 < abs(age.difference["unweighted"])
    assert_allclose(result.overlap().groupby("sample").share.sum(), 1)


def test_many_levels_are_weighted_and_balanced_like_few(source, target):
    rng = np.random.default_rng(0)
    source["place"] = [f"w{at}" for at in rng.integers(40, size=len(source))]
    target = people(20_000, 4, 1).assign(
        place=[f"w{at}" for at in rng.integers(60, size=20_000) % 40]
    )
    chance = scores(source, target)[0]
    result = sw.estimate_mean(source, target, **STUDY, method="ipsw")
    assert_allclose(result.weights(), (1 / chance - 1) / np.mean(1 / chance - 1), rtol=0.01)
    before = result.balance().query("level == 'w3'").iloc[0]
    ours, theirs = source.place == "w3", target.place == "w3"
    assert before.difference == pytest.approx((ours.mean() - theirs.mean()) / ours.std(ddof=0))
