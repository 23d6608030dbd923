"""A validation study's estimands, against other programs.

validation_study.csv is simulated. The stored values are from statsmodels 0.15.0 and dcurves 1.1.7.
"""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, logit
from sklearn import metrics
from sklearn.linear_model import LinearRegression, LogisticRegression

import shiftwidgets as sw

from .tables import clinic, figures, fit

STUDY = pd.read_csv(Path(__file__).with_name("validation_study.csv"))


def alone(data=STUDY, **arguments):
    return sw.estimate_risk(data, **{"outcome": "by_horizon", "missing": [], **arguments})


@pytest.mark.parametrize(
    ("outcome", "expected"),
    [
        (
            "by_horizon",
            {
                "age": (0.011804119, 0.0118356),
                "grade=low": (-0.850529188, 0.2168635),
                "intercept": (-0.972196278, 0.729662),
            },
        ),
        (
            "size",
            {
                "age": (-0.054625982, 0.0545594),
                "nodes": (1.382059484, 0.2172932),
                "grade=low": (-1.770939256, 1.0638469),
                "intercept": (26.024534639, 3.4656872),
            },
        ),
    ],
)
def test_coefficients_are_those_of_statsmodels(outcome, expected):
    """The variances are HC0 (logistic) and HC3 (linear), times n / (n - 1)."""
    columns = [term.partition("=")[0] for term in expected][:-1]
    table = alone(outcome=outcome, loss=sw.regression(columns)).table()
    values, errors = np.transpose(list(expected.values()))
    assert table.term.tolist() == list(expected)
    assert set(table.loss) == {"regression"}
    assert_allclose(table.estimate, values, atol=1e-7)
    assert_allclose(table.se, errors * np.sqrt(400 / 399), rtol=1e-4)


def test_calibration_is_that_of_statsmodels():
    losses = ["calibration_slope", "calibration_intercept", "observed_expected"]
    table = alone(model="risk", loss=losses).table()
    ratio = STUDY.by_horizon.sum() / STUDY.risk.sum()
    assert_allclose(table.estimate, [0.683589583, 0.326371081, ratio], atol=1e-7)
    assert_allclose(table.se[:2], [0.1229878, 0.1224725], rtol=2e-3)


def test_net_benefit_is_that_of_dcurves():
    result = alone(model="risk", loss=["net_benefit", "brier"], threshold=[0.1, 0.3, 0.5])
    table, curve = result.table(), result.decision_curve()
    expected = [0.258611111, 0.106428571, 0.0275, 0.266666667, 0.057142857, -0.32, 0, 0, 0]
    assert_allclose(curve.estimate, expected, atol=1e-8)
    assert curve.strategy.unique().tolist() == ["risk", "treat all", "treat none"]
    assert_allclose(table.threshold, [0.1, 0.3, 0.5, np.nan])
    assert_allclose(figures(result)[:3], curve.iloc[:3, 2:])
    assert result.sensitivity(loss="net_benefit at 0.3").estimate[0] == table.estimate[1]


@pytest.mark.parametrize("weighted", [False, True])
def test_metrics_are_those_of_scikit_learn(weighted):
    data = STUDY.assign(w=1 + weighted * STUDY.age % 7, guess=STUDY.nodes + 20.0)
    y, p, called, w = (
        data.by_horizon,
        data.stage_risk,
        data.stage_risk >= 0.3,
        {"sample_weight": data.w},
    )
    expected = {
        "npv": metrics.precision_score(1 - y, ~called, **w),
        "ppv": metrics.precision_score(y, called, **w),
        "sensitivity": metrics.recall_score(y, called, **w),
        "macro_f1": metrics.f1_score(y, called, average="macro", **w),
        "c_statistic": metrics.roc_auc_score(y, p, **w),
        "average_precision": metrics.average_precision_score(y, p, **w),
        "r2": metrics.r2_score(y, p, **w),
    }
    table = alone(data, model="stage_risk", loss=list(expected), threshold=0.3, weights="w").table()
    assert table.set_index("loss").estimate.to_dict() == pytest.approx(expected, abs=1e-9)
    table = alone(data, outcome="size", model="guess", loss=["rmse", "r2"], weights="w").table()
    pair = data["size"], data.guess
    assert_allclose(
        table.estimate, [metrics.root_mean_squared_error(*pair, **w), metrics.r2_score(*pair, **w)]
    )
    data["picked"] = np.minimum(data.nodes, 3)
    found = alone(
        data.assign(code=data.code.map("c{}".format), picked=data.picked.map("c{}".format)),
        outcome="code",
        model="picked",
        loss="macro_f1",
        weights="w",
    )
    assert found.table().estimate[0] == pytest.approx(
        metrics.f1_score(data.code, data.picked, average="macro", **w)
    )


@pytest.mark.parametrize(
    "loss", ["average_precision", "macro_f1", "r2", "calibration_slope", "observed_expected", "npv"]
)
def test_influence_is_the_derivative_in_a_rows_weight(loss):
    def result(row):
        data = STUDY.assign(w=1 + 1e-5 * (STUDY.index == row))
        return alone(data, model="risk", loss=loss, weights="w")

    first = result(-1)
    for row in (0, 7, 123):
        moved = (result(row).table().estimate[0] - first.table().estimate[0]) / 1e-5
        assert first.influence()[row] == pytest.approx(moved, abs=1e-6)


@pytest.mark.parametrize("outcome", ["sick", "cost"])
@pytest.mark.parametrize("labels", [0, 300])
def test_coefficients_under_shift_are_the_targets_and_not_the_sources(outcome, labels):
    """The line is wrong, so its slope depends on the population."""
    rng = np.random.default_rng(0)
    x = np.append(rng.normal(0.8, 0.6, 20_000), rng.normal(0, 1.2, 20_000))
    data = pd.DataFrame({"x": x, "site": np.repeat(["t", "s"], 20_000)})
    data["sick"], data["cost"] = (
        1.0 * (rng.random(40_000) < expit(x**2 - 1)),
        x**2 + rng.normal(size=40_000),
    )
    line = LogisticRegression(alpha=0) if outcome == "sick" else LinearRegression()
    truth = line.fit(data[["x"]][:20_000], data[outcome][:20_000]).coef_.item()
    data.loc[labels:19_999, outcome] = np.nan
    arguments = {"population": "site", "target": "t", "shift": "covariate", "features": ["x"]}
    table = sw.estimate_risk(data, outcome=outcome, loss=sw.regression("x"), **arguments).table()
    assert table.estimate.iloc[-2] == pytest.approx(truth, abs=0.1)
    assert truth > 1.2
    assert table.se.iloc[-2] < 0.05


@pytest.mark.parametrize("shift", ["covariate", "label", "feature_concept", "label_concept"])
def test_every_estimand_has_every_grid_group_and_test(shift):
    losses = [
        "calibration_slope",
        "calibration_intercept",
        "observed_expected",
        "net_benefit",
        "npv",
    ]
    losses += ["average_precision", "rmse", "r2", "macro_f1", sw.regression(["age", "area"])]
    result = fit(clinic(400, drift=0), loss=losses, shift=shift, by="smoker")
    table = result.table()
    own, shared = (part.reset_index() for _, part in table.groupby("shift", sort=False))
    assert (abs(shared.estimate - own.estimate) < 3 * own.se).all()
    assert ((table.ci_low < table.estimate) & (table.estimate < table.ci_high)).all()
    assert shared[["p_value", "spread"]].notna().all(axis=None)
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(result)).table(), table)


def test_a_coefficient_with_no_finite_value_is_empty_and_the_others_stand():
    data = STUDY.assign(rare=(STUDY.index < 40) & (STUDY.by_horizon == 0), twice=2 * STUDY.age)
    result = alone(data, loss=sw.regression(["age", "rare", "twice"]))
    rest = LogisticRegression(alpha=0, tol=1e-10).fit(
        data[~data.rare][["age"]], data[~data.rare].by_horizon
    )
    assert_allclose(result.table().estimate[:3], [rest.coef_.item(), np.nan, np.nan], atol=1e-5)
    assert any(note.serious and "rare" in note.text for note in result.notes)


def test_with_no_events_no_coefficient_has_a_value():
    losses = ["calibration_slope", sw.regression(["age"])]
    assert (
        alone(STUDY.assign(by_horizon=0), model="risk", loss=losses).table().estimate.isna().all()
    )


def test_unlabelled_rows_and_a_proxy_narrow_a_coefficient():
    rng = np.random.default_rng(0)
    x, hidden = rng.normal(size=(2, 4000))
    y = 1.0 * (rng.random(4000) < expit(x + 4 * hidden))
    data = pd.DataFrame({"x": x, "proxy": expit(x + 4 * hidden + 6), "y": y})
    few = data.assign(y=data.y.where(data.index < 200))
    tables = [
        alone(each, outcome="y", loss=sw.regression("x")).table()
        for each in (few, few.dropna(), data)
    ]
    helped, plain, whole = (table.iloc[0] for table in tables)
    assert helped.se < 0.72 * plain.se
    assert helped.ci_low < whole.estimate < helped.ci_high


def test_a_named_metric_ranks_in_its_direction():
    def profit(y, p):
        return (p >= 0.3) * (y - (1 - y) * 3 / 7)

    named = sw.metric(profit, name="gain", larger_is_better=True)
    models = {"good": "risk", "bad": "worse"}
    result = alone(
        STUDY.assign(worse=1 - STUDY.risk),
        model=models,
        loss=[named, "net_benefit", "calibration_slope"],
        threshold=0.3,
    )
    for loss in ("gain", "net_benefit"):
        board = result.leaderboard(loss=loss)
        assert board.model.tolist() == ["good", "bad"]
        assert board.estimate[0] == pytest.approx(0.106428571)
    with pytest.raises(ValueError, match="Neither end"):
        result.leaderboard(loss="calibration_slope")


def miscalibrated(n_target, n_source, seed=0):
    rng = np.random.default_rng(seed)
    site = np.repeat(["t", "s"], [n_target, n_source])
    x = rng.normal(0.5 * (site == "t"))
    y = 1 * (rng.random(len(x)) < expit(0.6 * x - 0.5))
    return pd.DataFrame({"site": site, "x": x, "score": expit(x), "y": y})


def test_the_smooth_curve_finds_a_bend_that_a_slope_cannot():
    data = miscalibrated(20_000, 0)
    data["y"] = 1 * (np.random.default_rng(1).random(20_000) < expit(np.abs(data.x) - 1))
    curve = alone(data, outcome="y", model="score").calibration_curve()
    assert_allclose(curve.observed, expit(np.abs(logit(curve.predicted)) - 1), atol=0.045)
    assert ((curve.ci_low < curve.observed) & (curve.observed < curve.ci_high)).all()


def test_recalibration_under_a_grid_needs_no_target_labels():
    data = miscalibrated(3000, 8000)
    hidden = data.assign(y=data.y.where(data.site == "s"))
    arguments = {"population": "site", "target": "t", "outcome": "y", "shift": "covariate"}
    losses = ["brier", "calibration_slope", "calibration_intercept"]
    result = sw.estimate_risk(hidden, model="score", loss=losses, **arguments)
    new, level = result.recalibrate("score"), result.recalibrate(slope=False)
    assert_allclose([new.intercept_, new.slope_], [-0.5, 0.6], atol=0.07)
    assert_allclose([new.slope_, level.intercept_, level.slope_], [*result.table().estimate[1:], 1])
    fresh = miscalibrated(100_000, 0, seed=1)
    predicted = new.predict_proba(fresh)
    assert_allclose(predicted, new.predict_proba(fresh.score))
    assert_allclose(predicted.sum(axis=1), 1)
    row = new.table().query("loss == 'brier'").iloc[-1]
    assert abs(row.estimate - np.mean((fresh.y - predicted[:, 1]) ** 2)) < 3 * row.se
    assert new.comparison.ci_high[0] < 0
    again = sw.estimate_risk(fresh, outcome="y", model=pickle.loads(pickle.dumps(new)))
    assert again.table().estimate[0] == pytest.approx(np.mean((fresh.y - predicted[:, 1]) ** 2))


def test_a_recalibrated_models_risk_is_not_flattered_by_its_own_rows():
    """A perfect model can only get worse, although on its own rows a refit always looks better."""
    changes = []
    for seed in range(40):
        data = miscalibrated(60, 0, seed)
        data["score"] = expit(0.6 * data.x - 0.5)
        changes.append(alone(data, outcome="y", model="score").recalibrate().comparison.estimate[0])
    assert np.mean(changes) > 0


@pytest.mark.parametrize("fitted", [True, False])
def test_an_estimator_and_a_measurement_are_recalibrated(fitted):
    data = clinic()
    line = LinearRegression().fit(data[["age"]], 2 * data.cost) if fitted else LinearRegression()
    new = fit(data, outcome="cost", model=line, features=["age"]).recalibrate()
    assert new.slope_ == pytest.approx(0.5 if fitted else 1, rel=0.2)
    assert new.predict(data[:120]).mean() == pytest.approx(data.cost[:120].mean(), abs=0.2)
    assert not hasattr(new, "predict_proba")


def test_one_population_needs_no_names_and_half_of_them_are_refused():
    named = alone(STUDY.assign(site="a"), model="risk", population="site", target="a", shift="none")
    assert_allclose(figures(alone(model="risk")), figures(named))
    for half in ({"population": "grade"}, {"target": "low"}):
        with pytest.raises(ValueError, match="pass neither"):
            alone(model="risk", **half)
    with pytest.raises(ValueError, match="no default"):
        alone(model="risk", population="grade", target="low")
