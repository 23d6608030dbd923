"""The spread between sites, in a live notebook."""

from playwright.sync_api import expect

from .scenes import cell, expect_python_estimate, serious_axe_findings

HOSPITALS = """
import numpy as np, pandas as pd, shiftwidgets as sw
rng = np.random.default_rng(0)
site, x = np.arange(8).repeat(200), rng.normal(size=1600)
table = pd.DataFrame({"site": [f"H{j}" for j in site], "x": x})
table["y"] = x + 2 * (site == 5) + rng.normal(size=1600)
w = sw.RiskExplorer(table, population="site", target="H0", outcome="y", shift="covariate")
w
"""


def test_the_odd_source_stands_out_and_every_site_can_be_the_target(notebook):
    widget = notebook.run(HOSPITALS)
    expect_python_estimate(notebook)
    expect(cell(widget, "H5", "outcome")).to_contain_text("⚠ +1.")
    expect(cell(widget, "H4", "outcome")).not_to_contain_text("⚠")
    expect(notebook.open_tab("Backtest")).to_contain_text("held in 6 of 7 sources")
    assert not serious_axe_findings(notebook.page, ".sw")

    widget.get_by_label("Target", exact=True).select_option(label="(each in turn)")
    expect(widget).to_contain_text("Over 8 targets")
    assert notebook.python("w.result.targets") == [f"H{j}" for j in range(8)]
    assert not serious_axe_findings(notebook.page, ".sw")
