"""Grids and designs that would give a wrong number in silence if they were not handled."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

import shiftwidgets as sw

from .tables import assert_same, clinic, figures, fit, town

PRESETS = ["covariate", "label", "feature_concept", "label_concept"]


def test_a_shift_is_a_value():
    shift = sw.Shift({"x": ["a", 1], "y": "b"}, {"y": ["it's", "z"]})
    assert eval(repr(shift), {"Shift": sw.Shift}) == shift == pickle.loads(pickle.dumps(shift))
    assert {shift} == {sw.Shift({"x": [1, "a"], "y": ["b"]}, {"x": [], "y": ["z", "it's"]})}
    assert shift.toggle("z", "y").shared["y"] == ("it's",)
    with pytest.raises(AttributeError):
        shift.name = "other"
    with pytest.raises(sw.ShiftError, match='both "x" and "y"'):
        sw.Shift({"x": ["a"], "y": ["a"]})


def test_the_true_three_block_grid_covers_the_truth_and_gains():
    arguments = {"population": "site", "target": "peri-urban", "outcome": "hiv", "model": "score"}
    result = sw.estimate_risk(sw.datasets.cohort(), shift=sw.datasets.cohort_shift(), **arguments)
    row = result.table().iloc[1]
    assert row["ci_low"] < sw.datasets.cohort_truth()["brier"] < row["ci_high"]
    assert result.table(exact=True)["gain"][1] > 0.9 > row["gain"] > 0.8


def test_sharing_an_unobserved_block_names_population_and_column():
    data = clinic()
    data.loc[data["site"] == "farm", "dose"] = np.nan
    grid = sw.Shift({"a": ["age"], "b": ["dose"], "y": ["sick"]}, {"y": ["farm"]})
    with pytest.raises(sw.ShiftError, match=r'"farm" cannot share block "y": column "dose".*"a"'):
        fit(data, shift=grid)
    preset = fit(data)
    assert preset.shifts["covariate"].shared["outcome"] == ("city",)
    assert 'Unable to share: "farm" (column "dose"' in preset.notes[-1].text


def test_the_target_must_observe_every_block_but_the_last():
    data = clinic()
    with pytest.raises(sw.ShiftError, match=r'must observe every block.*"dose"'):
        fit(data.assign(dose=data["dose"].mask(data["site"] == "town")))
    unlabelled = data.assign(sick=data["sick"].mask(data["site"] == "town"))
    with pytest.raises(sw.ShiftError, match="outcome last"):
        fit(unlabelled, shift="label_concept")
    with pytest.raises(sw.ShiftError, match="No row can estimate"):
        fit(unlabelled, shift="feature_concept")
    assert "no labels" in str(fit(unlabelled).notes[-1])


def test_target_only_adjusts_for_missing_outcomes():
    data = clinic(6000, 3000)
    truth = town(data)["cost"].mean()
    missing = np.random.default_rng(0).random(len(data)) < expit(1.5 * data["age"])
    data["cost"] = data["cost"].mask(missing)
    table = fit(data, outcome="cost", model=None).table()
    assert town(data)["cost"].mean() < truth - 0.4
    assert table["estimate"].tolist() == pytest.approx([truth, truth], abs=0.07)
    assert table["p_value"][1] > 0.01
    with pytest.raises(sw.ShiftError, match="Cut it into classes"):
        fit(data, outcome="cost", model=None, shift="label")


def test_rows_without_a_prediction_have_no_loss():
    data = clinic(3000, 1500)
    full = fit(data).table()["estimate"]
    gaps = np.random.default_rng(0).random(len(data)) < 0.3
    result = fit(data.assign(score=data["score"].mask(gaps)))
    assert result.table()["estimate"].tolist() == pytest.approx(full.tolist(), abs=0.008)
    assert result.labelled_sizes["town"] == (~gaps[:3000]).sum()


def test_sharing_nothing_or_everything():
    data = clinic()
    nothing = fit(data, shift=sw.Shift({"x": ["age"], "y": ["sick"]}))
    np.testing.assert_allclose(*figures(nothing)[:, :2])
    assert nothing.table()["p_value"].isna().all()
    pooled = fit(
        data, shift=sw.Shift({"all": ["age", "sick"]}, {"all": ["city", "farm"]}), spread=0
    )
    assert figures(pooled)[1, 0] == pytest.approx(((data["sick"] - data["score"]) ** 2).mean())


def test_a_grid_gives_the_same_alone_as_among_others():
    data = clinic()
    together = figures(fit(data, shift=PRESETS))
    for at, name in enumerate(PRESETS):
        np.testing.assert_array_equal(figures(fit(data, shift=name))[1], together[at + 1])


def test_a_false_grid_is_rejected_and_training_is_named_as_a_cause():
    data = clinic(300)
    sources = data[data["site"] != "town"]
    forest = RandomForestClassifier(30, random_state=0).fit(
        sources[["age", "dose"]], sources["sick"]
    )
    with pytest.warns(sw.ShiftWarning, match="rejects.*trained on these source rows"):
        result = fit(data, model=forest)
    assert "not trained on any row" in repr(result)


def test_an_unfitted_model_is_never_judged_on_its_training_rows():
    data = clinic(600, 1500)
    model = DecisionTreeClassifier()
    result = fit(data, model=model, loss="error")
    assert not hasattr(model, "tree_")
    assert sum(result.left_out.values()) == 1500
    assert result.table()["estimate"][1] > 0.25
    assert result.table()["p_value"][1] > 0.01


@pytest.mark.parametrize("seed", range(3))
def test_training_does_not_take_away_a_sparse_column(seed):
    data = clinic()
    data["dose"] = data["dose"].mask((data["site"] == "farm") & (data.index != data.index[-1]))
    result = fit(data, model=DecisionTreeClassifier(max_depth=2), random_state=seed)
    assert result.shifts["covariate"].shared["outcome"] == ("city", "farm")


def test_repeating_rows_within_their_cluster_changes_little():
    data = clinic(150).assign(person=lambda table: np.arange(len(table)))
    once = figures(fit(data))
    thrice = figures(fit(data.loc[data.index.repeat(3)], cluster="person"))
    np.testing.assert_allclose(thrice[0], once[0], rtol=0.01)
    np.testing.assert_allclose(thrice[1, 3] - thrice[1, 2], once[1, 3] - once[1, 2], rtol=0.1)


def test_stratified_clusters_give_the_survey_variance_and_degrees_of_freedom():
    data = clinic(120)
    rows = np.arange(len(data))
    data = data.assign(stratum=rows // 30, psu=rows // 10 % 3)
    row = fit(data, outcome="cost", model=None, cluster="psu", strata="stratum").table().iloc[0]
    own = town(data)
    totals = ((own["cost"] - own["cost"].mean()) / 120).groupby([own["stratum"], own["psu"]]).sum()
    assert row["se"] == pytest.approx(np.sqrt((3 * totals.groupby("stratum").var()).sum()))
    # Twelve clusters in four strata leave eight degrees of freedom.
    assert (row["ci_high"] - row["ci_low"]) / 2 / row["se"] > 2.3


def test_clusters_stay_whole_and_too_few_are_refused():
    data = clinic().assign(ward=lambda table: np.arange(len(table)) // 20)
    folds = fit(data, cluster="ward").analyses["covariate"].fit.repeats[0].folds
    assert (pd.Series(folds).groupby(data["ward"]).nunique() == 1).all()
    with pytest.raises(sw.InputError, match="too few clusters: 1"):
        fit(data, cluster="site")


@pytest.mark.parametrize("shift", ["covariate", "label"])
def test_groups_differ_even_when_not_among_the_features(shift):
    data = clinic(1500, 4000, drift=0)
    table = fit(data, features=["age"], model=None, by="smoker", shift=shift).table()
    expected = data.groupby("smoker")["sick"].mean().tolist()
    assert table["estimate"][-2:].tolist() == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize("loss", ["mean", "brier", "error"])
@pytest.mark.parametrize("n_events", [0, 1])
def test_no_events_never_give_an_interval_of_no_width(loss, n_events):
    data = clinic(50).assign(sick=0, score=lambda table: table["score"] / 50)
    data.loc[len(data) - n_events :, "sick"] = 1
    table = fit(data, loss=loss, shift=PRESETS).table()
    assert (table["ci_low"] >= 0).all()
    assert (table["se"] > 0).all()
    assert (table["ci_high"] > table["estimate"] + 0.001).all()
    assert table["ci_high"][0] > 1 - 0.05 ** (1 / 50)
    assert table["p_value"][1:].between(0.05, 1).all()


def test_tiny_targets_get_fewer_folds_or_a_message():
    result = fit(clinic(3), shift=PRESETS)
    assert result.n_folds == 3
    assert np.isfinite(figures(result)).all()
    with pytest.raises(sw.InputError, match="at least 3"):
        fit(clinic(2))


@pytest.mark.parametrize("learner", [None, DecisionTreeClassifier()])
@pytest.mark.parametrize("distance", [3, 12])
def test_poor_overlap_widens_the_interval_and_warns(learner, distance):
    rng = np.random.default_rng(0)
    site = np.repeat(["town", "city"], [500, 1000])
    x = rng.normal(size=1500) + distance * (site == "town")
    y = np.sin(x) + rng.normal(size=1500) / 2
    data = pd.DataFrame({"site": site, "x": x, "sick": np.where(site == "town", np.nan, y)})
    with pytest.warns(sw.ShiftWarning, match="overlap") as caught:
        result = fit(data, features=["x"], model=None, propensity_learner=learner)
    assert any("effective sample size" in str(warning.message) for warning in caught)
    row = result.table().iloc[0]
    assert row["ci_low"] < y[:500].mean() < row["ci_high"]


def test_a_level_that_only_the_target_has_is_named_with_its_share():
    data = clinic(100)
    data.loc[:19, "area"] = "island"
    with pytest.warns(sw.ShiftWarning, match='"island".*20.0% of the target'):
        assert np.isfinite(figures(fit(data))).all()


def test_a_result_with_a_lambda_pickles_and_still_answers():
    result = fit(clinic(), model=["score", "old"], loss=lambda y, p: np.abs(y - p), by="area")
    restored = pickle.loads(pickle.dumps(result))
    assert_same(restored, result)
    pd.testing.assert_frame_equal(restored.compare("score", "old"), result.compare("score", "old"))
