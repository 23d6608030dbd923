import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

import shiftwidgets as sw

from ..means.tables import FEATURES, people, risk


def two_groups(rows=1000):
    """Means of exactly 0.2 and 0.8, and scores of 0.5."""
    group = np.arange(rows) % 2
    y = np.where(np.arange(rows) // 2 % 5 == 0, 1 - group, group)
    return pd.DataFrame({"group": group, "score": 0.5}), y


def planted(rows, seed):
    """Scores that are right but for old smokers."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "age": rng.integers(20, 90, rows),
            "smoker": rng.random(rows) < 0.4,
            "noise": rng.normal(size=rows),
        }
    )
    X["score"] = expit((X.age - 80) / 25)
    truth = X.score + 0.3 * ((X.age > 70) & X.smoker)
    return X, (rng.random(rows) < truth).astype(int), truth


@pytest.mark.filterwarnings(
    "ignore:X does not have valid", "ignore:invalid value encountered in cast"
)
@parametrize_with_checks([sw.MCBoostClassifier(), sw.MCBoostRegressor()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("buckets", ["auto", 1, 3])
@pytest.mark.parametrize("update", ["logit", "additive", "multiplicative"])
@pytest.mark.parametrize(
    "auditor", ["auto", "ridge", "tree", "groups", DecisionTreeRegressor(max_depth=2)], ids=str
)
def test_every_auditor_and_update_recovers_two_groups(auditor, update, buckets):
    X, y = two_groups()
    model = sw.MCBoostClassifier(
        score_column="score", auditor=auditor, update=update, buckets=buckets, groups=["group"]
    ).fit(X, y)
    predicted = model.predict_proba(X)[:, 1]
    assert_allclose(predicted[:2], [0.2, 0.8], atol=0.03)
    assert_array_equal(predicted, model.train_prediction_)
    assert model.trace_.query("kept").loss_train.iloc[-1] == pytest.approx(log_loss(y, predicted))


@pytest.mark.parametrize("auditor", ["ridge", "tree"])
def test_short_steps_take_more_rounds_to_the_same_place(auditor):
    X, y = two_groups()
    model = sw.MCBoostClassifier(score_column="score", auditor=auditor, eta=0.2).fit(X, y)
    stages = [stage[0, 1] for stage in model.staged_predict_proba(X)]
    assert stages[0] == 0.5
    assert len(stages) == model.trace_.kept.sum() > 5
    assert np.all(np.diff(stages) < 0)
    assert stages[-1] == pytest.approx(0.2, abs=0.03)


def test_masks_agree_as_integers_booleans_and_columns():
    X, y = two_groups()
    rules = [lambda t: t.group == 1, lambda t: (t.group == 1).astype(int).to_numpy(), "group"]
    found = [
        sw.MCBoostClassifier(score_column="score", auditor="groups", groups={"second": rule})
        .fit(X, y)
        .predict_proba(X)[:, 1]
        for rule in rules
    ]
    assert_allclose(found[0][:2], [0.5, 0.8], atol=0.01)
    assert_array_equal(found[0], found[1])
    assert_array_equal(found[0], found[2])


def test_alpha_and_max_iter_stop_the_rounds():
    X, y = two_groups()
    for options in ({"alpha": 0.7}, {"max_iter": 0}):
        model = sw.MCBoostClassifier(score_column="score", **options).fit(X, y)
        assert_array_equal(model.predict_proba(X), 0.5)
    below = sw.MCBoostClassifier(score_column="score", alpha=0.5, max_iter=1).fit(X, y)
    assert below.trace_.audit_train[1] == pytest.approx(0.3 / 0.5, abs=1e-3)
    assert below.trace_.kept.tolist() == [True, True]


def test_buckets_mend_what_multiaccuracy_cannot_see():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"noise": rng.normal(size=4000), "score": rng.choice([0.3, 0.7], 4000)})
    y = rng.random(4000) < 1 - X.score
    for buckets, expected in ((1, 0.3), (2, 0.7), ("auto", 0.7)):
        model = sw.MCBoostClassifier(score_column="score", auditor="ridge", buckets=buckets)
        low = model.fit(X, y).predict_proba(X)[X.score == 0.3, 1]
        assert low.mean() == pytest.approx(expected, abs=0.04)


def test_the_trace_names_a_planted_subgroup():
    X, y, truth = planted(20_000, 0)
    model = sw.MCBoostClassifier(score_column="score", auditor="tree", groups=["smoker"]).fit(X, y)
    first = model.trace_.iloc[1]
    subgroup, verdict = first.finding.split(": ")
    assert set(subgroup.split(" and ")) in [{"smoker", f"age > {cut}"} for cut in range(68, 73)]
    assert float(verdict.removeprefix("under-predicted by ")) == pytest.approx(0.3, abs=0.03)
    assert model.trace_["residual: smoker"][0] == pytest.approx((y - X.score)[X.smoker].mean())
    assert first.loss_held_out < model.trace_.loss_held_out[0]
    assert np.abs(model.predict_proba(X)[:, 1] - truth).mean() < 0.015


@pytest.mark.parametrize("auditor", ["auto", "ridge", "tree", KNeighborsRegressor(3)], ids=str)
def test_a_calibrated_model_is_not_harmed(auditor):
    fresh = people(5000, seed=50)
    for seed in range(4):
        table = people(1500, seed=seed)
        model = sw.MCBoostClassifier(score_column="score", auditor=auditor)
        model.fit(table[FEATURES].assign(score=risk(table)), table.died)
        after = model.predict_proba(fresh.assign(score=risk(fresh)))[:, 1]
        assert log_loss(fresh.died, after) < log_loss(fresh.died, risk(fresh)) + 0.003


@pytest.mark.parametrize(
    "start",
    [RandomForestClassifier(60), RandomForestClassifier(20), KNeighborsClassifier(1)],
    ids=str,
)
def test_a_start_that_memorises_is_audited_out_of_sample(start):
    table, fresh = people(1500), people(3000, seed=1)
    model = sw.MCBoostClassifier(start).fit(table[FEATURES], table.died)
    before, *_, after = model.staged_predict_proba(fresh[FEATURES])
    assert model.trace_.loss_train[0] > 0.6
    assert log_loss(fresh.died, after) < min(log_loss(fresh.died, before), 0.62)
    assert not hasattr(start, "classes_")


def test_a_frozen_start_is_matched_by_label_and_not_refitted():
    table = people(2000)
    labels = table.died.map({1: "dead", 0: "well"})
    encode = make_column_transformer((OneHotEncoder(), ["sex"]), (StandardScaler(), ["age"]))
    base = make_pipeline(encode, LogisticRegression()).fit(table[FEATURES][:200], labels[:200])
    model = sw.MCBoostClassifier(FrozenEstimator(base)).fit(table[FEATURES][200:], labels[200:])
    reordered = table[FEATURES[::-1]]
    assert_allclose(
        next(model.staged_predict_proba(reordered)), base.predict_proba(table[FEATURES])
    )
    assert set(model.predict(reordered)) == {"dead", "well"}


def test_weights_move_the_answer_and_their_scale_does_not():
    X, y = two_groups()
    weights = np.where(y == 1, 4.0, 1.0)
    fit = sw.MCBoostClassifier(score_column="score").fit
    found = fit(X, y, sample_weight=weights).predict_proba(X)[:2, 1]
    assert_allclose(found, [0.5, 3.2 / 3.4], atol=0.02)
    assert_allclose(fit(X, y, sample_weight=weights * 1e-6).predict_proba(X)[:2, 1], found)


@pytest.mark.parametrize("update", ["additive", "multiplicative"])
def test_the_regressor_learns_a_curve_that_its_start_missed(update):
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, size=(3000, 3))
    truth = 5 + X[:, 0] ** 2 + X[:, 1] * (X[:, 2] > 0)
    model = sw.MCBoostRegressor(Ridge(), update=update).fit(X, truth + rng.normal(size=3000))
    first, *_, last = model.staged_predict(X)
    assert np.mean((last - truth) ** 2) < 0.1 < 1 < np.mean((first - truth) ** 2)


def test_pipelines_grid_search_and_pickle():
    table = people(600)
    encode = make_column_transformer((OneHotEncoder(), ["sex", "place"]), remainder="passthrough")
    pipeline = make_pipeline(encode, sw.MCBoostClassifier(LogisticRegression(alpha=1e6)))
    grid = {"mcboostclassifier__max_iter": [0, 5]}
    search = GridSearchCV(pipeline, grid, scoring="neg_log_loss", cv=2).fit(
        table[FEATURES], table.died
    )
    assert search.best_params_ == {"mcboostclassifier__max_iter": 5}
    restored = pickle.loads(pickle.dumps(search))
    assert_array_equal(
        restored.predict_proba(table[FEATURES]), search.predict_proba(table[FEATURES])
    )


def test_order_index_and_table_library_do_not_matter():
    X, y, _ = planted(3000, 1)
    model, state = sw.MCBoostClassifier(score_column="score"), np.random.get_state()[1].copy()  # noqa: NPY002
    expected = clone(model).fit(X, y).predict_proba(X)
    shuffled = X.sample(frac=1, random_state=0)
    for table, labels in (
        (shuffled, y[shuffled.index].reset_index(drop=True)),
        (pl.from_pandas(X), y),
    ):
        assert_allclose(clone(model).fit(table, labels).predict_proba(X), expected, atol=1e-6)
    assert_array_equal(np.random.get_state()[1], state)  # noqa: NPY002


def test_scores_of_exactly_zero_and_one_are_mended():
    X, y = two_groups()
    X["score"] = X.group * 1.0
    predicted = sw.MCBoostClassifier(score_column=-1).fit(X, y).predict_proba(X)[:2, 1]
    assert_allclose(predicted, [0.2, 0.8], atol=0.03)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"score_column": "group", "estimator": Ridge()}, "not both"),
        ({"score_column": "percent"}, "must give probabilities"),
        ({"score_column": "gappy"}, "no finite score in 1 rows"),
        ({"score_column": "scor"}, 'Did you mean "score"'),
        ({"auditor": "forest"}, "auditor must be"),
        ({"auditor": "groups"}, "needs groups"),
        ({"groups": {"a": np.ones(1000)}}, "fixed mask"),
        ({"groups": {"a": "percent"}}, "True or False"),
        ({"groups": ["id"]}, "limit is 200"),
        ({"update": "square"}, "update must be"),
        ({"eta": 0}, "eta must be"),
        ({"alpha": -1}, "alpha must be"),
        ({"buckets": 0}, "buckets"),
    ],
)
def test_bad_options_are_named(options, message):
    X, y = two_groups()
    X = X.assign(percent=50, gappy=X.score.where(X.index > 0), id=X.index)
    with pytest.raises(ValueError, match=message):
        sw.MCBoostClassifier(**options).fit(X, y)


def test_several_classes_are_calibrated_together():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(12_000, 2)), columns=["a", "b"])
    odds = np.exp(np.column_stack([X.a, X.b * X.a, 0 * X.a]))
    truth = odds / odds.sum(axis=1, keepdims=True)
    y = np.array(["x", "y", "z"])[(rng.random((len(X), 1)) > truth.cumsum(axis=1)).sum(axis=1)]
    line = LogisticRegression().fit(X, y)
    scored = X.assign(**dict(zip("xyz", line.predict_proba(X).T, strict=True)))
    frozen = sw.MCBoostClassifier(FrozenEstimator(line)).fit(X, y)
    by_column = sw.MCBoostClassifier(score_column={"z": "z", "x": "x", "y": "y"}).fit(scored, y)
    found = frozen.predict_proba(X)
    assert_allclose(by_column.predict_proba(scored), found)
    assert_allclose(found.sum(axis=1), 1)
    assert np.abs(found - truth).mean() < 0.3 * np.abs(line.predict_proba(X) - truth).mean()
    first, *_, last = frozen.staged_predict_proba(X)
    assert_allclose([first, last], [line.predict_proba(X), found])
    assert set(frozen.trace_["class"]) == set(frozen.remaining_bias(X, y)["class"]) == set("xyz")
