"""The explorers in other hosts than JupyterLab, and on the older kernel."""

import json
import subprocess
import sys
import textwrap

import pytest
from playwright.sync_api import expect

from .harness import open_tab, record, serve, write_notebook
from .scenes import COHORT, GATED, cell, current_row, expect_python_estimate

ADAPT = """
from shiftwidgets.widgets.explorers.means import demo_arguments
source, targets, arguments = demo_arguments()
sw.AdaptExplorer(source, targets, **arguments)
"""
CELLS = [COHORT, ADAPT, "sw.SimulationExplorer(replicates=5)"]


def use_all_three(page):
    risk, adapt, simulation = (page.locator(".sw").nth(at) for at in range(3))
    expect(simulation).to_contain_text("of 5 intervals")
    expect(risk.locator("svg")).to_contain_text("three blocks")
    cell(risk, "urban", "outcome").click()
    expect(current_row(risk)).to_contain_text("outcome: rural")
    expect(open_tab(adapt, "Code")).to_contain_text("estimate_mean")
    simulation.get_by_role("slider", name="Replicates").press("ArrowRight")
    expect(simulation).to_contain_text("of 10 intervals")
    expect(page.locator("[class^=sw-still]:visible")).to_have_count(0)
    expect(page.locator(".jp-OutputArea-child img:visible")).to_have_count(0)


def test_notebook_7(page, server):
    with server.notebook(page, host="notebook") as notebook:
        notebook.run(*CELLS)
        use_all_three(page)


def test_voila(page, tmp_path):
    write_notebook(tmp_path / "app.ipynb", CELLS)
    with serve(tmp_path, "voila", "app.ipynb", "--no-browser", "--Voila.ip=127.0.0.1") as address:
        page.goto(address)
        use_all_three(page)


def test_marimo(page, tmp_path):
    cells = [*CELLS, "w.result.chart('test')"]
    functions = (f"@app.cell\ndef _():\n{textwrap.indent(code, '    ')}\n" for code in cells)
    (tmp_path / "app.py").write_text(f"import marimo\napp = marimo.App()\n{''.join(functions)}")
    command = ("marimo", "run", "app.py", "--headless", "--host", "127.0.0.1")
    with serve(tmp_path, *command, MARIMO_SERVER_SKIP_UPDATE_CHECK="1") as address:
        page.goto(address)
        use_all_three(page)
        expect(page.locator(".sw").nth(3).locator("svg")).to_contain_text("test statistic")


@pytest.fixture
def ipykernel_6(server, tmp_path):
    install = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", str(tmp_path)]
    subprocess.run([*install, "ipykernel==6.31.0", "nest_asyncio"], check=True)
    spec = server.folder / ".jupyter_data_dir/kernels/six/kernel.json"
    spec.parent.mkdir(parents=True)
    argv = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    fields = {"argv": argv, "display_name": "six", "language": "python"}
    spec.write_text(json.dumps({**fields, "env": {"PYTHONPATH": str(tmp_path)}}))
    return "six"


def test_ipykernel_6(page, server, ipykernel_6, tmp_path):
    with server.notebook(page, kernel=ipykernel_6) as notebook:
        assert notebook.python("__import__('ipykernel').__version__").startswith("6.")
        notebook.run(*CELLS)
        use_all_three(page)
        labels, gate = record(page, ".sw-status-label"), tmp_path / "gate"
        widget = notebook.run(GATED.format(pause=0.1, gate=repr(str(gate))))
        assert len({label for label in labels() if label.startswith("Fold")}) >= 3
        gate.touch()
        cell(widget, "urban", "outcome").click()
        widget.get_by_role("button", name="Cancel").click()
        expect(widget).to_contain_text("Cancelled")
        gate.unlink()
        expect_python_estimate(notebook)


def test_the_other_tests_run_on_ipykernel_7(notebook):
    assert notebook.python("__import__('ipykernel').version_info[0]") >= 7
