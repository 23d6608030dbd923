"""The spread between sources, against formulas, sampling and known truths."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit

import shiftwidgets as sw
from shiftwidgets.inference.intervals import Uncertainty
from shiftwidgets.inference.spread import AcrossSites, Mixture

from .tables import assert_same, clinic, figures, fit

STUDY = {"population": "site", "outcome": "y", "features": ["x"], "shift": "covariate"}


def sites(count=12, rows=200, spread=0.3, seed=0, labels=0, own=None):
    """y = x + the site's deviation + noise; the target "s0" keeps `labels` of its outcomes."""
    rng = np.random.default_rng(seed)
    deviations, site = rng.normal(0, spread, count), np.arange(count).repeat(rows)
    deviations[0] = deviations[0] if own is None else own
    x = rng.normal(size=len(site))
    y = x + deviations[site] + rng.normal(size=len(site))
    table = pd.DataFrame({"site": [f"s{j}" for j in site], "x": x, "y": y})
    table["sick"], table["score"] = 1.0 * (y > 0), expit(1.7 * x)
    table.loc[labels : rows - 1, ["y", "sick"]] = np.nan
    return table, deviations


def estimate(table, **arguments):
    return sw.estimate_risk(table, **STUDY | {"target": "s0", "progress": False} | arguments)


def last(result, **arguments):
    return result.table(**arguments).iloc[-1]


def test_the_spread_and_the_deviations_are_the_generating_ones():
    table, truth = sites(60, 300)
    result = estimate(table)
    row, found = last(result), result.deviations().set_index("population")
    assert row.spread == pytest.approx(truth[1:].std(), rel=0.2)
    assert row.se == pytest.approx(np.hypot(truth[1:].std(), 300**-0.5), rel=0.2)
    assert_allclose(
        found.deviation[[f"s{j}" for j in range(1, 60)]], truth[1:] - truth[1:].mean(), atol=0.2
    )
    assert row.p_sources < 1e-9
    assert "disagree among themselves" in result.summary()
    assert_allclose(figures(estimate(table, spread=0))[-1], last(result, exact=True)[3:7].tolist())


def test_p_sources_is_the_analysis_of_variance_of_the_residuals():
    table, _ = sites(8, 2000, 0.03, seed=2)
    labelled = table.dropna()
    expected = stats.f_oneway(*(part.y - part.x for _, part in labelled.groupby("site"))).pvalue
    assert np.log(last(estimate(table)).p_sources) == pytest.approx(np.log(expected), rel=0.1)


def test_intervals_hold_at_a_new_site_and_exact_sharing_does_not():
    held = []
    for seed in range(150):
        table, truth = sites(8, 100, seed=seed)
        result = estimate(table)
        rows = last(result), last(result, exact=True)
        held.append([row.ci_low < truth[0] < row.ci_high for row in rows])
    allowing, exact = np.mean(held, axis=0)
    assert allowing >= 0.92
    assert exact < 0.7


def test_the_interval_has_the_quantiles_of_its_mixture():
    weights, shifts, variances = np.array([[0.6, 0.3, 0.1], [0, 1, -3], [0.5, 2, 30]])
    rng = np.random.default_rng(0)
    part = rng.choice(3, 2_000_000, p=weights)
    draws = rng.normal(2 + shifts[part], np.sqrt(1 + variances[part]))
    found = AcrossSites.of(Uncertainty(2.0, 1.0, np.inf), [Mixture(weights, shifts, variances)])
    assert found.value == pytest.approx(draws.mean(), abs=0.01)
    assert_allclose(found.interval(0.95), np.quantile(draws, [0.025, 0.975]), atol=0.05)
    assert found.p_value(found.interval(0.9)[1]) == pytest.approx(0.1, rel=1e-3)


@pytest.mark.parametrize("own", [3, 30, 3000])
def test_a_target_unlike_every_source_gets_its_own_estimate(own):
    table, _ = sites(spread=0, rows=60, labels=60, own=own)
    result = estimate(table)
    alone, shared = result.table().itertuples()
    assert abs(shared.estimate - alone.estimate) < 0.3 * alone.se
    assert abs(last(result, exact=True).estimate - alone.estimate) > 10 * alone.se
    assert "target differs" in result.caveat()


def test_the_estimate_leans_toward_the_labels_as_they_grow():
    pulls = []
    for labels in (20, 100, 1000):
        result = estimate(sites(rows=1000, labels=labels, own=0.5, spread=0.2)[0])
        alone, shared = result.table().estimate
        exact = last(result, exact=True).estimate
        pulls.append((shared - exact) / (alone - exact))
    assert 0 < pulls[0] < pulls[1] < pulls[2] < 1.02
    assert pulls[2] > 0.9


def test_one_source_shows_no_spread_and_takes_a_stated_one():
    table, _ = sites(2, 4000)
    result = estimate(table)
    assert_same(result, estimate(table, spread=0))
    assert "how far sites differ" in result.summary()
    assert np.isnan(last(result).p_sources)
    stated = last(estimate(table, spread=0.5))
    # The source and the target each deviate by 0.5.
    assert (stated.spread, stated.se) == pytest.approx((0.5, 0.5 * 2**0.5), rel=0.05)


@pytest.mark.parametrize("spread", [-1, "yes", True, np.nan, [0.1]])
def test_a_spread_that_is_none_is_refused(spread):
    with pytest.raises(sw.InputError, match="spread must be"):
        fit(clinic(), spread=spread)


def test_a_difference_in_level_is_found_under_a_loss_that_is_blind_to_it():
    table, _ = sites(2, 3000, spread=0, labels=3000, own=-0.6)
    result = estimate(table, outcome="sick", model="score", loss="auc")
    assert "does not reject" not in result.summary()
    assert "the outcome's mean" in " ".join(map(str, result.notes))
    bins = result.calibration()
    assert bins.own.mean() == pytest.approx(table.sick[:3000].mean(), abs=0.01)
    assert result.caveat() in str(result.chart("calibration").to_dict())


def test_repeated_rows_in_clusters_and_weights_change_nothing_much():
    table, _ = sites(spread=0.1, labels=30)
    table["id"] = table.index
    plain, weighted = last(estimate(table)), last(estimate(table.assign(w=7), weights="w"))
    copies = last(estimate(table.loc[table.index.repeat(4)], cluster="id"))
    names = ["estimate", "se", "spread"]
    assert_allclose(weighted[names].tolist(), plain[names].tolist(), rtol=1e-6)
    assert_allclose(copies[names].tolist(), plain[names].tolist(), atol=0.15 * plain.se)


def test_a_group_and_a_contrast_have_their_own_spreads():
    table, _ = sites(30, 400, spread=0)
    table["half"] = np.where(table.index % 2, "odd", "even")
    effects = np.random.default_rng(1).normal(0, 0.6, 30).repeat(400)
    table["y"] += effects * (table.half == "odd")
    spreads = estimate(table, by="half").table().set_index("group").spread
    assert spreads["half=odd"] == pytest.approx(effects[400:].std(), rel=0.25)
    assert spreads["half=even"] < 0.1
    table = table.assign(a=table.x + 0.5, b=table.x)
    paired = estimate(table, model=["a", "b"]).compare("a", "b").iloc[-1]
    # The two squared errors differ by 0.25 - (y - x), so by the sites' deviations.
    assert paired.se == pytest.approx(effects[400:].std() / 2, rel=0.3)


def test_a_feature_that_names_the_sites_does_not_hide_their_spread():
    table, truth = sites(10, 400, spread=0.5)
    table["altitude"] = np.random.default_rng(0).normal(size=10).repeat(400)
    row = last(estimate(table, features=["x", "altitude"]))
    assert row.se > 0.5 * truth.std()


def test_the_backtest_is_each_source_with_its_labels_hidden():
    table, _ = sites(5, 100)
    found = estimate(table).backtest()
    assert " ".join(found) == "population rows observed estimate ci_low ci_high agrees"
    assert found.population.tolist() == ["s1", "s2", "s3", "s4"]
    for row in found.itertuples():
        is_own = table.site == row.population
        alone = last(estimate(table.assign(y=table.y.mask(is_own)), target=row.population))
        assert (row.rows, row.observed) == pytest.approx((100, table.y[is_own].mean()))
        assert (row.estimate, row.ci_low) == pytest.approx((alone.estimate, alone.ci_low))


def test_the_backtest_finds_a_source_that_is_unlike_the_others():
    table, _ = sites(10, 300, spread=0.05, labels=60)
    table.loc[table.site == "s4", "y"] += 2
    result = estimate(table)
    assert result.backtest().query("not agrees").population.tolist() == ["s4"]
    assert result.deviations().query("odd").population.tolist() == ["s4"]


@pytest.mark.parametrize("shift", ["label", "feature_concept", "label_concept"])
def test_a_grid_that_needs_labels_is_judged_on_the_other_rows(shift):
    found = fit(clinic(drift=0), shift=shift).backtest()
    assert found.rows.tolist() == [380, 380]
    assert found.agrees.all()


def test_each_target_is_as_it_would_be_alone():
    table, _ = sites(12, 150, labels=150)
    result = pickle.loads(pickle.dumps(estimate(table, target="each")))
    rows = result.table().query("target == 's7'").drop(columns="target").reset_index(drop=True)
    pd.testing.assert_frame_equal(rows, estimate(table, target="s7").table())
    pooled, means = result.pooled(), table.groupby("site").y.mean()
    assert pooled.estimate == pytest.approx(means.mean(), abs=0.01)
    assert pooled.spread == pytest.approx((means.var() - 2 / 150) ** 0.5, rel=0.25)
    assert pooled.new_low < pooled.ci_low < pooled.ci_high < pooled.new_high
    assert estimate(table, target=["s3", "s1"]).table().target.nunique() == 2


@pytest.mark.parametrize(
    "names",
    [
        ["Jan", "Feb", "Mar", "Apr"],
        [1998, 1999, 2000, 2001],
        ["2019-11", "2019-12", "2020-01", "2020-02"],
    ],
)
def test_months_and_years_keep_their_order(names):
    table, _ = sites(4, 50, labels=50)
    table = table.assign(site=np.repeat(names, 50)).sample(frac=1, random_state=0)
    result = estimate(table, target="each")
    assert result.targets == [str(name) for name in names]
    assert result.is_ordered


def test_a_target_with_far_fewer_events_is_judged_by_its_own_noise():
    """Its rate is 3% where the sources' is 50%, so its variance is far below theirs."""
    errors = []
    for seed in range(25):
        table, _ = sites(11, 50, 0, seed, labels=50, own=-2.66)
        errors.append(estimate(table, outcome="sick").table().estimate - 0.03)
    alone, shared = np.sqrt(np.mean(np.square(errors), axis=0))
    assert shared < 1.05 * alone
