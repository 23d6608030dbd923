import pandas as pd
import pytest
import risk_validation

import shiftwidgets as sw


def table(*scenario, **settings):
    return sw.simulate(*scenario, n_jobs=1, progress=False, **settings).table().set_index("method")


@pytest.mark.parametrize(
    "scenario", ["concept_A", "concept_C", "concept_D", "covariate_A", "covariate_C", "label"]
)
def test_truth_and_predicted_gain_match_a_large_draw(scenario):
    result = sw.simulate(scenario, n_target=4000, n_source=36_000, replicates=1, progress=False)
    draws = result.draws().set_index("method")
    alone, efficient = draws.loc["target only"], draws.loc["efficient"]
    assert abs(efficient["error"]) < 3.5 * efficient["se"]
    assert 1 - (efficient["se"] / alone["se"]) ** 2 == pytest.approx(
        result.predicted_gain, abs=0.04
    )


@pytest.mark.parametrize("scenario", ["concept_E", "covariate_E"])
def test_a_false_assumption_is_biased_and_rejected(scenario):
    row = table(scenario, n_target=200, n_source=1800, replicates=10).loc["efficient"]
    assert row["bias"] > 5 * row["bias_se"]
    assert row["rejection"] >= 0.9


def test_the_plug_in_needs_its_correction():
    rows = table("covariate_C", n_target=400, n_source=1200, replicates=10)
    assert abs(rows["bias"]["plug-in, wrong regression"]) > 5 * abs(
        rows["bias"]["efficient, wrong regression"]
    )


def test_replicates_do_not_depend_on_their_number_or_on_workers():
    events = []
    few = sw.simulate("label", replicates=12, n_jobs=1, progress=events.append).draws()
    many = sw.simulate("label", replicates=25, n_jobs=2, progress=False).draws()
    assert few.equals(many.head(len(few)))
    assert [event.result.draws()["replicate"].max() for event in events] == [10, 12]


@pytest.mark.parametrize("shift", ["covariate", "label", "feature_concept", "label_concept"])
def test_a_users_table_is_resampled_around_its_own_mean(shift):
    data = sw.datasets.health_insurance()
    rows = table(shift, data=data, outcome="insurance", n_target=300, replicates=15)
    assert rows["truth"].iloc[0] == pytest.approx((data["insurance"] == "yes").mean())
    assert abs(rows["bias"]["efficient"]) < 4 * rows["bias_se"]["efficient"]


def test_adaptability_corrects_what_the_naive_mean_misses():
    result = sw.simulate("adaptability", intensity=[1], replicates=1, progress=False)
    error = result.draws().pivot(index="propensity", columns="method", values="error").abs()
    assert error.shape == (3, 8)
    assert (error["naive"] > 0.1).all()
    assert error["MCBoost"].mean() < error["naive"].mean() / 3


def test_a_setting_that_a_scenario_cannot_use_is_refused():
    with pytest.raises(sw.InputError, match='not "intensity"'):
        sw.simulate("label", intensity=1)
    with pytest.raises(sw.InputError, match="only with data="):
        sw.simulate("label", outcome="y")


@pytest.mark.slow
def test_a_small_version_of_the_validation_benchmark():
    """750 draws in all: a true coverage of 90% passes one time in 300."""
    cells = [
        ("covariate", "rare", "5", "strong", 50),
        ("label", "common", "5", "mild", 20),
        ("feature_concept", "skewed", "5", "-", 50),
        ("label_concept", "rare", "insurance", "-", 50),
        ("three_blocks", "common", "5", "mild", 50),
    ]
    rows = pd.DataFrame(
        risk_validation.run_cell(risk_validation.Cell(*cell), draws=150, seed=1) for cell in cells
    )
    for name in ("coverage", "coverage_alone"):
        assert 0.93 < rows[name].mean() < 0.98
        assert rows[name].min() > 0.89
    assert rows["rejection"].mean() < 0.065
    assert rows["rmse_ratio"].max() < 1.05
    assert not rows[["undefined", "degenerate"]].any(axis=None)
