"""With nothing shared, every loss and metric is the plain one on the target's rows."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

import shiftwidgets as sw

from .tables import FEATURES, assert_same, clinic, fit, town

ON_SCORES = {
    "brier": metrics.brier_score_loss,
    "log_loss": metrics.log_loss,
    "absolute_error": metrics.mean_absolute_error,
    "auc": metrics.roc_auc_score,
}
ON_CALLS = {
    "error": metrics.zero_one_loss,
    "accuracy": metrics.accuracy_score,
    "precision": metrics.precision_score,
    "recall": metrics.recall_score,
    "f1": metrics.f1_score,
    "specificity": lambda y, call, **k: metrics.recall_score(y, call, pos_label=0, **k),
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("weighted", [False, True])
def test_target_only_equals_scikit_learn_overall_and_by_group(seed, weighted):
    data = clinic(seed=seed)
    data["score"] = data["score"].round(1).clip(0.05, 0.95)
    data["w"] = np.random.default_rng(seed).uniform(1, 4, len(data)) if weighted else 1.0
    result = fit(data, loss=[*ON_SCORES, *ON_CALLS], threshold=0.4, by="smoker", weights="w")
    table = result.table().query("shift == 'none'").set_index(["loss", "group"])["estimate"]
    for group, rows in (("all", town(data)), ("smoker=1", town(data).query("smoker == 1"))):
        for name, metric in (ON_SCORES | ON_CALLS).items():
            guess = rows["score"] if name in ON_SCORES else rows["score"] >= 0.4
            expected = metric(rows["sick"], guess, sample_weight=rows["w"])
            assert table[name, group] == pytest.approx(expected), (name, group)


def test_target_only_standard_error_is_the_textbook_one():
    data = clinic()
    row = fit(data, outcome="cost", model=None, loss="mean").table().iloc[0]
    assert row["se"] == pytest.approx(stats.sem(town(data)["cost"]))


@pytest.mark.parametrize("n_target", [60, 61])
def test_quantiles_of_the_outcome_and_of_a_loss(n_target):
    data = clinic(n_target)
    losses = [sw.quantile(0.5), sw.quantile(0.5, "absolute_error"), sw.quantile(0.8)]
    table = fit(data, outcome="cost", model="age", loss=losses).table()
    rows = town(data)
    assert table["estimate"][:3].tolist() == pytest.approx(
        [
            rows["cost"].median(),
            metrics.median_absolute_error(rows["cost"], rows["age"]),
            np.quantile(rows["cost"], 0.8, method="averaged_inverted_cdf"),
        ]
    )
    assert ((table["ci_low"] < table["estimate"]) & (table["estimate"] < table["ci_high"])).all()


@pytest.mark.parametrize("loss", ["auc", "f1", "precision", "brier", "error"])
def test_metrics_of_a_target_with_no_labels_find_the_hidden_truth(loss):
    data = clinic(8000, 8000, drift=1.2).query("site != 'farm'")
    truth = fit(data, loss=loss, shift="none").table()["estimate"].item()
    row = fit(data.assign(sick=data["sick"].mask(data["site"] == "town")), loss=loss).table()
    assert row["shift"].tolist() == ["covariate"]
    assert row["estimate"].item() == pytest.approx(truth, abs=3.5 * row["se"].item())
    assert row["se"].item() < 0.025


def test_callables_and_precomputed_losses_agree_with_the_named_ones():
    data = clinic()
    named = fit(data, loss="brier")
    assert_same(named, fit(data, loss=lambda y, p: (y - p) ** 2))
    stored = fit(data.assign(l=(data["sick"] - data["score"]) ** 2), model=None, loss_column="l")
    assert stored.table()["loss"].tolist() == ["l", "l"]
    assert stored.table()["estimate"][0] == pytest.approx(named.table()["estimate"][0])


def test_a_loss_that_looks_across_rows_is_taken_as_it_is():
    data = clinic()
    row = fit(data, loss=lambda y, p: np.abs(y - y.mean())).table().iloc[0]
    assert row["estimate"] == pytest.approx((town(data)["sick"] - data["sick"].mean()).abs().mean())


def test_miscoverage_of_an_interval():
    data = clinic().eval("low = age - 2").eval("high = age + 1")
    row = fit(data, outcome="cost", model=("low", "high"), loss="miscoverage").table().iloc[0]
    assert row["estimate"] == pytest.approx(town(data).eval("cost < low or cost > high").mean())


def test_multiclass_probabilities_are_matched_by_label():
    def graded(seed):
        table = clinic(seed=seed)
        return table.assign(
            grade=pd.cut(table["cost"], [-9, -1, 0, 9], labels=list("cab")).astype(str)
        )

    data, other = graded(0), graded(1)
    model = LogisticRegression().fit(other[["age", "dose"]], other["grade"])
    chances = pd.DataFrame(model.predict_proba(data[["age", "dose"]]), columns=model.classes_)
    rows, own = town(data), chances[data["site"] == "town"]
    expected = [
        metrics.zero_one_loss(rows["grade"], own.idxmax(axis=1)),
        metrics.log_loss(rows["grade"], own),
    ]
    for given in (model, lambda _: chances[["c", "a", "b"]], {"m": {"b": "b", "c": "c", "a": "a"}}):
        result = fit(data.join(chances), outcome="grade", model=given, loss=["error", "log_loss"])
        assert result.table()["estimate"][:2].tolist() == pytest.approx(expected)


def test_a_model_as_estimator_function_or_column():
    data, other = clinic(), clinic(seed=1)
    model = LogisticRegression().fit(other[["age", "smoker"]], other["sick"])
    data["p"] = model.predict_proba(data[["age", "smoker"]])[:, 1]
    column = fit(data, model="p")
    assert_same(column, fit(data, model=model))
    assert_same(column, fit(data, model=lambda x: model.predict_proba(x[["age", "smoker"]])))
    with pytest.raises(sw.ShiftError, match='reads "smoker", which no block holds'):
        fit(data, model=model, features=FEATURES[:2])
