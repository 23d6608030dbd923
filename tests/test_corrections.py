"""Each statistical correction has a check that passes with it, and fails without it."""

import numpy as np
import pandas as pd
import pytest
from awkward_data import population
from corrections import SWITCHES, without
from scipy import stats
from scipy.special import expit
from sklearn.neighbors import KNeighborsRegressor

import shiftwidgets as sw
from shiftwidgets.data.columns import Column
from shiftwidgets.learning.glm.model import fit_glm

from .inference.test_intervals import uncertainty
from .means.tables import STUDY, people


def risk(table, n_target, **arguments):
    table = table.assign(site=np.arange(len(table)) < n_target)
    defaults = {"population": "site", "target": True, "outcome": "y", "shift": "covariate"}
    return sw.estimate_risk(table, **defaults | arguments)


def squared_errors_are_covered():
    samples = np.random.default_rng(0).chisquare(1, (3000, 30))
    low, high = np.array([uncertainty(s, bounds=(0, np.inf)).interval(0.95) for s in samples]).T
    return np.mean((low < 1) & (high > 1)) > 0.94


def heavy_rows_are_as_skewed_as_a_lognormal():
    """A symmetric loss of variance v and mean m is given 3 v^2 / m in each of 400 rows."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=3400), "y": rng.uniform(2, 6, 3400)})
    table.loc[:2999, "y"] = np.nan
    analysis = risk(table, 3000).analyses["covariate"]
    engine, (quantity,) = analysis.engine, analysis.quantities.values()
    estimate = engine.estimate(engine.expand(quantity))
    third = estimate.extra_third + (estimate.influence**3).sum()
    return third == pytest.approx(3 * (16 / 12) ** 2 / 4 / 400**2, rel=0.2)


def the_sources_show_a_tail_that_the_target_missed():
    """The 20 target values have an exponential's mean, but none of its skewness."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=4020), "y": rng.exponential(size=4020)})
    table.loc[:19, "y"] = np.linspace(0.02, 1.98, 20)
    analysis = risk(table, 20, shift="label").analyses["label"]
    engine, (quantity,) = analysis.engine, analysis.quantities.values()
    return engine.estimate(engine.expand(quantity)).extra_third > 0.5 / 20**2


def a_diffuse_squared_error_is_learnt():
    """The error is the sum of six features, whose square has 21 terms."""
    x = np.random.default_rng(0).normal(size=(4100, 6))
    table = pd.DataFrame(x).assign(y=x.sum(axis=1), model=0.0)
    table.loc[100:, "y"] = np.nan
    return risk(table, 100, model="model", shift="feature_concept").table().gain.iloc[-1] > 0.5


def noise_features_cost_nothing():
    moves = []
    for rng in map(np.random.default_rng, range(20)):
        table = pd.DataFrame(rng.normal(size=(300, 5))).assign(y=rng.lognormal(size=300))
        table.loc[20:, "y"] = np.nan
        alone, shared = risk(table, 20, shift="feature_concept").table().itertuples()
        moves.append(abs(shared.estimate - alone.estimate) / alone.se)
    return np.median(moves) < 0.01


def weights_undo_most_of_a_diffuse_shift():
    balanced = []
    for rng in map(np.random.default_rng, range(5)):
        x = rng.normal(0.25 * (np.arange(2060) < 60)[:, None], size=(2060, 10))
        weights = risk(
            pd.DataFrame(x).assign(y=np.where(np.arange(2060) < 60, np.nan, x[:, 0])), 60
        ).weights()
        balanced.append(np.average(x.sum(axis=1), weights=weights) / x[:60].sum(axis=1).mean())
    return np.mean(balanced) > 0.8


def a_prediction_is_hardly_shrunk():
    slopes = []
    for rng in map(np.random.default_rng, range(20)):
        x = rng.normal(size=(40, 150))
        columns = [Column(at, values, is_prediction=at == 0) for at, values in enumerate(x)]
        y = (rng.random(150) < expit(0.5 * x[0])) * 1.0
        slopes.append(fit_glm(columns, np.arange(150), y, logistic=True, rounds=0).coef[1])
    return np.mean(slopes) == pytest.approx(0.5, abs=0.1)


def a_coarse_weighting_covers_the_mean_that_it_approximates():
    methods = {"method": ["ipsw", "subclassification"], "classes": 2}
    exact, coarse = (
        sw.estimate_mean(people(9000), people(9000, 9, 1), **STUDY, **methods).table().itertuples()
    )
    return coarse.ci_low < exact.estimate < coarse.ci_high


def weights_that_miss_the_hours_still_cover():
    people = population("night shifts")
    tables = people.draw(2000, np.random.default_rng(0))
    row = sw.estimate_mean(*tables, outcome="y", method="ipsw").table().iloc[0]
    return row.ci_low < people.truth < row.ci_high


def small_levels_are_balanced():
    """With nothing else to adjust for, the answer is that of post-stratification."""
    source, target = population("postcodes, 250").draw(2000, np.random.default_rng(0))
    target = target[target.x_area.isin(source.x_area)]
    expected = source.groupby("x_area").y.mean()[target.x_area].mean()
    found = sw.estimate_mean(source, target, outcome="y", features=["x_area"]).table()
    return found.estimate[0] == pytest.approx(expected, abs=0.006)


def a_linear_coefficient_has_the_jackknifes_variance():
    rng = np.random.default_rng(0)
    x, y = rng.lognormal(size=60), rng.normal(size=60)
    slopes = [np.polyfit(np.delete(x, row), np.delete(y, row), 1)[0] for row in range(60)]
    found = sw.estimate_risk(pd.DataFrame({"x": x, "y": y}), outcome="y", loss=sw.regression("x"))
    return found.table().se[0] == pytest.approx(np.std(slopes) * np.sqrt(59), rel=0.03)


def random_labels_mostly_weigh_the_same():
    kinds = []
    for rng in map(np.random.default_rng, range(5)):
        table = pd.DataFrame(rng.normal(size=(1000, 5))).assign(y=rng.normal(size=1000))
        table.loc[50:, "y"] = np.nan
        kinds.append(sw.estimate_risk(table, outcome="y").weights()[:50].nunique())
    return np.mean(kinds) < 15


def a_memorising_model_is_covered():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2000, 8))
    source = pd.DataFrame(x).assign(y=x.sum(axis=1) + rng.normal(size=2000))
    target = pd.DataFrame(rng.normal(0.25, 1, (4000, 8))).assign(w=100.0)
    options = {"target_weights": "w", "outcome_learner": KNeighborsRegressor(1)}
    row = sw.estimate_mean(source, target, outcome="y", method="chen_li_wu", **options).table()
    return row.ci_low[0] < 2 < row.ci_high[0]


def a_small_target_keeps_its_precision():
    options = {"method": "all", "target_weights": "weight"}
    ratios = []
    for seed in range(8):
        target = people(15, 5, seed).assign(weight=1e4)
        table = sw.estimate_mean(people(1000), target, **STUDY, **options).table()
        ratios.append(table.set_index("method").se["chen_li_wu"] / table.se.iloc[-1])
    return np.mean(ratios) < 1.1


CHECKS = {
    "lognormal floor": squared_errors_are_covered,
    "skewness of heavy rows": heavy_rows_are_as_skewed_as_a_lognormal,
    "skewness of the first block": the_sources_show_a_tail_that_the_target_missed,
    "bias plus noise": a_diffuse_squared_error_is_learnt,
    "shrinking an unshared block": noise_features_cost_nothing,
    "loose propensity": weights_undo_most_of_a_diffuse_shift,
    "wide prior on predictions": a_prediction_is_hardly_shrunk,
    "bias of approximate weights": a_coarse_weighting_covers_the_mean_that_it_approximates,
    "bias of in-sample residuals": a_memorising_model_is_covered,
    "leverage of a coefficient": a_linear_coefficient_has_the_jackknifes_variance,
    "constant chance of a label": random_labels_mostly_weigh_the_same,
    "closing check": weights_that_miss_the_hours_still_cover,
    "loose level corrections": small_levels_are_balanced,
    "penalty for a small target": a_small_target_keeps_its_precision,
}


@pytest.mark.parametrize("correction", SWITCHES)
def test_a_correction_does_its_job_and_is_needed(correction):
    assert CHECKS[correction]()
    with without(correction):
        assert not CHECKS[correction]()


@pytest.mark.parametrize("bias", [0.3, 1, 5])
def test_a_widened_interval_covers_at_its_level_despite_the_bias(bias):
    found = uncertainty(np.tile([-1.0, 1], 50_000))
    reach = found.despite(bias * found.se, 0.9).interval(0.9)[1] / found.se
    assert stats.norm.cdf(reach - bias) - stats.norm.cdf(-reach - bias) == pytest.approx(
        0.9, abs=1e-4
    )
