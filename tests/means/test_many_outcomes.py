"""Several questions, classes and statistics in one call agree with one call for each."""

import json
import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import shiftwidgets as sw

from .surveys import REPLICATES, survey
from .tables import figures

PEOPLE = sw.datasets.electorate()
FEATURES = ["age", "sex", "education"]
CENSUS = sw.Counts(PEOPLE[FEATURES].value_counts())
AGREE = ["agree", "strongly agree"]
QUESTIONS = ["vote", "more_transit", "income", "volunteers"]


@pytest.fixture(scope="module")
def poll():
    """The young often skip the question on income."""
    table = sw.datasets.poll(1500)
    skips = np.random.default_rng(0).random(len(table)) < np.where(table.age == "18-29", 0.7, 0.05)
    return table.assign(income=table.income.mask(skips))


@pytest.mark.parametrize("method", ["raking", "ipsw", "doubly_robust", "mcboost"])
def test_each_outcome_is_as_it_is_alone(poll, method):
    options = {"method": method, "by": "sex"}
    together = sw.estimate_mean(poll, CENSUS, outcome=QUESTIONS, positive=AGREE, **options)
    assert list(together.table())[:5] == ["target", "outcome", "level", "group", "method"]
    for name in QUESTIONS:
        positive = AGREE if name == "more_transit" else None
        alone = sw.estimate_mean(poll, CENSUS, outcome=name, positive=positive, **options)
        assert_allclose(figures(together.of(name)), figures(alone), rtol=1e-7)
        pair = {"group": ("sex=male", "sex=female")}
        found = together.contrast(**pair).query("outcome == @name")
        assert_allclose(found.se, alone.contrast(**pair).se, rtol=1e-7)
    table = together.table().query("group == 'all'").set_index("outcome")
    for name, truth in (
        ("income", PEOPLE.income),
        ("more_transit", PEOPLE.more_transit.isin(AGREE)),
    ):
        assert abs(table.estimate[name] - truth.mean()) < 3 * table.se[name]


def test_the_shares_of_classes_add_to_one_by_every_method(poll):
    options = {"method": "all", "by": "sex", "statistic": ["mean", "total"]}
    table = sw.estimate_mean(poll, CENSUS, outcome="vote", **options).table()
    sums = table.groupby(["statistic", "group", "method"]).estimate.sum()
    assert_allclose(sums["mean"], 1)
    assert_allclose(sums["total"]["all"], len(PEOPLE))
    assert_allclose(sums["total"]["sex=male"], (PEOPLE.sex == "male").sum())


def test_the_weights_reproduce_the_estimates(poll):
    result = sw.estimate_mean(poll, CENSUS.margins(), outcome=QUESTIONS)
    alone = sw.estimate_mean(poll, CENSUS.margins())
    assert_allclose(result.weights(), alone.weights())
    assert result.of("vote", "Meadow").table().estimate[0] == pytest.approx(
        np.average(poll.vote == "Meadow", weights=alone.weights())
    )
    assert result.of("income").table().estimate[0] == pytest.approx(
        np.average(poll.income.fillna(0), weights=result.weights(outcome="income"))
    )
    assert repr(pickle.loads(pickle.dumps(result))) == repr(result)


def test_a_question_put_to_some_costs_the_others_nothing(poll):
    table = poll.assign(income=poll.income.where(poll.sex == "female"))
    with pytest.warns(sw.ShiftWarning, match='raking of income.*"sex" is "male"'):
        found = sw.estimate_mean(table, CENSUS.margins(), outcome=["volunteers", "income"]).table()
    assert found.estimate.isna().tolist() == [False, True]


def test_numbers_as_classes_and_several_event_labels(poll):
    coded = poll.assign(score=poll.more_transit.cat.codes + 1)
    run = lambda **options: sw.estimate_mean(coded, CENSUS.margins(), **options).table()  # noqa: E731
    table = run(outcome="score", statistic=["mean", "share"])
    assert table.estimate[0] == pytest.approx(table.estimate[1:] @ table.level[1:].astype(float))
    for found in (
        run(outcome="score", positive=[4, 5]),
        run(outcome="more_transit", positive=AGREE),
    ):
        assert found.estimate[0] == pytest.approx(table.estimate[4:].sum())
    risk = sw.estimate_risk(coded, outcome="more_transit", positive=AGREE, loss="mean").table()
    assert risk.estimate[0] == pytest.approx(poll.more_transit.isin(AGREE).mean())
    for outcome in ("more_transit", QUESTIONS):
        with pytest.raises(sw.InputError, match="strongly agre"):
            run(outcome=outcome, positive=["agree", "strongly agre"])


@pytest.mark.parametrize("method", [None, "raking", "ipsw"])
def test_quantiles_find_the_populations(poll, method):
    options = {"statistic": ["median", sw.quantile(0.9)], "method": method, "by": "sex"}
    result = sw.estimate_mean(poll, CENSUS, outcome="income", **options)
    groups = PEOPLE.income, *(rows for _, rows in PEOPLE.groupby("sex").income)
    truth = [rows.quantile(q) for q in (0.5, 0.9) for rows in groups]
    table = result.table()
    assert (abs(table.estimate - truth) < 3 * table.se).all()
    assert (table.se < 0.1 * table.estimate).all()
    found = result.contrast(group=("sex=male", "sex=female"))
    assert_allclose(found.se, np.hypot(table.se[1::3].values, table.se[2::3].values), rtol=0.15)
    with pytest.raises(sw.InputError, match="no quantile"):
        sw.estimate_mean(poll, CENSUS, outcome="income", statistic="median", method="mcboost")


def test_one_adapter_file_holds_every_outcome(poll, tmp_path):
    options = {"outcome": QUESTIONS, "features": FEATURES, "positive": {"more_transit": AGREE}}
    loaded = sw.Adapter.load(sw.Adapter().fit(poll, **options).save(tmp_path / "poll.shift"))
    target = PEOPLE[:3000]
    found = loaded.estimate(target).table()
    pd.testing.assert_frame_equal(found, sw.estimate_mean(poll, target, **options).table())
    pd.testing.assert_frame_equal(found, loaded.estimate(dd.from_pandas(target, 3)).table())
    predicted = loaded.predict(target)
    assert_allclose(predicted["vote"].sum(axis=1), 1)
    assert_allclose(predicted.mean(), found.estimate, rtol=0.005)


def test_two_outcomes_do_not_give_away_the_one_who_skipped_a_question(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(500, 3)), columns=["x", "a", "b"])
    table.loc[7, "b"] = np.nan
    path = sw.Adapter().fit(table, outcome=["a", "b"]).save(tmp_path / "a.shift")
    first, second = json.loads(path.read_text())["adapter"]["outcomes"]
    assert first["source"]["rows"] == second["source"]["rows"] == 499
    assert_allclose(first["start"]["basis"]["centre"], second["start"]["basis"]["centre"])
    rare = table.assign(a=np.where(table.index < 2, "rare", np.where(table.a > 0, "up", "down")))
    with pytest.raises(sw.InputError, match='class "rare"'):
        sw.Adapter().fit(rare, outcome="a", features="x").save(path)


@pytest.mark.parametrize(
    "design",
    [{"replicates": REPLICATES["brr"]}, {"cluster": "psu", "strata": "stratum", "fpc": "psus"}],
)
def test_a_design_adds_up_over_partitions(design):
    table = survey()
    adapter = sw.Adapter().fit(
        table, outcome="y", features=["age", "gender"], weights="w", **design
    )
    options = {"weights": "w", "by": "gender", "statistic": ["mean", "total"], **design}
    whole, parts = (adapter.estimate(x, **options) for x in (table, dd.from_pandas(table, 3)))
    assert_allclose(figures(parts), figures(whole), rtol=1e-6)


def test_replicates_of_the_source_agree_with_its_clusters():
    table = survey()
    options = {"outcome": "y", "features": ["age", "gender"], "source_weights": "w"}
    options |= {"method": ["ipsw", "mcboost"]}
    target = table[["age", "gender"]].query("age < 45")
    clustered = sw.estimate_mean(table, target, **options, cluster="psu", strata="stratum")
    names = REPLICATES["brr"].names(table)
    factors = table.assign(**table[names].div(table.w, axis=0))
    for rows in (table, factors):
        found = sw.estimate_mean(rows, target, **options, replicates=REPLICATES["brr"])
        assert_allclose(found.table().se, clustered.table().se, rtol=0.06)
    with pytest.raises(sw.InputError, match="full sample's weights"):
        sw.estimate_mean(table, target, outcome="y", features="age", replicates=REPLICATES["brr"])


def test_a_census_of_the_target_leaves_the_noise_of_borrowing():
    """The target's own mean is known exactly, and an estimate that leans on a source is not it."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=4400), "site": ["t"] * 400 + ["s"] * 4000})
    table["y"] = table.x + rng.normal(size=4400)
    options = {"population": "site", "target": "t", "outcome": "y", "shift": "covariate"}
    alone, shared = sw.estimate_risk(table, **options, fpc=400).table().se
    assert alone < 1e-9
    assert shared == pytest.approx(np.sqrt(1 / 400 - 1 / 4400), rel=0.08)
