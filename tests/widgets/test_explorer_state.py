"""The explorers' state machine, driven by the commands that a browser sends."""

import gc
import io
import random
import threading
import warnings
import weakref

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import shiftwidgets as sw
from shiftwidgets.risk.analysis import Analysis
from shiftwidgets.widgets.core.view import Runtime

COHORT = {"population": "site", "target": "peri-urban", "outcome": "hiv", "model": "score"}


def test_the_result_is_that_of_the_function(cohort):
    arguments = {**COHORT, "loss": ["brier", "auc"], "shift": ["feature_concept", "covariate"]}
    expected = sw.estimate_risk(cohort, **arguments).table()
    pd.testing.assert_frame_equal(sw.RiskExplorer(cohort, **arguments).result.table(), expected)


def test_setting_the_shift_refits_and_a_bad_one_changes_nothing(explorer):
    explorer.shift = "covariate"
    assert explorer.result.table()["shift"].tolist() == ["none", "covariate"]
    with pytest.raises(ValueError, match="registry"):
        explorer.shift = explorer.shift.toggle("registry", "outcome")
    assert explorer.shift.name == "covariate"


@pytest.mark.parametrize(
    "wrong", [{"outcome": "hvi"}, {"target": "Mars"}, {"loss": "nope"}, {"shift": "nope"}]
)
def test_a_wrong_argument_is_refused_at_once(cohort, wrong):
    with pytest.raises(ValueError, match=next(iter(wrong.values()))):
        sw.RiskExplorer(cohort, **{**COHORT, **wrong})


def test_labels_with_no_evident_event_ask_for_it(cohort, send):
    cohort["hiv"] = cohort["hiv"].map({0: "A", 1: "B"})
    explorer = sw.RiskExplorer(cohort, **{**COHORT, "model": None})
    assert explorer.result is None and "event" in explorer._page["blocks"][0]["text"]
    send(explorer, "set", name="positive", value="B")
    own = cohort["hiv"][cohort["site"] == "peri-urban"]
    assert explorer.result.table()["estimate"][0] == pytest.approx((own == "B").mean())


def test_what_is_sent_ahead_is_what_the_click_back_shows(explorer, send):
    send(explorer, "toggle", population="urban", block="outcome")
    send(explorer, "toggle", population="urban", block="lab")
    (foreseen,) = explorer._ahead
    assert foreseen["command"] == {"type": "toggle", "population": "urban", "block": "lab"}
    send(explorer, **foreseen["command"])
    assert (explorer._page, explorer._grid) == (foreseen["page"], foreseen["grid"])
    send(explorer, "set", name="loss", value="auc")
    assert explorer._ahead == []


def test_a_table_saved_by_a_spreadsheet_gives_the_clean_result(cohort, send):
    messy = cohort.assign(
        site=cohort["site"].mask(cohort.index % 7 == 0, cohort["site"].str.upper())
    )
    messy = messy.rename(columns={"site": "Site ", "hiv": "Outcome"})
    messy = pd.read_csv(io.StringIO(messy.to_csv(index=False, sep=";", decimal=",")), sep=";")
    explorer = sw.RiskExplorer(messy, features=["age", "marker"])
    for name, value in {
        "target": "peri-urban",
        "model": "score",
        "shift": "covariate shift",
    }.items():
        assert not send(explorer, "set", name=name, value=value)
    clean = sw.estimate_risk(cohort, **COHORT, features=["age", "marker"], shift="covariate")
    pd.testing.assert_frame_equal(explorer.result.table(), clean.table())
    assert "spellings" in str(explorer._page["headline"])


class Held(LogisticRegression):
    """Waits, once `hold` is set, until `release` is."""

    hold, held, release = threading.Event(), threading.Event(), threading.Event()

    def fit(self, X, y, sample_weight=None):
        if self.hold.is_set():
            self.hold.clear()
            self.held.set()
            self.release.wait(60)
        warnings.warn("a learner's complaint", stacklevel=1)
        return super().fit(X, y, sample_weight)


@pytest.mark.filterwarnings("always")
def test_a_slow_run_never_overwrites_a_newer_one_and_warnings_are_state(cohort, send, recwarn):
    explorer = sw.RiskExplorer(cohort, **COHORT, shift="covariate", propensity_learner=Held())
    first = explorer.result
    assert "complaint" in explorer._page["headline"][-1]["text"]
    Held.hold.set()
    send(explorer, "toggle", wait=False, population="urban", block="outcome")
    assert Held.held.wait(60)
    send(explorer, "toggle", wait=False, population="urban", block="outcome")
    assert explorer.result is first
    Held.release.set()
    join_workers()
    assert explorer.result is first and explorer.shift.name == "covariate"
    assert not [warning for warning in recwarn if "complaint" in str(warning.message)]


def join_workers():
    for thread in threading.enumerate():
        if thread.name == "shiftwidgets":
            thread.join(60)
            assert not thread.is_alive()


def random_command(explorer, rng):
    grid = explorer._grid
    control = rng.choice(explorer._controls)
    options = [option for option in control["options"] if "forest" not in option]
    value = rng.choice(options or [""])
    if control["type"] == "multi":
        value = rng.sample(options, rng.randint(0, min(len(options), 2)))
    commands = [{"type": "set", "name": control["name"], "value": value}] * 4
    commands += [{"type": "undo"}, {"type": "redo"}]
    tabs = [tab for section in explorer._page["sections"] for tab in section["tabs"]]
    commands += [{"type": "tab", "name": rng.choice(tabs or ["Estimates"])}] * 3
    if grid is None:
        target = next(control for control in explorer._controls if control["name"] == "target")
        picks = [{"type": "set", "name": "target", "value": name} for name in target["options"][:2]]
        return rng.choice([*picks, {"type": "undo"}])
    block = rng.choice(grid["blocks"])["name"]
    columns = [chip["name"] for each in grid["blocks"] for chip in each["chips"]] + grid["unused"]
    source = rng.choice(grid["rows"][1:])["name"]
    return rng.choice(
        [
            *commands,
            *[{"type": "toggle", "population": source, "block": block}] * 3,
            {"type": "share_all", "block": block, "shared": True},
            {"type": "move_column", "column": rng.choice(columns), "block": block},
            {"type": "move_column", "column": rng.choice(columns), "block": None},
            {"type": "move_block", "block": block, "position": 0},
            {"type": "rename_block", "block": block, "name": rng.choice("abc")},
            {"type": rng.choice(["add_block", "remove_block"]), "block": block},
        ]
    )


@pytest.mark.parametrize("seed", range(3))
def test_after_any_edits_the_code_reproduces_the_result(explorer, cohort, send, seed):
    rng, checked = random.Random(seed), 0
    for step in range(80):
        command = random_command(explorer, rng)
        message = send(explorer, **command)
        notes = [block.get("text", "") for block in explorer._page["blocks"] or []]
        assert "Error: " not in message + "".join(notes), command
        if step % 8 == 0 and explorer._shown is not None:
            send(explorer, "tab", name="Code")
            scope = {"data": cohort}
            exec(explorer._page["blocks"][0]["text"], scope)
            pd.testing.assert_frame_equal(scope["result"].table(), explorer.result.table())
            assert explorer._grid["sentence"] == [*explorer.result.assumptions.values()][-1]
            checked += 1
    assert checked


def test_500_edits_keep_a_bounded_number_of_fits(send):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"site": np.arange(600) % 30, "x": rng.normal(size=600)})
    data["y"] = data["x"] + rng.normal(size=600)
    explorer = sw.RiskExplorer(data, population="site", target=0, outcome="y", folds=2)
    explorer._cache.limit = explorer._latest._analyses.limit = 2**19

    def analyses():
        gc.collect()
        return sum(type(each) is Analysis for each in gc.get_objects())

    before = analyses()
    for _ in range(500):
        assert not send(explorer, "toggle", population=str(rng.integers(1, 30)), block="features")
    assert analyses() - before < 50
    assert explorer._cache.size <= 2**19
    assert len(explorer._page["blocks"][1]["rows"]) < 50


@pytest.mark.parametrize("kind", ["risk", "adapt", "simulation"])
def test_closing_releases_the_data_and_the_thread(kind):
    data = sw.datasets.cohort().dropna().iloc[::5]
    explorer = {
        "risk": lambda table: sw.RiskExplorer(table, **COHORT, shift="covariate"),
        "adapt": lambda table: sw.AdaptExplorer(table, table, outcome="hiv", features=["age"]),
        "simulation": lambda table: sw.SimulationExplorer(
            data=table, outcome="hiv", features=["age"], replicates=2
        ),
    }[kind](data)
    references = [weakref.ref(data), weakref.ref(explorer.result)]
    del data
    explorer.close()
    join_workers()
    gc.collect()
    assert [reference() for reference in references] == [None, None]
    with pytest.raises(RuntimeError, match="closed"):
        explorer.result  # noqa: B018


def test_widgets_share_one_runtime_until_it_is_closed(cohort):
    first, second = sw.RiskExplorer(cohort), sw.RiskExplorer(cohort)
    assert first._runtime is second._runtime and len(first._esm) < 1000
    Runtime.close_all()
    assert sw.RiskExplorer(cohort)._runtime.comm is not None


def test_a_new_scenario_keeps_the_sizes_and_resets_the_dials(send):
    explorer = sw.SimulationExplorer("covariate_A", n_target=30, noise=2, replicates=3)
    send(explorer, "set", name="scenario", value="concept D")
    expected = sw.simulate("concept_D", n_target=30, replicates=3)
    pd.testing.assert_frame_equal(explorer.result.table(), expected.table())
    send(explorer, "tab", name="Code")
    scope = {}
    exec(explorer._page["blocks"][0]["text"], scope)
    pd.testing.assert_frame_equal(scope["result"].table(), expected.table())
