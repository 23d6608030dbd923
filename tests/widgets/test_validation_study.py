"""A validation study in the explorer, its Code tab and a saved page."""

import pandas as pd
import pytest

import shiftwidgets as sw
from shiftwidgets.widgets.core.blocks import Tab
from shiftwidgets.widgets.tabs.presenters import presenter_of

from .test_charts_and_pages import saved_items

TIMED = {"outcome": "status", "positive": "recurrence", "time": "years", "horizon": 5}


def profit(y, p):
    return (p > 0.2) * (4 * y - 1)


@pytest.fixture
def patients():
    return sw.datasets.recurrence()[:900]


def run_code(explorer, **names):
    code = explorer._code(explorer._history.present)
    exec(code, names)
    pd.testing.assert_frame_equal(names["result"].table(), explorer.result.table())
    return code


def test_a_whole_study_can_be_picked_and_its_code_repeats_it(patients, send):
    data = patients[:400].drop(columns="cohort")
    explorer = sw.RiskExplorer(data, outcome="status", positive="recurrence", model="risk")
    assert explorer._grid is None
    for name, value in [
        ("time", "years"),
        ("horizon", 5),
        ("loss", "net_benefit"),
        ("more_thresholds", ["0.2", "0.3"]),
        ("regressors", ["age", "grade"]),
        ("by", ["grade", "stage_risk"]),
        ("crossed", "crossed"),
    ]:
        assert not send(explorer, "set", name=name, value=value)
    table = explorer.result.table()
    assert set(table.threshold.dropna()) == {0.5, 0.2, 0.3}
    assert set(table.term.dropna()) == {"age", "grade=low", "intercept"}
    assert "grade=high, stage_risk=0.2" in set(table.group)
    code = run_code(explorer, data=data)
    assert "horizon=5" in code
    assert "population" not in code


def test_the_code_tab_writes_a_named_metric(patients):
    loss = sw.metric(profit, name="it's", larger_is_better=True)
    explorer = sw.RiskExplorer(patients, population=None, **TIMED, model="risk", loss=loss)
    assert "larger_is_better=True" in run_code(explorer, data=patients, function=profit)


@pytest.mark.parametrize("target", ["validation", "each"])
def test_every_tab_is_built_and_saved(patients, target, tmp_path):
    losses = [sw.regression(["age"]), "calibration_slope", "sensitivity"]
    study = {"population": "cohort", "target": target, "shift": "covariate", "by": "grade"}
    result = sw.estimate_risk(
        patients,
        **study,
        **TIMED,
        model=["risk", "stage_risk"],
        loss=losses,
        threshold=[0.1, 0.2, 0.3, 0.4],
    )
    tabs = presenter_of(result).tabs(result)
    built = {name: make(Tab()) for name, make in tabs.items() if name != "Sites"}
    assert all(built.values())
    page = str(saved_items(result.save_html(tmp_path / "page.html", max_designs=1)))
    titles = ["Decision curve", "Smooth calibration", "Recalibrated", "grade=high minus grade=low"]
    assert all(
        title in page
        for title in (titles if target != "each" else ["development minus validation"])
    )
