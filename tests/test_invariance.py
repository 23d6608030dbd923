"""What must not change a result, and views of one result that must agree."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import shiftwidgets as sw

from .means.tables import STUDY, people
from .risk.tables import assert_same, clinic, figures, fit

SEEDS = range(4)


@pytest.mark.parametrize("rows", [30, 50, 300, 2500, 8000, 25_000, 65_000])
def test_the_source_as_its_own_target_gets_its_own_mean(rows):
    """The sizes cross each one at which the learner or MCBoost changes course."""
    rng = np.random.default_rng(rows)
    x = pd.DataFrame(rng.normal(size=(rows, 3)), columns=list("abc"))
    x["g"] = rng.choice(list("uvw"), rows, p=[0.77, 0.21, 0.02])
    y = rng.choice([-2, 2], rows) * (rng.random(rows) < expit(x.a + 1.5 * (x.g != "u") - 1))
    y += 0.5 * np.sign(x.a * x.b * x.c) + (np.abs(x.b - 0.3) < 0.1)
    source = x.assign(y=y)
    for result in (
        sw.estimate_mean(source, x, outcome="y"),
        sw.Adapter().fit(source, outcome="y").estimate(x),
    ):
        row = result.table().iloc[0]
        assert abs(row.estimate - y.mean()) < (0.2 if rows > 100 else 0.6) * row.se
    model = sw.MCBoostRegressor().fit(x, y)
    assert_allclose(model.predict(x), model.train_prediction_, atol=1e-9)


@pytest.mark.parametrize("seed", SEEDS)
def test_renaming_and_splitting_sources_and_renaming_levels(seed):
    data, rng = clinic(seed=seed), np.random.default_rng(seed)
    parts = pd.Series(rng.integers(40, size=len(data))).astype(str)
    other = data.assign(
        site=data.site.where(data.site == "town", parts),
        area=data.area.map({"east": "z", "north": "y", "west": "x"}),
    )
    for shift in ("covariate", "label"):
        assert_same(fit(other, shift=shift, spread=0), fit(data, shift=shift, spread=0), 1e-6)
        renamed_only = other.assign(site=data.site.replace({"city": "z", "farm": "a"}))
        assert_same(fit(renamed_only, shift=shift), fit(data, shift=shift), 1e-3)
    source, target = people(800, seed=seed), people(300, 4, seed + 9)
    renamed = [
        t.assign(place=t.place.map({"rural": "c", "town": "b", "urban": "a"}))
        for t in (source, target)
    ]
    first, second = (
        sw.estimate_mean(*t, **STUDY, method="all").table().estimate
        for t in ((source, target), renamed)
    )
    assert_allclose(first, second, rtol=1e-6)


def case_control(seed):
    data = clinic(300, 6000, seed)
    kept = (data.site == "town") | (data.sick == 1) | (data.index % 15 == 0)
    data = data.assign(w=np.where((data.site == "town") | (data.sick == 1), 1.0, 15))[kept]
    return data.assign(site=data.site.where(data.site == "town", "survey"))


@pytest.mark.parametrize("parts", [3, 30, 150])
def test_one_weighted_survey_under_many_names(parts):
    data = case_control(parts)
    split = data.assign(
        site=data.site.where(data.site == "town", (data.index // 15 % parts).astype(str))
    )
    whole, named = (figures(fit(t, weights="w", loss="mean", spread=0))[-1] for t in (data, split))
    assert named[:2] == pytest.approx(whole[:2], abs=0.05 * whole[1])


@pytest.mark.parametrize("rows", [15, 500])
def test_the_scale_of_a_separate_surveys_weights(rows):
    data = clinic(n_source=rows)
    data["w"] = np.random.default_rng(0).uniform(1, 3, len(data))
    scales = data.site.map({"town": 7, "city": 1e-3, "farm": 1e4})
    plain, scaled = (
        figures(fit(t, weights="w"))[-1] for t in (data, data.assign(w=data.w * scales))
    )
    assert scaled == pytest.approx(plain, abs=(1e-9 if rows > 100 else 0.05) * plain[1])


@pytest.mark.parametrize("loss", ["brier", "auc", "f1"])
def test_a_model_against_its_copy(loss):
    data = clinic(drift=3).assign(copy=lambda table: table.score)
    data.loc[data.site == "town", ["age", "sick"]] = 2.5, np.nan
    result = fit(data, model=["score", "copy"], loss=loss)
    assert_allclose(result.leaderboard()[["gap", "gap_low", "gap_high"]], 0, atol=1e-9)
    assert result.leaderboard().could_be_best.all()
    assert result.compare("score", "copy").p_value.tolist() == [1]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("shift", ["covariate", "label", "feature_concept"])
@pytest.mark.parametrize(("rows", "loss"), [(9, "brier"), (40, "auc"), (200, "error")])
def test_every_view_has_the_tables_variance(seed, shift, rows, loss):
    result = fit(clinic(rows, 300, seed), model=["score", "old"], loss=loss, shift=shift)
    board, table = result.leaderboard(), result.table().query("model == 'score'")
    paired = result.compare(*board.model[::-1]).iloc[-1]
    assert board.iloc[1][["gap", "gap_low", "gap_high"]].tolist() == pytest.approx(
        paired[["estimate", "ci_low", "ci_high"]].tolist()
    )
    assert board.could_be_best[1] == (paired.p_value > 0.05)
    split, (alone, shared) = result.gain_split(), table.itertuples()
    assert 1 - split.remaining.sum() / split.target_only.sum() == pytest.approx(shared.gain)
    assert result.equivalent_rows() == pytest.approx(rows * (alone.se / shared.se) ** 2)
    assert result.plan([0]).width[0] == pytest.approx(shared.ci_high - shared.ci_low)
    assert result.sensitivity().ci_high[0] == pytest.approx(shared.ci_high)


def test_a_target_with_no_events_is_not_called_precise():
    data = clinic(9, 3000).assign(score=lambda table: table.score / 100)
    data.loc[data.site == "town", "sick"] = 0
    result = fit(data, shift="label")
    alone, shared = result.table().itertuples()
    assert shared.ci_high > 0.5 * alone.ci_high
    assert result.equivalent_rows() < 15
