"""Work that targets, groups and grids share leaves each answer as it would be alone."""

import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, roc_auc_score

from shiftwidgets.learning.glm import model

from .tables import clinic, figures, fit

FIGURES = ["estimate", "se", "ci_low", "ci_high"]


@pytest.fixture(scope="module")
def sites():
    """Many rows are equal but for their site, and each site is a small part of the whole."""
    data = clinic(n_source=4000).assign(age=lambda t: t.age.round(), dose=lambda t: t.dose.round())
    data["site"] = np.random.default_rng(1).choice([f"s{at}" for at in range(16)], len(data))
    return data.assign(score=data.score.round(1).clip(0.05, 0.95))


def test_many_targets_search_once_for_the_outcome(sites, monkeypatch):
    searches, grow = [], model._grow
    monkeypatch.setattr(model, "_grow", lambda *given: searches.append(1) or grow(*given))
    together = fit(sites, target=["s0", "s1", "s2"], n_jobs=1).table()
    assert len(searches) == 1 + 3
    alone = figures(fit(sites, target="s2"))
    np.testing.assert_allclose(together[together.target == "s2"][FIGURES], alone, rtol=1e-9)


def test_a_backtest_owes_nothing_to_the_labels_that_it_hides(sites):
    flipped = sites.assign(sick=sites.sick.mask(sites.site == "s1", 1 - sites.sick))
    first, second = (fit(t, target="s0").backtest(sources=["s1"]) for t in (sites, flipped))
    assert first.estimate[0] == pytest.approx(second.estimate[0], rel=1e-9)
    assert first.agrees[0] and not second.agrees[0]


@pytest.mark.parametrize(
    ("loss", "score"), [("auc", roc_auc_score), ("average_precision", average_precision_score)]
)
def test_each_group_is_ranked_within_itself(loss, score):
    data = clinic(n_target=3000, n_source=6000)
    data["ward"] = np.random.default_rng(0).choice(["a", "b", "c", None], len(data))
    # The score is useless in one ward, and another has no event.
    data.loc[data.ward == "a", "score"] = data.old
    data.loc[data.ward == "c", "sick"] = 0
    table = fit(data, loss=loss, by="ward").table().set_index(["shift", "group"])
    for ward, rows in data[data.site == "town"].fillna({"ward": "(missing)"}).groupby("ward"):
        own, borrowed = (table.loc[shift, f"ward={ward}"] for shift in ("none", "covariate"))
        expected = np.nan if ward == "c" else score(rows.sick, rows.score)
        assert own.estimate == pytest.approx(expected, nan_ok=True)
        assert ward == "c" or abs(borrowed.estimate - expected) < 3 * own.se


def everything(data, **arguments):
    result = fit(data, target="s0", **arguments)
    grids = [result.grid().shift.toggle(name, "outcome") for name in ("s1", "s2")]
    tables = result.under_each(grids, lambda other: other.table())
    targets = fit(data, target=["s1", "s2", "s3"], **arguments).table()
    return [targets, result.backtest(sources=["s1", "s2", "s3"]), result.cell_tests(), *tables]


def test_processes_and_dask_give_the_local_targets_backtests_and_grids(sites):
    local, pooled = everything(sites, n_jobs=1), everything(sites, n_jobs=2)
    settings = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **settings) as cluster, Client(cluster):
        with joblib.parallel_config(backend="dask"):
            remote = everything(sites)
        # More than the five folds of the one fit.
        assert cluster.scheduler.n_tasks > 7
    for expected, *others in zip(local, pooled, remote, strict=True):
        for found in others:
            pd.testing.assert_frame_equal(found, expected, rtol=1e-9)


def test_a_model_that_cannot_be_pickled_still_runs_side_by_side(sites):
    class Locked(LogisticRegression):
        def __reduce__(self):
            raise TypeError("not this one")

    locked = Locked().fit(sites[["age"]], sites.sick)
    side_by_side, alone = (everything(sites, model=locked, n_jobs=n) for n in (2, 1))
    pd.testing.assert_frame_equal(side_by_side[0], alone[0])
