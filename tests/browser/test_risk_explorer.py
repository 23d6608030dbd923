"""The risk explorer in JupyterLab."""

import pytest
from playwright.sync_api import expect

from .harness import record
from .scenes import COHORT, GATED, cell, current_row, expect_python_estimate


@pytest.fixture
def widget(notebook):
    return notebook.run(COHORT)


def test_demo_runs_offline(notebook):
    widget = notebook.run("%load_ext shiftwidgets", "%shift demo -o w")
    expect(widget.get_by_role("grid")).to_be_visible()
    expect(widget.get_by_role("img", name="Forest plot").locator("svg")).to_be_visible()
    expect_python_estimate(notebook)
    expect(notebook.page.locator("[class^=sw-still]")).to_be_hidden()


def test_a_click_changes_the_grid_in_python_and_the_figures(notebook, widget):
    before = current_row(widget).inner_text()
    cell(widget, "urban", "outcome").click()
    expect(cell(widget, "urban", "outcome")).to_have_attribute("aria-selected", "false")
    assert notebook.python("w.shift.shared['outcome']") == ("rural",)
    expect(current_row(widget)).not_to_have_text(before, use_inner_text=True)
    expect_python_estimate(notebook)
    # Target-only, the first grid and the new one.
    expect(widget.locator(".sw-drawing .mark-symbol path")).to_have_count(3)


def test_keys_change_the_grid_and_do_not_reach_the_notebook(notebook, widget):
    keyboard = notebook.page.keyboard
    cell(widget, "registry", "baseline").focus()
    for key in ("ArrowDown", "ArrowRight", "ArrowRight", "b", "Space"):
        keyboard.press(key)
    expect(cell(widget, "rural", "outcome")).to_have_attribute("aria-selected", "false")
    expect(cell(widget, "rural", "outcome")).to_be_focused()
    assert notebook.python("w.shift.shared['outcome']") == ("urban",)
    expect_python_estimate(notebook)
    expect(notebook.page.locator(".jp-Cell")).to_have_count(1)
    keyboard.press("Control+z")
    expect(cell(widget, "rural", "outcome")).to_have_attribute("aria-selected", "true")
    assert notebook.python("w.shift == sw.datasets.cohort_shift()")


def test_columns_and_blocks_move_by_drag_and_by_keyboard(notebook, widget):
    def block(name):
        return widget.get_by_role("toolbar", name=f"Columns: {name}")

    block("baseline").get_by_text("partners").drag_to(block("lab"))
    expect(block("lab")).to_contain_text("partners")
    assert notebook.python("w.shift.blocks['lab']") == ("marker", "partners")

    block("lab").get_by_text("partners").press("Shift+ArrowLeft")
    expect(block("baseline").get_by_text("partners")).to_be_focused()
    for key in ("Enter", "ArrowUp", "Enter"):
        notebook.page.keyboard.press(key)
    expect(block("unused")).to_contain_text("partners")
    assert notebook.python("w.shift.blocks['baseline']") == ("age", "sex")

    widget.get_by_role("button", name="+ Block").click()
    widget.get_by_role("button", name="Block block 4").click()
    widget.get_by_role("textbox").fill("history")
    notebook.page.keyboard.press("Enter")
    history = widget.get_by_role("button", name="Block history")
    history.drag_to(block("lab"))
    expect(widget.get_by_role("columnheader").nth(2)).to_contain_text("history")
    assert notebook.python("list(w.shift.blocks)") == ["baseline", "history", "lab", "outcome"]
    history.click()
    widget.get_by_role("button", name="Remove block").click()
    expect(history).to_have_count(0)
    expect_python_estimate(notebook)


def test_an_invalid_edit_keeps_the_grid_and_the_result(notebook, widget):
    before = current_row(widget).inner_text()
    widget.get_by_role("button", name="marker", exact=True).click()
    widget.get_by_role("button", name="Move to baseline").click()
    expect(widget.get_by_role("alert")).to_contain_text('"registry" cannot share')
    expect(widget.get_by_role("toolbar", name="Columns: lab")).to_contain_text("marker")
    expect(current_row(widget)).to_have_text(before, use_inner_text=True)
    assert notebook.python("w.shift == sw.datasets.cohort_shift()")


def test_folds_stream_and_run_all_gives_later_cells_the_result(notebook):
    labels = record(notebook.page, ".sw-status-label")
    charts = record(notebook.page, ".sw-drawing", "aria-label")
    notebook.run(GATED.format(pause=0.2, gate="None"), "print(len(w.result.table()))")
    assert len({label for label in labels() if label.startswith("Fold")}) >= 3
    assert len([text for text in charts() if text.startswith("Estimates by fold")]) >= 2
    assert notebook.outputs()[-1]["text"] == "2\n"
    expect_python_estimate(notebook)


def test_cancel_returns_to_the_last_result(notebook, tmp_path):
    gate = tmp_path / "gate"
    widget = notebook.run(GATED.format(pause=0, gate=repr(str(gate))))
    before = notebook.python("w.result.table().estimate.tolist()")
    gate.touch()
    cell(widget, "urban", "outcome").click()
    widget.get_by_role("button", name="Cancel").click()
    expect(widget).to_contain_text("Cancelled")
    expect(cell(widget, "urban", "outcome")).to_have_attribute("aria-selected", "true")
    assert notebook.python("w.result.table().estimate.tolist()") == before
    gate.unlink()
    widget.get_by_role("button", name="Redo").click()
    expect(cell(widget, "urban", "outcome")).to_have_attribute("aria-selected", "false")
    assert notebook.python("w.result.table().estimate.tolist()") != before


def test_kernel_interrupt_stops_the_first_fit(notebook, tmp_path):
    gate = tmp_path / "gate"
    gate.touch()
    notebook.start(GATED.format(pause=0, gate=repr(str(gate))))
    expect(notebook.widget).to_contain_text("Interrupt the kernel to stop")
    notebook.command("notebook:interrupt-kernel")
    notebook.wait()
    expect(notebook.widget).to_contain_text("Cancelled")
    assert notebook.python("w.result") is None
    gate.unlink()
    notebook.widget.get_by_role("button", name="Run", exact=True).click()
    expect(current_row(notebook.widget)).to_be_visible()
    expect_python_estimate(notebook)


def test_the_code_tab_reproduces_the_table(notebook, widget):
    cell(widget, "rural", "outcome").click()
    widget.get_by_role("combobox", name="Loss").select_option("auc")
    expect(widget.get_by_role("figure")).to_contain_text("AUC of score")
    panel = notebook.open_tab("Code")
    notebook.page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    panel.get_by_role("button", name="Copy").click()
    expect(panel.get_by_role("button", name="Copied")).to_be_visible()
    code = notebook.page.evaluate("navigator.clipboard.readText()")
    assert code == panel.locator("code").text_content()
    assert notebook.python("result.table().equals(w.result.table())", before=code)


def test_a_bare_magic_is_completed_with_the_pickers(notebook):
    widget = notebook.run("df = sw.datasets.health_insurance()", "%shift risk df -o w")
    expect(widget).to_contain_text("pick the target")
    for name, choice in {"Outcome": "insurance", "Target": "west"}.items():
        widget.get_by_role("combobox", name=name).select_option(choice)
    expect(widget).to_contain_text("Mean of insurance in west")
    mean = notebook.python("float((df.insurance[df.region == 'west'] == 'yes').mean())")
    assert notebook.python("float(w.result.table().estimate[0])") == pytest.approx(mean)
    widget.get_by_role("button", name="Options").click()
    widget.get_by_role("button", name="Subgroups: none").click()
    widget.get_by_role("checkbox", name="gender").check()
    notebook.page.keyboard.press("Escape")
    expect(notebook.open_tab("Groups")).to_contain_text("female")


def test_analyses_open_on_request(notebook, widget):
    expect(cell(widget, "rural", "lab")).not_to_contain_text("gain")
    expect(notebook.open_tab("Cells")).to_contain_text("Picking the grid")
    expect(cell(widget, "rural", "lab")).to_contain_text("gain")
    panel = notebook.open_tab("Sensitivity")
    panel.get_by_role("spinbutton").fill("0.18")
    notebook.page.keyboard.press("Enter")
    expect(panel).to_contain_text("“the Brier score is below 0.18” stands")
    panel.get_by_role("slider").press("End")
    expect(panel).to_contain_text("“the Brier score is below 0.18” cannot be claimed")


def test_a_chart_draws_offline_and_exports(notebook, tmp_path):
    notebook.run(COHORT.removesuffix("w\n") + "w.result.chart() & w.result.chart('test')")
    expect(notebook.widget.locator("svg")).to_contain_text("target only")
    for kind, start in {"SVG": b"<svg", "PNG": b"\x89PNG"}.items():
        with notebook.page.expect_download() as download:
            notebook.widget.get_by_role("button", name=f"as {kind}").click()
        assert download.value.path().read_bytes().startswith(start)


def test_an_explorer_inside_a_container_starts_by_itself(notebook):
    widget = notebook.run(COHORT.removesuffix("w\n") + "import ipywidgets; ipywidgets.VBox([w])")
    expect(current_row(widget)).to_contain_text("three blocks")


def test_forty_populations_and_200_columns_fit_a_narrow_cell(notebook):
    widget = notebook.run(
        """
import numpy as np, pandas as pd
rng = np.random.default_rng(0)
wide = pd.DataFrame(rng.normal(size=(1200, 200))).add_prefix("a_rather_long_column_name_")
wide["site"] = [f"{'The Royal and Ancient Infirmary ' * 3}{row % 40}" for row in range(1200)]
wide["y"] = rng.normal(size=1200)
w = sw.RiskExplorer(wide, population="site", target=wide.site[0], outcome="y",
                    features=list(wide)[:100], shift="feature_concept")
w.layout.width = "700px"
w"""
    )
    expect(widget.get_by_role("gridcell")).to_have_count(80)
    assert widget.evaluate("e => e.scrollWidth <= e.clientWidth && e.clientWidth <= 700")
    assert widget.bounding_box()["height"] < 1300
    last = widget.get_by_role("gridcell").nth(78)
    last.click()
    expect(last).to_have_attribute("aria-selected", "false")
