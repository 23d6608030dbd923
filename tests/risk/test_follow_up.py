"""Censored outcomes and two-phase samples.

The stored values are from R's survival 3.8.12 and riskRegression 2026.3.11.
"""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import shiftwidgets as sw
from shiftwidgets.datasets.surgery import TARGET, draw

from .tables import figures
from .test_estimands import STUDY

TIMED = {"outcome": "code", "time": "years", "horizon": 5, "features": []}
SCORE_VALUES, SCORE_ERRORS = [0.223016162846, 0.607482824171], [0.008951104338, 0.034062495100]


@pytest.mark.parametrize(
    ("status", "risk", "se"),
    [(STUDY.code > 0, 0.443985976, 0.028590724), (STUDY.code, 0.36096177, 0.027459052)],
)
def test_the_risk_is_kaplan_meiers_or_aalen_johansens(status, risk, se):
    row = sw.estimate_risk(STUDY.assign(code=status), **TIMED).table().iloc[0]
    assert row.estimate == pytest.approx(risk, abs=1e-8)
    assert row.se == pytest.approx(se * np.sqrt(400 / 399), rel=1e-5)


def test_the_brier_score_and_auc_are_those_of_riskregression():
    data = STUDY.assign(p=0.2 + 0.2 * (STUDY.grade == "high") + STUDY.age / 1000)
    table = sw.estimate_risk(data, **TIMED, model="p", loss=["brier", "auc"]).table()
    assert_allclose(table.estimate, SCORE_VALUES, atol=1e-8)
    assert_allclose(table.se, SCORE_ERRORS, rtol=0.01)


def test_influence_follows_the_fitted_model_of_censoring():
    def result(row):
        data = STUDY.assign(w=1 + 1e-5 * (STUDY.index == row))
        return sw.estimate_risk(data, **TIMED | {"features": ["nodes"]}, weights="w")

    first = result(-1)
    assert abs(first.table().estimate[0] - 0.36096177) > 0.003
    for row in range(8):
        moved = (result(row).table().estimate[0] - first.table().estimate[0]) / 1e-5
        assert first.influence()[row] == pytest.approx(moved, abs=4e-5)


@pytest.mark.parametrize("shift", ["covariate", "label"])
def test_censoring_that_follows_the_features_is_undone(shift):
    rng = np.random.default_rng(0)
    x = rng.normal(size=30_000)
    event, leaves = rng.exponential(np.exp(-x) * 5), rng.exponential(np.exp(-0.6 * x) * 6)
    data = pd.DataFrame(
        {"x": x, "p": expit(x), "t": np.minimum(event, leaves), "e": event < leaves}
    )
    data["site"], data["y"] = np.arange(30_000) % 2, event <= 3
    study = {"population": "site", "target": 0, "shift": shift, "features": ["x"], "model": "p"}
    study["loss"] = ["mean", "brier", "auc", "calibration_slope", "net_benefit"]
    seen = sw.estimate_risk(data, outcome="e", time="t", horizon=3, **study).table()
    whole = sw.estimate_risk(data, outcome="y", **study).table()
    assert (abs(seen.estimate - whole.estimate) < 2 * seen.se).all()
    unadjusted = sw.estimate_risk(data, outcome="e", time="t", horizon=3, features=[]).table()
    assert unadjusted.estimate[0] < data.y.mean() - 0.015


def test_a_status_reads_the_same_however_it_is_written():
    expected = figures(sw.estimate_risk(STUDY, **TIMED))
    words = STUDY.code.map({0: "Censored", 1: "relapse", 2: "death"})
    days = pd.to_timedelta(STUDY.years, unit="D")
    for data, more in [
        (STUDY.assign(code=words), {"positive": "relapse"}),
        (STUDY.assign(code=STUDY.code + 1), {"positive": 2, "censored": 1}),
        (STUDY.assign(years=days), {"horizon": pd.Timedelta(days=5)}),
        (STUDY.iloc[::-1], {}),
    ]:
        assert_allclose(figures(sw.estimate_risk(data, **TIMED | more)), expected)


@pytest.mark.parametrize(
    ("change", "more", "message"),
    [
        ({}, {"horizon": None}, "together with horizon"),
        ({}, {"horizon": 1826}, "Follow-up ends before the horizon"),
        ({}, {"horizon": -1}, "above 0"),
        ({}, {"features": ["years"]}, "time column"),
        ({}, {"censored": 7}, "not among"),
        ({"years": STUDY.years - 1}, {}, "negative"),
        ({"years": pd.Timestamp("2020-01-01")}, {}, "holds dates"),
        ({"code": STUDY.code + 1}, {"positive": 2}, "censored="),
    ],
)
def test_an_unclear_follow_up_is_refused(change, more, message):
    with pytest.raises(ValueError, match=message):
        sw.estimate_risk(STUDY.assign(**change), **TIMED | more)


def cohorts(n_target, n_source, seed=0):
    rng = np.random.default_rng(seed)
    data = pd.concat(
        [draw(TARGET, n_target, rng), draw("development", n_source, rng)], ignore_index=True
    )
    study = {
        "population": "cohort",
        "target": TARGET,
        "features": ["age", "size", "nodes", "grade"],
    }
    return data, study | {"shift": "covariate"}


RECURRENCE = {"outcome": "status", "positive": "recurrence", "time": "years", "horizon": 5}


def test_a_target_followed_too_briefly_borrows_its_outcomes():
    data, study = cohorts(500, 4000)
    is_cut = (data.cohort == TARGET) & (data.years > 2)
    data = data.assign(
        status=data.status.mask(is_cut, "censored"), years=data.years.mask(is_cut, 2)
    )
    with pytest.warns(sw.ShiftWarning, match="validation at 2"):
        (row,) = sw.estimate_risk(data, **study, **RECURRENCE).table().itertuples()
    data.loc[data.cohort == TARGET, "by_horizon"] = np.nan
    uncensored = sw.estimate_risk(data, **study, outcome="by_horizon").table()
    assert abs(row.estimate - uncensored.estimate[0]) < row.se


def test_training_a_model_leaves_the_sources_censoring_as_it_was():
    data, study = cohorts(3000, 20_000)
    data.loc[data.cohort == TARGET, "status"] = None
    model = LogisticRegression(max_iter=500)
    row = sw.estimate_risk(data, **study, **RECURRENCE, model=model, loss="mean").table().iloc[0]
    assert row.estimate == pytest.approx(data.by_horizon[:3000].mean(), abs=0.025)


def case_cohort(data, seed=0):
    chance = np.where(data.by_horizon == 1, 1, np.where(data.grade == "high", 0.3, 0.1))
    is_measured = np.random.default_rng(seed).random(len(data)) < chance
    return data.assign(chance=chance), is_measured | (data.cohort != TARGET)


def test_a_case_cohort_sample_gives_the_weighted_mean_and_its_two_phase_variance():
    whole = STUDY.assign(loss=(STUDY.by_horizon - STUDY.risk) ** 2)
    measured = (whole.by_horizon == 1) | (whole.index % 4 == 0)
    data = whole.assign(risk=whole.risk.where(measured))
    table = sw.estimate_risk(
        data, outcome="by_horizon", model="risk", loss=["brier", "mean"], features=[]
    ).table()
    seen, sizes = whole[measured].groupby("by_horizon").loss, whole.groupby("by_horizon").size()
    mean = seen.mean() @ sizes / 400
    first = (seen.var(ddof=0) + (seen.mean() - mean) ** 2) @ sizes
    second = seen.var(ddof=0) @ (sizes * (sizes / seen.size() - 1))
    assert_allclose(table.estimate, [mean, whole.by_horizon.mean()])
    assert table.se[0] == pytest.approx(np.sqrt(first + second) / 400, rel=0.005)


@pytest.mark.parametrize("given", [None, "chance"])
@pytest.mark.parametrize("outcome", [{"outcome": "by_horizon"}, RECURRENCE])
def test_a_two_phase_sample_agrees_with_the_whole_cohort(given, outcome):
    data, study = cohorts(6000, 3000)
    data, measured = case_cohort(data)
    if "time" in outcome:
        data["chance"] = np.where(
            data.status == "recurrence", 1, data.chance.where(data.by_horizon == 0, 0.2)
        )
        measured = (np.random.default_rng(1).random(len(data)) < data.chance) | (
            data.cohort != TARGET
        )
    study |= {"model": "risk", "loss": ["brier", "auc", "calibration_intercept"], **outcome}
    whole = sw.estimate_risk(data, **study).table()
    with pytest.raises(ValueError, match="every row was measured"):
        sw.estimate_risk(data, **study, label_probability="chance")
    part = sw.estimate_risk(
        data.assign(risk=data.risk.where(measured)), **study, label_probability=given
    )
    assert (abs(part.table().estimate - whole.estimate) < 2.5 * part.table().se).all()
    assert (part.table().se < 1.7 * whole.se).all()
    assert not [note for note in part.notes if note.serious]


@pytest.mark.parametrize("keeps_outcomes", [True, False])
def test_a_target_may_have_a_middle_block_on_some_rows_only(keeps_outcomes):
    data, study = cohorts(5000, 5000)
    truth = ((data.by_horizon - data.risk) ** 2)[:5000].mean()
    chance = expit(data["size"] / 8 - 4.5 + 1.5 * keeps_outcomes * data.by_horizon)
    absent = (np.random.default_rng(0).random(10_000) > chance) & (data.cohort == TARGET)
    data.loc[absent, ["nodes", "risk", *["by_horizon"][keeps_outcomes:]]] = np.nan
    blocks = {"clinic": ["age", "size", "grade"], "lab": ["nodes"], "outcome": ["by_horizon"]}
    study["shift"] = sw.Shift(blocks, {"lab": ["development"], "outcome": ["development"]})
    result = sw.estimate_risk(data, **study, outcome="by_horizon", model="risk")
    assert (abs(result.table().estimate - truth) < 2.5 * result.table().se).all()
    assert result.table().gain[1] > 0.3
    assert not [note for note in result.notes if note.serious]


def test_a_regressor_measured_on_a_case_cohort_sample_keeps_its_intercept():
    data, measured = case_cohort(cohorts(8000, 1)[0][:-1])
    study = {
        "outcome": "by_horizon",
        "loss": sw.regression(["nodes", "grade"]),
        "features": ["size", "grade"],
    }
    whole, part = (
        sw.estimate_risk(each, **study).table()
        for each in (data, data.assign(nodes=data.nodes.where(measured)))
    )
    assert (abs(part.estimate - whole.estimate) < 2.5 * part.se).all()
    assert part.se.iloc[-1] < 0.08


def test_a_class_that_was_never_measured_is_named():
    data = STUDY.assign(risk=STUDY.risk.where(STUDY.by_horizon == 1))
    with pytest.warns(sw.ShiftWarning, match="no row with the same outcome"):
        sw.estimate_risk(data, outcome="by_horizon", model="risk", features=["age"])
