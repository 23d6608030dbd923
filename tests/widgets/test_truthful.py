"""What an explorer shows or saves is the analysis that it ran."""

import random
import subprocess
import sys
import threading

import altair as alt
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import shiftwidgets as sw

from .conftest import COHORT

PIXEL = bytes.fromhex(
    "47494638396101000100800000000000ffffff21f90401000000002c00000000010001000002024401003b"
)


def control(explorer, name):
    return next(each for each in explorer._controls if each["name"] == name)


def code_result(explorer, send, **scope):
    send(explorer, "tab", name="Code")
    exec(explorer._page["blocks"][0]["text"], scope)
    return scope["result"]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", ["demo", "own grid"])
def test_any_picks_and_their_reverse_restore_the_result(explorer, send, kind, seed):
    explorer = sw.RiskExplorer.demo() if kind == "demo" else explorer
    rng, first = random.Random(seed), explorer.result.table()
    for name in rng.sample([c["name"] for c in explorer._controls if c["options"]], 9):
        before = control(explorer, name)
        options = [x for x in before["options"] if "forest" not in x and "each" not in x]
        for value in rng.sample(options, min(2, len(options))):
            send(explorer, "set", name=name, value=[value] if before["type"] == "multi" else value)
        assert not send(explorer, "set", name=name, value=before["value"])
        pd.testing.assert_frame_equal(explorer.result.table(), first, obj=name)


def test_a_column_is_a_feature_again_once_its_role_ends(send):
    explorer = sw.RiskExplorer.demo()
    first, outcome = explorer.result.table(), control(explorer, "outcome")["value"]
    for name, value, back in [("outcome", "married", outcome), ("cluster", "age", "(none)")]:
        assert not send(explorer, "set", name=name, value=value)
        assert value not in control(explorer, "features")["value"]
        send(explorer, "set", name="level", value="0.9")
        send(explorer, "set", name=name, value=back)
        send(explorer, "set", name="level", value="0.95")
        pd.testing.assert_frame_equal(explorer.result.table(), first)


@pytest.mark.parametrize("order", [1, -1])
def test_columns_return_to_their_blocks_whatever_came_between(cohort, send, order):
    cohort = cohort.assign(married=cohort.index % 3 == 0)
    grid = sw.datasets.cohort_shift()
    blocks = {**grid.blocks, "baseline": ["married", *grid.blocks["baseline"]]}
    explorer = sw.RiskExplorer(cohort, **COHORT, shift=sw.Shift(blocks, grid.shared))
    first, grid = explorer.result.table(), explorer.shift
    picks = [("outcome", "married", "hiv"), ("weights", "age", "(none)"), ("level", "0.9", "0.95")]
    for name, value, _ in picks:
        assert not send(explorer, "set", name=name, value=value)
    for name, _, back in picks[::order]:
        assert not send(explorer, "set", name=name, value=back)
    assert explorer.shift == grid
    pd.testing.assert_frame_equal(explorer.result.table(), first)


def test_an_explorer_refuses_its_outcome_as_a_feature(cohort):
    with pytest.raises(sw.InputError, match="is the outcome column"):
        sw.RiskExplorer(cohort, **COHORT, features=["age", "hiv"])
    with pytest.raises(sw.InputError, match="is the outcome column"):
        sw.AdaptExplorer(cohort, cohort, outcome="hiv", features=["age", "hiv"])


def test_a_script_ends_quietly_with_explorers_open_or_still_fitting():
    script = """
import shiftwidgets as sw
read, unread, fitting = (sw.AdaptExplorer.demo() for _ in range(3))
read.result, sw.RiskExplorer.demo().result, sw.SimulationExplorer(replicates=2).result
fitting._handle_custom_msg({"type": "start"}, [])
"""
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (ended.returncode, ended.stderr) == (0, "")


def test_a_new_model_is_not_trained_on_an_unused_column(cohort, send):
    cohort = cohort.dropna().drop(columns=["score", "old_score"])
    asked = {**COHORT, "model": LogisticRegression(max_iter=500), "shift": "covariate"}
    explorer = sw.RiskExplorer(cohort, **asked)
    first, rest = explorer.result.table(), control(explorer, "features")["value"][:]
    rest.remove("marker")
    assert not send(explorer, "move_column", column="marker", block=None)
    expected = sw.estimate_risk(cohort, **asked, features=rest).table()
    assert explorer.result.table().estimate.tolist() == pytest.approx(expected.estimate.tolist())
    assert not send(explorer, "move_column", column="marker", block="features")
    assert explorer.result.table().estimate.tolist() == pytest.approx(first.estimate.tolist())


def test_the_features_are_listed_before_a_target_is_picked(cohort, send):
    explorer = sw.RiskExplorer(cohort.dropna(), population="site", outcome="hiv", model="score")
    assert explorer.result is None
    listed = control(explorer, "features")["value"]
    send(explorer, "set", name="target", value="urban")
    assert "age" in listed and listed == control(explorer, "features")["value"]


def test_a_refused_edit_keeps_the_one_that_it_overtook(cohort, send):
    hold, held, release = threading.Event(), threading.Event(), threading.Event()

    def slow(y, prediction):
        if hold.is_set():
            hold.clear()
            held.set()
            release.wait(60)
        return abs(y - prediction)

    explorer = sw.RiskExplorer(cohort, **COHORT, loss=slow, shift="covariate")
    assert explorer.result.level == 0.95
    hold.set()
    send(explorer, "set", wait=False, name="level", value="0.9")
    assert held.wait(60)
    send(explorer, "set", wait=False, name="weights", value="marker")
    release.set()
    assert explorer.result.level == 0.9
    assert "marker" in explorer._status["message"]
    assert control(explorer, "weights")["value"] == "(none)"


def test_a_refused_first_target_leaves_its_picker(cohort, send):
    explorer = sw.RiskExplorer(cohort, population="site", outcome="hiv")
    assert explorer.result is None
    assert send(explorer, "set", name="target", value="registry")
    assert (control(explorer, "target")["value"], explorer._grid) == (None, None)


def test_a_removed_block_leaves_its_columns_unused(explorer, send):
    assert not send(explorer, "remove_block", block="baseline")
    assert "age" in explorer._grid["unused"]
    assert "Move the outcome" in send(explorer, "remove_block", block="outcome")


def test_grids_that_differ_in_columns_are_told_apart(explorer, send):
    for column in ("age", "sex"):
        send(explorer, "move_column", column=column, block=None)
    labels = [row[0] for row in explorer._page["blocks"][1]["rows"]][-2:]
    assert labels[0].startswith("2. no age;") and labels[1].startswith("3. no age, no sex;")


def test_a_sensitivity_value_belongs_to_its_loss(explorer, send):
    def field():
        return next(b for b in explorer._page["blocks"] if b["type"] == "controls")["controls"][0]

    send(explorer, "tab", name="Sensitivity")
    assert "only an example" in str(explorer._page)
    send(explorer, "set", name=field()["name"], value="0.123")
    assert field()["value"] == "0.123" and "only an example" not in str(explorer._page)
    send(explorer, "set", name="loss", value="auc")
    assert field()["value"] != "0.123"


def test_the_tabs_form_six_sections(explorer):
    sections = explorer._page["sections"]
    assert len(sections) == 6
    offered = explorer._all_tabs(explorer._shown)
    assert sorted(tab for each in sections for tab in each["tabs"]) == sorted(offered)


def test_a_target_with_no_labels_has_shares_sets_and_a_plan(send):
    cohort = sw.datasets.cohort(n_target=400).dropna()
    cohort["hiv"] = cohort.hiv.mask(cohort.site == "peri-urban")
    explorer = sw.RiskExplorer(cohort, **COHORT, shift="label")
    threshold = explorer.result.prediction_sets().summary()
    assert "Class shares in peri-urban" in str(explorer._page)
    for tab, text in {"Sets": threshold, "Plan": "rows_to_label", "Test": "features"}.items():
        send(explorer, "tab", name=tab)
        assert any(text in str(part) for b in explorer._page["blocks"] for part in b.values()), tab


@pytest.mark.filterwarnings("ignore")
def test_a_draw_with_no_interval_is_not_a_miss():
    people = sw.datasets.cohort().dropna()
    result = sw.simulate(
        data=people, outcome="hiv", model="score", loss="auc", n_target=6, replicates=30
    )
    own = result.draws().query("method == 'target only'").dropna(subset="ci_low")
    row = result.table().iloc[0]
    assert 0 < len(own) == row.intervals < 30
    assert row.coverage == own.covered.mean()


def test_a_simulation_on_a_table_has_pickers(cohort, send):
    data = cohort.dropna().drop(columns="site")
    explorer = sw.SimulationExplorer(data=data, replicates=3)
    for name, value in {"outcome": "hiv", "model": "score", "loss": "accuracy"}.items():
        assert not send(explorer, "set", name=name, value=value)
    assert explorer.result.truth == pytest.approx(((data.score >= 0.5) == data.hiv).mean())
    found = code_result(explorer, send, data=data)
    pd.testing.assert_frame_equal(found.table(), explorer.result.table())
    with pytest.raises(sw.InputError, match="n_targt"):
        sw.SimulationExplorer(n_targt=30)


def test_a_page_names_its_threshold_and_weights_and_what_it_lacks(cohort, tmp_path):
    asked = {"loss": "recall", "threshold": 0.23, "weights": "w", "shift": "covariate"}
    result = sw.estimate_risk(cohort.assign(w=1 + cohort.index % 2), **COHORT, **asked)
    page = result.save_html(tmp_path / "r.html", max_designs=2).read_text()
    for term in ("Threshold</dt><dd>0.23<", "Weights</dt><dd>w<", "designs</dt><dd>1 are"):
        assert term in page


def test_a_report_takes_in_images_and_wide_charts_and_refuses_text_for_a_path(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my dot.gif").write_bytes(PIXEL)
    chart = alt.Chart(pd.DataFrame({"x": [1, 2]}), width="container").mark_point().encode(x="x")
    page = sw.save_report("r.html", "![a dot](<my dot.gif>)", chart).read_text()
    assert 'src="data:image/gif;base64,R0lGOD' in page
    assert sw.widgets.pages.report.WholeChart(chart).spec()[1]["width"] > 300
    with pytest.raises(sw.InputError, match="no picture file"):
        sw.save_report("r.html", "![a dot](absent.png)")
    with pytest.raises(sw.InputError, match="path first"):
        sw.save_report("## Findings", chart)
