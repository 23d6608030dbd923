"""The questions that follow an estimate."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

import shiftwidgets as sw

from .tables import clinic, fit, town


def test_compare_is_the_paired_difference_and_ratio():
    data = clinic()
    result = fit(data, model={"new": "score", "old": "old"})
    new, old = ((town(data)["sick"] - town(data)[name]) ** 2 for name in ("score", "old"))
    difference, ratio = result.compare("new", "old"), result.compare("new", "old", ratio=True)
    assert list(difference) == ["shift", "loss", "estimate", "se", "ci_low", "ci_high", "p_value"]
    assert difference["se"][0] == pytest.approx(stats.sem(new - old))
    estimates = result.table().set_index("model")["estimate"]
    np.testing.assert_allclose(
        difference["estimate"], estimates["new"].to_numpy() - estimates["old"]
    )
    assert ratio["estimate"][0] == pytest.approx(new.mean() / old.mean())
    linearised = (new - new.mean() / old.mean() * old) / old.mean()
    assert ratio["se"][0] == pytest.approx(stats.sem(linearised))
    assert ((difference["ci_high"] < 0) == (difference["p_value"] < 0.05)).all()


def test_a_model_does_not_differ_from_its_copy():
    result = fit(clinic().eval("twin = score"), model=["score", "twin"], loss=["brier", "f1"])
    for ratio, value in ((False, 0), (True, 1)):
        table = result.compare("score", "twin", ratio=ratio)
        np.testing.assert_allclose(table[["estimate", "ci_low", "ci_high"]], value, atol=1e-9)
        assert (table["p_value"] > 0.99).all()


def test_the_leaderboard_ranks_and_widens_no_further_than_bonferroni():
    data = clinic(400).assign(twin=lambda table: table["score"], flat=0.9)
    result = fit(data, model=["old", "flat", "score", "twin"], loss=["brier", "auc"])
    board = result.leaderboard()
    assert board["model"].tolist() == ["score", "twin", "old", "flat"]
    assert board["could_be_best"].tolist() == [True, True, False, False]
    factor = (board["ci_high"] - board["ci_low"]) / 2 / board["se"]
    assert factor.between(2.05, stats.t.isf(0.025 / 4, 399) + 0.05).all()
    assert result.leaderboard(loss="auc")["estimate"].is_monotonic_decreasing


def test_the_calibration_curve_finds_the_true_risk():
    data = clinic(3000, 6000)
    chance = expit(data["age"] - 0.5)
    data["sick"] = np.random.default_rng(1).random(len(data)) < chance
    curve = fit(data.assign(score=chance / 2)).calibration(bins=4)
    np.testing.assert_allclose(curve["observed"], 2 * curve["predicted"], atol=0.025)
    np.testing.assert_allclose(curve["share"], 0.25, atol=0.01)


def test_only_the_false_cell_is_flagged():
    data = clinic(150, drift=0)
    data["cost"] += 0.7 * (data["site"] == "farm")
    cells = fit(data, outcome="cost", model=None).cell_tests().set_index(["population", "block"])
    assert cells.index[cells["flagged"]].tolist() == [("farm", "outcome")]
    assert cells["p_adjusted"].min() == pytest.approx(4 * cells["p_value"].min())
    assert cells["gain"].between(0.1, 0.6).all()


def test_sensitivity_widens_until_the_conclusion_tips():
    result = fit(clinic())
    table = result.table(exact=True)
    first = result.sensitivity(0, reference=0.3).iloc[0]
    assert first["bias"] == pytest.approx(table["estimate"][1] - table["estimate"][0])
    assert first["detectable"] == pytest.approx(2.8 * abs(first["bias"] / table["z"][1]), rel=0.02)
    assert result.sensitivity(first["tipping_point"])["ci_high"].item() == pytest.approx(0.3)


def test_the_variance_split_matches_the_generating_process():
    data = clinic(3000, 6000, drift=0)
    data["cost"] = 2 * data["age"] + np.random.default_rng(1).normal(size=len(data))
    result = fit(data, outcome="cost", model=None, spread=0)
    np.testing.assert_allclose(result.gain_split()["variance"], [4, 1], rtol=0.07)
    assert result.equivalent_rows() == pytest.approx(3000 * 5 / (4 + 1 / 5), rel=0.04)


@pytest.mark.parametrize("shift", ["covariate", "label", "feature_concept"])
def test_planned_widths_are_those_obtained(shift):
    def width(table):
        row = fit(table, shift=shift, outcome="cost", model="age").table().iloc[1]
        return row["ci_high"] - row["ci_low"]

    small = fit(clinic(1000, 500, drift=0), shift=shift, outcome="cost", model="age")
    plan = small.plan({"target labels": [3000], "source rows": [9000]})["width"]
    obtained = [width(clinic(4000, 500, 1, drift=0)), width(clinic(1000, 5000, 2, drift=0))]
    np.testing.assert_allclose(plan, obtained, rtol=0.15)


def test_influence_values_give_the_standard_error_by_position():
    result = fit(clinic(), outcome="cost", model=None, spread=0)
    influence = result.influence()
    assert np.sqrt(influence @ influence) == pytest.approx(result.table()["se"][1], rel=0.01)
    with pytest.raises(sw.InputError, match='"none", "covariate"'):
        result.influence("label")
