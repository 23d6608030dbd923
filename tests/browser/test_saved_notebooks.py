"""Notebooks that are saved, reopened, converted or reloaded."""

import json
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from .harness import PANEL, environment, write_notebook
from .scenes import COHORT, GATED, cell, current_row, expect_python_estimate


def expect_static_copy(page, text):
    still = page.locator("[class^=sw-still]").first
    expect(still.get_by_role("table")).to_contain_text(text)
    chart = page.locator("img[src^='data:image/png']").first
    expect(chart).to_be_visible()
    assert chart.evaluate("image => image.naturalWidth") > 300


@pytest.mark.parametrize("trusted", [True, False])
def test_a_reopened_notebook_shows_the_last_state(notebook, server, page, trusted):
    cell(notebook.run(COHORT), "urban", "outcome").click()
    expect(notebook.page.locator("[class^=sw-still]")).to_contain_text("outcome: rural")
    notebook.command("docmanager:save")
    saved = json.loads(notebook.path.read_text())
    # No kernel, and no widget state, as with JupyterLab's default settings.
    saved["metadata"] = {}
    path = server.folder / f"reopened-{trusted}.ipynb"
    path.write_text(json.dumps(saved))
    if trusted:
        sign = [sys.executable, "-m", "nbformat.sign", str(path)]
        subprocess.run(sign, env=environment(server.folder), check=True)
    page.goto(server.url(path.name))
    page.get_by_role("button", name="No Kernel", exact=True).first.wait_for()
    page.keyboard.press("Escape")
    expect_static_copy(page, "outcome: rural")
    page.evaluate(
        f"async () => {{ await {PANEL}.sessionContext.changeKernel({{name: 'python3'}}) }}"
    )
    if trusted:
        expect(page.get_by_text("model not found")).to_have_count(1)
    expect(page.get_by_text("model not found")).to_be_hidden()
    page.evaluate(f"async () => {{ await {PANEL}.sessionContext.shutdown() }}")


def test_saved_widget_state_shows_the_figures_and_says_that_python_is_gone(page, server):
    with server.notebook(page) as notebook:
        notebook.run(COHORT)
        notebook.command("docmanager:save")
    page.goto(server.url(notebook.path.name))
    expect(current_row(notebook.widget)).to_contain_text("three blocks")
    cell(notebook.widget, "urban", "outcome").click()
    expect(notebook.widget).to_contain_text("Waiting for Python")


@pytest.mark.parametrize("as_jupyterlab", [[], ["--sanitize-html"]])
def test_nbconvert_shows_the_final_table_and_chart(page, tmp_path, as_jupyterlab):
    cells = [COHORT, "w.shift = 'covariate'", "w.result", "w.result.chart('folds')"]
    write_notebook(tmp_path / "study.ipynb", cells)
    convert = [sys.executable, "-m", "nbconvert", "--execute", "--to", "html", "study.ipynb"]
    subprocess.run([*convert, *as_jupyterlab], cwd=tmp_path, env=environment(tmp_path), check=True)
    page.goto((tmp_path / "study.html").as_uri())
    expect_static_copy(page, "covariate")
    expect(page.locator("img[src^='data:image/png']")).to_have_count(3)
    assert "<" not in page.locator("body").inner_text()
    described = page.get_by_role("img", name="Estimates by fold")
    expect(described).to_have_count(0 if as_jupyterlab else 1)


def test_reloading_in_mid_fit_recovers(page, server, tmp_path):
    gate = tmp_path / "gate"
    with server.notebook(page) as notebook:

        def reload_then_release():
            notebook.command("docmanager:save")
            page.reload()
            expect(page.locator(".jp-Cell")).to_have_count(1)
            gate.unlink()

        gate.touch()
        notebook.start(GATED.format(pause=0, gate=repr(str(gate))))
        expect(notebook.widget).to_contain_text("Interrupt the kernel")
        reload_then_release()
        expect(current_row(notebook.widget)).to_contain_text("covariate")

        gate.touch()
        cell(notebook.widget, "urban", "outcome").click()
        expect(notebook.widget.get_by_role("button", name="Cancel")).to_be_visible()
        reload_then_release()
        expect(current_row(notebook.widget)).to_contain_text("outcome: rural")
        expect_python_estimate(notebook)


def test_ten_widgets_run_three_times_stay_under_3_mb(page, server):
    with server.notebook(page) as notebook:
        for _ in range(3):
            notebook.run(*[COHORT] * 10)
        expect(page.locator(".sw table")).to_have_count(10)
        notebook.command("docmanager:save")
        saved = json.loads(notebook.path.read_text())
        assert saved["metadata"]["widgets"], "the size is to include the saved widget state"
        print(f"notebook size: {notebook.path.stat().st_size:,} bytes")
        assert notebook.path.stat().st_size < 3_000_000


def test_what_is_saved_after_a_reload_is_what_is_on_screen(page, server):
    with server.notebook(page) as notebook:
        notebook.run(COHORT)
        notebook.command("docmanager:save")
        page.reload()
        expect(current_row(notebook.widget)).to_contain_text("three blocks")
        cell(notebook.widget, "urban", "outcome").click()
        expect(page.locator("[class^=sw-still]")).to_contain_text("outcome: rural")
        notebook.command("docmanager:save")
        still = json.loads(notebook.path.read_text())["cells"][0]["outputs"][1]
        assert "outcome: rural" in "".join(still["data"]["text/html"])
