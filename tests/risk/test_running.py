"""The cache, progress, cancelling, threads and clusters of machines."""

import subprocess
import sys

import joblib
import numpy as np
import psutil
import pytest
from distributed import Client, LocalCluster
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_info, threadpool_limits

import shiftwidgets as sw
from shiftwidgets.risk.study import Study
from shiftwidgets.runtime.progress import Cancelled

from .tables import FEATURES, assert_same, clinic, figures, fit


class Counted(LogisticRegression):
    fits = 0

    def fit(self, X, y):
        type(self).fits += 1
        return super().fit(X, y)


def study_of(data, **arguments):
    defaults = {"outcome": "sick", "features": FEATURES, "model": "score", "n_jobs": 1}
    return Study(data, population="site", target="town", **defaults | arguments)


def test_twenty_models_and_their_metrics_share_one_outcome_fit():
    data = clinic()
    models = {f"m{at}": data["score"] ** (1 + at / 10) for at in range(20)}
    Counted.fits = 0
    losses = ["brier", "log_loss", "f1", "auc"]
    fit(data.assign(**models), model=list(models), loss=losses, outcome_learner=Counted(), n_jobs=1)
    assert Counted.fits == 5


def test_an_edit_refits_only_what_it_changed():
    study = study_of(clinic(), propensity_learner=Counted())
    blocks = {"a": ["age"], "b": ["dose"], "y": ["sick"]}
    grid = sw.Shift(blocks, {"b": ["city"], "y": ["farm"]})
    counts = []
    for shift in (grid, grid.toggle("farm", "a"), grid.toggle("farm", "b"), grid):
        Counted.fits = 0
        sw.RiskResult(study, shift)
        counts.append(Counted.fits)
    assert counts == [10, 0, 5, 0]


def test_folds_stream_in_and_end_at_the_estimate():
    events = []
    result = fit(clinic(), shift=["covariate", "label"], progress=events.append)
    assert [(event.done, event.total) for event in events] == [(at + 1, 10) for at in range(10)]
    exact = result.table(exact=True)["estimate"][1:].tolist()
    assert [events[4].running, events[9].running] == pytest.approx(exact)
    ends = result.folds().groupby("shift", sort=False)["running"].last()
    assert ends[["covariate", "label"]].tolist() == pytest.approx(figures(result)[1:, 0])


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_cancelled_fit_leaves_the_study_usable():
    def cancel(event):
        if event.done == 2:
            raise Cancelled

    study = study_of(clinic(), n_jobs=2)
    with pytest.raises(Cancelled):
        sw.RiskResult(study, "covariate", cancel)
    assert_same(sw.RiskResult(study, "covariate"), fit(clinic()))


def test_the_bar_shows_when_asked_and_not_for_a_quick_fit(capsys):
    fit(clinic(), progress=False)
    assert not capsys.readouterr().err
    fit(clinic(), progress=True)
    assert "step" in capsys.readouterr().err


def test_thread_settings_are_left_as_they_were():
    fit(clinic())
    with threadpool_limits(2):
        before = threadpool_info()
        fit(clinic(), n_jobs=2)
        assert threadpool_info() == before


def test_another_process_agrees_and_the_core_loads_no_front_end():
    code = (
        "import sys, shiftwidgets as sw; data, arguments = sw.datasets.demo();"
        "print(repr(sw.estimate_risk(data, **arguments).table().estimate.tolist()[1]));"
        "assert not {'altair', 'anywidget', 'IPython'} & set(sys.modules)"
    )
    data, arguments = sw.datasets.demo()
    elsewhere = float(subprocess.check_output([sys.executable, "-c", code]))
    assert elsewhere == figures(sw.estimate_risk(data, **arguments))[1, 0]


def test_dask_gives_the_local_results_though_a_worker_is_lost():
    settings = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    local = fit(clinic(), repeats=4), sw.simulate("concept_C", replicates=120, n_jobs=1)
    with LocalCluster(n_workers=2, **settings) as cluster, Client(cluster) as client:
        seen = []

        def lose_a_worker(event):
            seen.append(event.done)
            if len(seen) in (1, 21):
                worker = next(iter(cluster.workers.values()))
                psutil.Process(worker.pid).kill()

        with joblib.parallel_config(backend="dask"):
            risk = fit(clinic(), repeats=4, progress=lose_a_worker)
            client.wait_for_workers(2)
            simulation = sw.simulate("concept_C", replicates=120, progress=lose_a_worker)
        assert cluster.scheduler.n_tasks > 2
    assert seen == [*range(1, 21), *range(10, 121, 10)]
    np.testing.assert_array_equal(figures(risk), figures(local[0]))
    assert simulation.draws().equals(local[1].draws())
