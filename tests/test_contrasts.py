"""Contrasts between groups and between targets, and crossed groups."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import shiftwidgets as sw

from .risk.tables import clinic, fit, town

PAIR = "smoker=1", "smoker=0"


def test_two_groups_alone_differ_as_two_samples_do():
    data = clinic(2000)
    result = fit(data, outcome="cost", model=None, by="smoker")
    found, groups = result.contrast(group=PAIR), town(data).groupby("smoker").cost
    assert list(found) == [
        "shift",
        "model",
        "loss",
        "estimate",
        "se",
        "ci_low",
        "ci_high",
        "p_value",
    ]
    assert found.estimate[0] == pytest.approx(groups.mean().diff()[1])
    assert found.se[0] == pytest.approx(np.sqrt(groups.sem() @ groups.sem()), rel=0.005)
    shared = result.table().query("shift == 'covariate'").set_index("group").estimate
    assert found.estimate[1] == pytest.approx(shared[PAIR[0]] - shared[PAIR[1]])


def test_a_ratio_of_risks_has_the_textbook_interval():
    data = clinic(4000)
    found = fit(data, model=None, by="smoker").contrast(group=PAIR, ratio=True).iloc[0]
    groups = town(data).groupby("smoker").sick
    reach = 1.96 * np.sqrt((1 / groups.sum() - 1 / groups.size()).sum())
    expected = groups.mean()[1] / groups.mean()[0] * np.exp([0, -reach, reach])
    assert_allclose(found[["estimate", "ci_low", "ci_high"]].astype(float), expected, rtol=0.005)


def test_a_cluster_that_holds_both_groups_counts_once():
    rng = np.random.default_rng(0)
    pairs = rng.normal(size=(300, 1)) * 5 + rng.normal(size=(300, 2))
    data = pd.DataFrame(
        {"y": pairs.ravel(), "arm": np.tile(["a", "b"], 300), "pair": np.arange(600) // 2}
    )
    found = sw.estimate_risk(data, outcome="y", by="arm", cluster="pair").contrast(
        group=("arm=a", "arm=b")
    )
    assert found.se[0] == pytest.approx(np.diff(pairs).std(ddof=1) / np.sqrt(300))


def test_two_groups_with_no_misses_still_get_an_interval():
    result = fit(clinic(), loss="recall", threshold=0.001, by="smoker")
    found = result.contrast(group=PAIR).iloc[0]
    assert found.ci_low < -0.03 < found.estimate < 0.03 < found.ci_high


def places(seed, n_source=800, n_target=3000):
    rng = np.random.default_rng(seed)
    site = np.repeat(["study", "north", "south"], [n_source, n_target, n_target])
    x = rng.normal(0.5 * (site == "north") + 0.3 * (site == "south"))
    sex = rng.choice(["f", "m"], len(x))
    y = np.where(site == "study", rng.random(len(x)) < expit(x + (sex == "m") / 2), np.nan)
    return pd.DataFrame({"site": site, "x": x, "sex": sex, "y": y})


def means(data, **options):
    tables = {name: part.drop(columns="site") for name, part in data.groupby("site")}
    source = tables.pop("study")
    return sw.estimate_mean(
        source, {k: t.drop(columns="y") for k, t in tables.items()}, outcome="y", **options
    )


def test_standard_errors_match_the_spread_over_draws():
    """The two targets' own standard errors would give about five times the spread."""
    methods, found = ["mcboost", "ipsw", "doubly_robust"], []
    for seed in range(60):
        data = places(seed)
        result = means(data, method=methods, by="sex")
        risks = sw.estimate_risk(
            data, population="site", target=["north", "south"], outcome="y", shift="covariate"
        )
        tables = {
            "targets": result.contrast(target=("north", "south")).query("group == 'all'"),
            "groups": result.contrast(group=("sex=m", "sex=f")).query("target == 'north'"),
            "part": result.contrast(group=("sex=m", "all")).query("target == 'north'"),
            "risks": risks.contrast(target=("north", "south")).assign(method="risk"),
        }
        found.append(pd.concat(tables, names=["kind"]))
    by_kind = pd.concat(found).groupby(["kind", "method"])
    assert_allclose(by_kind.se.mean(), by_kind.estimate.std(), rtol=0.25)
    assert by_kind.se.mean()["targets"].max() < 0.4 * np.hypot(*result.table().se[[0, 9]])


def test_an_adapter_contrasts_and_crosses_as_estimate_mean_does():
    data = places(0).assign(old=lambda table: table.x > 0)
    result = means(data, by=[("sex", "old")])
    adapter = sw.Adapter().fit(
        data.query("site == 'study'").drop(columns="site"), outcome="y", by=["sex*old"]
    )
    tables = {name: data[data.site == name].drop(columns="y") for name in ("north", "south")}
    again = adapter.estimate(tables, by=[["sex", "old"]])
    assert result.table().group[1] == "sex=f, old=False"
    for which in (
        {"target": ("north", "south")},
        {"group": ("sex=m, old=True", "sex=f, old=True")},
    ):
        ours, theirs = (each.contrast(**which, ratio=True) for each in (result, again))
        assert_allclose(ours[["estimate", "se"]], theirs[["estimate", "se"]], rtol=0.02)


def test_crossed_groups_are_those_of_groupby():
    data = clinic()
    data.loc[:20, "area"] = None
    table = fit(data, model=None, by=[("smoker", "area")]).table().query("shift == 'none'")[1:]
    expected = town(data).fillna({"area": "(missing)"}).groupby(["smoker", "area"]).sick.mean()
    expected.index = [f"smoker={smoker}, area={area}" for smoker, area in expected.index]
    assert table.set_index("group").estimate.to_dict() == pytest.approx(expected.to_dict())


def test_a_contrast_names_what_it_can_take():
    result = fit(clinic(), by="smoker")
    for wrong in ({"group": ("smoker=1", "smoker=2")}, {"group": "smoker=1"}, {}):
        with pytest.raises(ValueError, match=r"two of.*smoker=0"):
            result.contrast(**wrong)
    with pytest.raises(ValueError, match="list of targets"):
        result.contrast(target=("town", "city"))
