"""The simulation explorer in JupyterLab."""

from playwright.sync_api import expect

from .harness import record


def test_violins_and_the_counter_fill_in_and_follow_a_slider(notebook):
    counts = record(notebook.page, ".sw-tiles dd:not(.sw-value)")
    violins = record(notebook.page, ".sw-drawing", "aria-label")
    widget = notebook.run("%shift simulate covariate_A --replicates 50 -o w")
    expect(widget).to_contain_text("of 50 intervals")
    assert len(counts()) >= 3 and len(violins()) >= 3

    widget.get_by_role("slider", name="Violation").press("End")
    expect(widget).to_contain_text("but with violation 2")
    assert notebook.python("w.result.settings['violation']") == 2
    covered = notebook.python(
        "int(w.result.draws().query('method == \"efficient\"').covered.sum())"
    )
    assert covered < 10
    expect(notebook.open_tab("Coverage")).to_contain_text(f"{covered} of 50 intervals")


def test_error_curves_fill_in(notebook):
    curves = record(notebook.page, ".sw-drawing", "aria-label")
    widget = notebook.run(
        "sw.SimulationExplorer('adaptability', n_source=300, intensity=[0, 0.5, 1], replicates=1)"
    )
    expect(widget.locator("svg")).to_contain_text("tree propensity")
    assert len(curves()) >= 2
