"""Other libraries' models, learners and settings."""

import subprocess
import sys

import altair as alt
import lightgbm
import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier, StackingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

import shiftwidgets as sw
from shiftwidgets.charts.means import estimates

from .means.tables import STUDY, people, true_mean
from .risk.tables import assert_same, clinic, fit

INPUTS = ["smoker", "daily dose", "age"]


@pytest.mark.parametrize("as_booster", [False, True])
def test_lightgbm_gets_its_own_columns_in_its_own_order(as_booster):
    data, other = (clinic(seed=seed).rename(columns={"dose": "daily dose"}) for seed in (0, 1))
    model = lightgbm.LGBMClassifier(n_estimators=20, verbose=-1).fit(other[INPUTS], other.sick)
    data["own"] = model.predict_proba(data[INPUTS])[:, 1]
    found = fit(data, features=INPUTS[::-1], model=model.booster_ if as_booster else model)
    assert_same(found, fit(data, features=INPUTS[::-1], model="own"))


def test_a_default_stack_is_a_learner_and_a_model():
    stack = StackingClassifier([("line", LogisticRegression())], cv=2)
    found, plain = (
        fit(clinic(), outcome_learner=each).table() for each in (stack, LogisticRegression())
    )
    assert found.estimate[1] == pytest.approx(plain.estimate[1], abs=0.2 * plain.se[1])
    assert 0.15 < fit(clinic(), model=stack).table().estimate[1] < 0.25


@pytest.mark.parametrize("event", ["alive", "dead"])
def test_a_frozen_model_is_read_by_its_classes_and_its_own_columns(source, target, event):
    def worded(table):
        return table.assign(smokes=np.where(table.index % 3, "no", "yes"))

    other, source, target = map(worded, (people(3000, seed=5), source, target))
    encoder = make_column_transformer(
        (OneHotEncoder(), ["sex", "smokes"]), (StandardScaler(), ["age"])
    )
    inputs, words = ["smokes", "age", "sex"], {0: "alive", 1: "dead"}
    model = make_pipeline(encoder, LogisticRegression()).fit(other[inputs], other.died.map(words))
    source["died"] = source.died.map(words)
    options = {**STUDY, "positive": event, "outcome_learner": FrozenEstimator(model)}
    methods = ["imputation", "mcboost", "doubly_robust"]
    table = sw.estimate_mean(source, target, **options, method=methods).table()
    own = model.predict_proba(target[inputs])[:, int(event == "dead")].mean()
    assert table.estimate[0] == pytest.approx(own)
    assert_allclose(table.estimate, own, atol=0.04)
    both = pd.concat([source.assign(site="s"), target.assign(site="t")])
    risk = sw.estimate_risk(both, population="site", target="t", shift="covariate", **options)
    assert risk.table().estimate[0] == pytest.approx(table.estimate[2])


@pytest.mark.filterwarnings("ignore:Some inputs do not have OOB")
def test_a_small_forests_own_bag_is_not_used(source, target):
    first, second = (
        sw.estimate_mean(
            source, target, **STUDY, outcome_learner=RandomForestClassifier(3, oob_score=bag)
        )
        for bag in (True, False)
    )
    pd.testing.assert_frame_equal(first.table(), second.table())


@pytest.mark.filterwarnings("ignore:.*sample_weight")
def test_a_shuffled_search_over_a_pipeline_is_seeded_and_weighted(source, target):
    grid = {"ridge__alpha": np.geomspace(1, 300, 8)}
    search = GridSearchCV(make_pipeline(StandardScaler(), Ridge()), grid, cv=KFold(2, shuffle=True))
    options = {
        **STUDY,
        "method": "imputation",
        "outcome_learner": search,
        "source_weights": "weight",
    }
    first, second = (sw.estimate_mean(source[:300], target, **options).table() for _ in range(2))
    pd.testing.assert_frame_equal(first, second, check_exact=True)
    assert first.ci_low[0] < true_mean(6) < first.ci_high[0]


def test_a_propensity_that_balances_nothing_gets_no_credit_for_it(source, target):
    options = {"method": ["naive", "ipsw"], "propensity_learner": DummyClassifier()}
    naive, weighted = sw.estimate_mean(source, target, **STUDY, **options).table().se
    assert weighted > naive


def test_a_propensity_learner_is_scored_on_clusters_that_it_has_not_seen():
    source, target = (
        pd.concat([people(150, seed=seed).assign(unit=range(150))] * 6) for seed in (0, 1)
    )
    options = {"method": "ipsw", "propensity_learner": KNeighborsClassifier(3), "cluster": "unit"}
    scores = sw.estimate_mean(source, target, **STUDY, **options).overlap()
    highest = scores[scores.high == 1].set_index("sample").share
    assert highest["source"] < highest["target"] + 0.2


def test_scikit_learns_settings_reach_the_folds():
    learner = make_pipeline(StandardScaler(), FunctionTransformer(lambda t: t[["age"]]), Ridge())
    with sklearn.config_context(transform_output="pandas"):
        assert_same(*(fit(clinic(), outcome_learner=learner, n_jobs=jobs) for jobs in (1, 2)))


def run(script):
    return subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout


def test_a_library_that_loads_after_the_first_fit_is_held_to_one_thread():
    script = """
import os; os.environ["OMP_NUM_THREADS"] = "2"
from shiftwidgets.runtime.parallel import one_thread
with one_thread(): pass
import sklearn.ensemble, threadpoolctl
with one_thread():
    pools = threadpoolctl.threadpool_info()
print({pool["num_threads"] for pool in pools if pool["user_api"] == "openmp"})
"""
    assert run(script).strip() == "{1}"


def test_altairs_transformer_and_theme_leave_our_charts_alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = fit(clinic())
    plain = result.chart("plan").to_dict()
    with alt.data_transformers.enable("json"), alt.theme.enable("dark"):
        assert result.chart("plan").to_dict() == plain
        result.chart().save("chart.svg")
        assert (alt.data_transformers.active, alt.theme.active) == ("json", "dark")
    assert [path.name for path in tmp_path.iterdir()] == ["chart.svg"]


@pytest.mark.skipif(sys.platform != "linux", reason="limits the address space")
def test_a_picture_never_ends_the_kernel():
    script = """
import os, resource; os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
resource.setrlimit(resource.RLIMIT_AS, (6_000_000 * 1024,) * 2)
import shiftwidgets as sw
print("Forest plot of" in sw.estimate_risk(
    sw.datasets.cohort(), population="site", target="peri-urban", outcome="hiv", shift="covariate"
)._repr_html_())
"""
    assert run(script).strip() == "True"


def test_tiny_values_and_odd_headers_are_drawn(source, target, tmp_path):
    name = "cost\n(USD)\\"
    result = sw.estimate_mean(
        source.assign(**{name: source.weight * 1e-12}), target, outcome=name, features="age"
    )
    assert estimates(result)[0].values()[0]["estimate"] == pytest.approx(1e-10, rel=0.05, abs=0)
    result.chart().save(tmp_path / "chart.svg")
    assert "cost (USD)" in (tmp_path / "chart.svg").read_text("utf-8")
