"""Every explorer and tab, for keyboards and screen readers, in both themes."""

import pytest
from playwright.sync_api import expect

from .harness import tab_names
from .scenes import COHORT, serious_axe_findings

EXPLORERS = {
    "risk": COHORT.replace('model="score"', 'model=["score", "old_score"], by="sex"'),
    "adapt": "%shift adapt",
    "simulation": "%shift simulate --replicates 10",
}


@pytest.fixture(scope="module", params=["dark", "light"])
def theme(request, shared_notebook):
    shared_notebook.set_theme(request.param)
    yield request.param
    shared_notebook.set_theme("light")


@pytest.mark.parametrize("explorer", EXPLORERS)
def test_no_serious_axe_finding_on_any_tab(theme, notebook, explorer):
    widget = notebook.run(EXPLORERS[explorer])
    widget.get_by_role("button", name="Options").click()
    for name in tab_names(widget):
        panel = notebook.open_tab(name)
        for chart in panel.get_by_role("img").all():
            assert len(chart.get_attribute("aria-label")) > 20
        whole = name in ("Estimates", "Cells")
        assert not serious_axe_findings(notebook.page, ".sw" if whole else ".sw-panel"), name
    ink = widget.evaluate("e => getComputedStyle(e).color")
    assert (int(ink[4:].split(",")[0]) > 200) == (theme == "dark")


def test_the_tab_key_reaches_every_part(notebook):
    widget = notebook.run(COHORT)
    keyboard = notebook.page.keyboard
    widget.get_by_role("combobox").first.focus()
    reached = []
    while widget.evaluate("e => e.contains(document.activeElement)") and len(reached) < 60:
        reached.append(
            notebook.page.evaluate("document.activeElement.role ?? document.activeElement.tagName")
        )
        keyboard.press("Tab")
    assert len(reached) < 60, "the focus is trapped"
    assert {"SELECT", "BUTTON", "gridcell", "tab", "tabpanel"} <= set(reached)
    assert reached.count("gridcell") == reached.count("tab") == 1
    widget.get_by_role("tab").first.press("ArrowRight")
    expect(widget.get_by_role("tabpanel", name="Calibration")).to_be_visible()
    widget.get_by_role("button", name="Block lab").press("Enter")
    assert not serious_axe_findings(notebook.page, ".sw")
    keyboard.press("Escape")
    expect(widget.get_by_role("button", name="Block lab")).to_be_focused()
