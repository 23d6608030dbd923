import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import shiftwidgets as sw

from .tables import STUDY, figures, people, true_mean

EVERY = {"method": "all", "target_weights": "weight"}


def tripled(table):
    return pd.concat([table.assign(unit=np.arange(len(table)))] * 3)


def test_repeating_rows_within_their_clusters_leaves_the_interval(source, target):
    once = sw.estimate_mean(source, target, **STUDY, **EVERY).table()
    thrice = sw.estimate_mean(
        tripled(source), tripled(target), **STUDY, **EVERY, cluster="unit"
    ).table()
    ignored = sw.estimate_mean(tripled(source), tripled(target), **STUDY, **EVERY).table()
    assert_allclose(thrice.ci_high - thrice.ci_low, once.ci_high - once.ci_low, rtol=0.12)
    assert np.median(ignored.se / once.se) == pytest.approx(3**-0.5, rel=0.1)


def test_an_adapter_carries_the_sources_clusters(source, target):
    once = sw.Adapter().fit(source, **STUDY).estimate(target)
    adapter = sw.Adapter().fit(tripled(source), **STUDY, cluster="unit")
    assert_allclose(
        figures(adapter.estimate(tripled(target), cluster="unit")), figures(once), rtol=0.1
    )


def test_source_weights_undo_sampling_on_the_outcome():
    population = people(12_000)
    source = population[(population.died == 1) | (population.index % 3 == 0)]
    source = source.assign(design=np.where(source.died == 1, 1, 3))
    table = sw.estimate_mean(
        source, people(2000, seed=1), **STUDY, **EVERY, source_weights="design"
    ).table()
    assert (abs(table.estimate - true_mean(0)) < 3 * table.se).all()


def exact_line():
    """A source in which the outcome is the age, so that only the target's design adds error."""
    source = people(2000)
    return source.assign(y=source.age + np.random.default_rng(3).normal(0, 1e-3, 2000))


@pytest.mark.parametrize("clustered", [False, True])
@pytest.mark.parametrize("method", ["mcboost", "doubly_robust", "adapter"])
def test_the_variance_is_the_textbook_one_for_strata_and_clusters(method, clustered):
    target = people(240, seed=1).assign(layer=np.arange(240) // 60, unit=np.arange(240) % 3)
    target["age"] = (
        45 + 3 * target.layer + target.unit**2 * (-1) ** target.layer + (target.age - 50) / 4
    )
    design = {"strata": "layer", "cluster": "unit" if clustered else None}
    study = {"outcome": "y", "features": ["age"]}
    if method == "adapter":
        result = (
            sw.Adapter().fit(exact_line(), **study).estimate(target, weights="weight", **design)
        )
    else:
        result = sw.estimate_mean(
            exact_line(), target, **study, method=method, target_weights="weight", **design
        )
    mean = np.average(target.age, weights=target.weight)
    scores = target.weight * (target.age - mean) / target.weight.sum()
    units = scores.groupby([target.layer, target.unit if clustered else target.index]).sum()
    layers = units.groupby(level=0)
    se = np.sqrt((layers.var() * layers.size()).sum())
    row = result.table().iloc[0]
    assert (row.estimate, row.se) == pytest.approx((mean, se), rel=2e-3)
    half_width = stats.t.ppf(0.975, len(units) - 4) * se
    assert (row.ci_high - row.ci_low) / 2 == pytest.approx(half_width, rel=0.05)


def test_designs_that_cannot_be_used_are_refused(source, target):
    with pytest.raises(ValueError, match='neither the source nor target "target"'):
        sw.estimate_mean(source, target, **STUDY, cluster="village")
    for method in ("mcboost", "ipsw"):
        with pytest.raises(ValueError, match="one cluster"):
            sw.estimate_mean(
                source, target.assign(village=1), **STUDY, method=method, cluster="village"
            )
    with pytest.raises(ValueError, match='"village" is empty in 600 rows'):
        sw.estimate_mean(source, target.assign(village=None), **STUDY, strata="village")


def test_a_group_within_one_target_cluster_gets_no_interval(source, target):
    with pytest.warns(sw.ShiftWarning, match="one target"):
        result = sw.estimate_mean(
            source,
            target.assign(village=target.place),
            **STUDY,
            **EVERY,
            cluster="village",
            by="place",
        )
    table = result.table().query("group != 'all' and method != 'naive'")
    assert table.se.isna().all()
