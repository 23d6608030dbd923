"""Cells and checks that several browser tests share."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

COHORT = """
import shiftwidgets as sw
cohort = sw.datasets.cohort()
w = sw.RiskExplorer(cohort, population="site", target="peri-urban", outcome="hiv", model="score",
                    shift=sw.datasets.cohort_shift())
w
"""

# A learner that takes `pause` seconds a fit, and waits for as long as the file `gate` exists.
GATED = """
import os, time
import shiftwidgets as sw
from sklearn.linear_model import LogisticRegression

class Gated(LogisticRegression):
    def fit(self, X, y, sample_weight=None):
        time.sleep({pause})
        while {gate} and os.path.exists({gate}):
            time.sleep(0.02)
        return super().fit(X, y, sample_weight)

w = sw.RiskExplorer(sw.datasets.cohort().dropna(), population="site", target="peri-urban",
                    outcome="hiv", model="score", features=["age", "marker"], shift="covariate",
                    propensity_learner=Gated(), n_jobs=1)
w
"""


def cell(widget, population, block):
    return widget.locator(f'[role=gridcell][aria-label^="{population}, {block}"]')


def current_row(widget):
    return widget.locator("table tr[aria-current]")


def shown_estimate(widget):
    return float(current_row(widget).locator(".sw-number").first.inner_text())


def expect_python_estimate(notebook):
    """The figure on screen is the one that `w.result` holds."""
    estimate = notebook.python("float(w.result.table().estimate.iloc[-1])")
    notebook.settle()
    expect(current_row(notebook.widget)).to_be_visible()
    assert shown_estimate(notebook.widget) == pytest.approx(estimate, abs=5.1e-4)


def serious_axe_findings(page, selector):
    options = {"resultTypes": ["violations"]}
    violations = Axe().run(page, context=selector, options=options).response["violations"]
    return [
        (
            violation["id"],
            [node["failureSummary"] + node["html"] for node in violation["nodes"]][:2],
        )
        for violation in violations
        if violation["impact"] in ("serious", "critical")
    ]
