import re
import time

import pytest
from playwright.sync_api import expect

from .harness import open_tab, record

DEMO = """
from shiftwidgets.widgets.explorers.means import demo_arguments
source, targets, keywords = demo_arguments()
"""
# An auditor slow enough for its rounds to be seen, and that counts its fits.
SLOW = """
import time
from sklearn.tree import DecisionTreeRegressor

class Slow(DecisionTreeRegressor):
    fits = 0
    def fit(self, X, y, sample_weight=None):
        Slow.fits += 1
        time.sleep(pause)
        return super().fit(X, y, sample_weight)

keywords["auditor"] = Slow(max_depth=1)
"""
SHOW = "w = sw.AdaptExplorer(source, targets, **keywords)\nw"


def tick(widget, control, option):
    widget.get_by_role("button", name=control).click()
    widget.page.get_by_role("checkbox", name=option, exact=True).click()
    widget.page.keyboard.press("Escape")


def test_the_trace_draws_round_by_round(notebook):
    notebook.python(before=f"{DEMO}{SLOW}pause = 0.15")
    seen = record(notebook.page, ".sw [role=img]", "aria-label")
    widget = notebook.run(SHOW)
    rounds = [
        int(text.split(" over ")[1].split()[0]) for text in seen() if "audit statistic" in text
    ]
    assert len(rounds) >= 3
    assert rounds == sorted(rounds)
    assert rounds[0] < notebook.python("len(w.result.trace())") - 2
    expect(widget.get_by_role("table").first).to_contain_text("mcboost")


def move_the_slider(widget, findings):
    panel = open_tab(widget, "MCBoost")
    expect(panel.get_by_text("stopping threshold", exact=True)).to_be_visible()
    slider = panel.get_by_role("slider", name="Round")
    residuals = panel.get_by_role("img", name="Subgroup residuals").or_(
        panel.get_by_role("img", name="the worst is")
    )
    slider.press("Home")
    expect(panel).to_contain_text("Round 0: the starting model")
    expect(residuals).to_have_accessible_name(re.compile("After round 0"))
    before = residuals.inner_html()
    slider.press("ArrowRight")
    expect(panel).to_contain_text(f"Round 1 (tree): {findings[1]}")
    widget.page.wait_for_function(
        "([node, old]) => node.innerHTML !== old", arg=[residuals.element_handle(), before]
    )


def test_the_slider_shows_each_round_live_and_in_a_saved_page(notebook, page, tmp_path):
    widget = notebook.run(DEMO + SHOW)
    findings = notebook.python("w.result.trace().finding.tolist()")
    move_the_slider(widget, findings)
    path = tmp_path / "report.html"
    notebook.python(before=f"w.save_html({str(path)!r})")
    page.goto(path.as_uri())
    move_the_slider(page.locator(".sw").first, findings)
    for name in ("Errors", "Balance"):
        expect(open_tab(page.locator(".sw").first, name).locator("svg").first).to_be_visible()
    assert path.stat().st_size < 2 * 2**20
    assert not page.blocked + page.errors


def test_a_change_of_target_refits_no_source_model(notebook):
    widget = notebook.run(f"{DEMO}{SLOW}pause = 0\n{SHOW}")
    fits = notebook.python("Slow.fits")
    table = widget.get_by_role("table").first
    expect(table).to_contain_text("graduates")
    tick(widget, "Targets", "graduates")
    expect(table).not_to_contain_text("graduates")
    assert notebook.python("list(w.result.targets)") == ["younger", "self-employed"]
    widget.get_by_role("combobox", name="Chart").select_option("younger, by group")
    expect(table).not_to_contain_text("self-employed")
    assert notebook.python("Slow.fits") == fits > 0


def test_picking_everything_from_nothing_and_the_code_tab(notebook):
    widget = notebook.run(DEMO, "%shift adapt source targets -o w")
    expect(widget).to_contain_text("Pick the outcome")
    widget.get_by_role("combobox", name="Outcome", exact=True).select_option("insurance")
    table = widget.get_by_role("table").first
    expect(table).to_contain_text("mcboost")
    tick(widget, "Methods", "kernel")
    tick(widget, "Groups", "gender")
    widget.get_by_role("combobox", name="Auditor").select_option("tree")
    expect(table).to_contain_text("gender=female")
    notebook.settle()
    code = notebook.open_tab("Code").locator("pre").inner_text()
    assert 'auditor="tree"' in code
    assert notebook.python("result.table().equals(w.result.table())", before=code)


def test_an_invalid_pick_keeps_the_last_result(notebook):
    widget = notebook.run(DEMO + SHOW)
    estimate = notebook.python("float(w.result.table().estimate[0])")
    tick(widget, "Methods", "chen_li_wu")
    expect(widget).to_contain_text("chen_li_wu needs target_weights")
    assert notebook.python("float(w.result.table().estimate[0])") == pytest.approx(estimate)


POLL = """
poll, people = sw.datasets.poll(), sw.datasets.electorate()
census = sw.Margins({name: people[name].value_counts(sort=False) for name in ["age", "education"]})
w = sw.AdaptExplorer(poll, census, outcome="vote")
w
"""


def test_dragging_a_share_moves_the_estimates_before_it_is_let_go(notebook):
    widget, mouse = notebook.run(POLL), notebook.page.mouse
    lead = widget.locator(".sw-lead")
    published = lead.inner_text()
    box = widget.get_by_role("slider", name="education: degree").bounding_box()
    mouse.move(box["x"] + 0.3 * box["width"], box["y"] + box["height"] / 2)
    mouse.down()
    for place in (0.5, 0.7):
        before = lead.inner_text()
        mouse.move(box["x"] + place * box["width"], box["y"] + box["height"] / 2, steps=5)
        expect(lead).not_to_have_text(before)
    mouse.up()
    field = widget.get_by_role("spinbutton", name="education: degree")
    shown = float(field.input_value()) / 100
    met = "float(w.result.weights()[poll.education == 'degree'].sum() / len(poll))"
    deadline = time.monotonic() + 30
    while abs(notebook.python(met) - shown) > 1e-3:
        assert time.monotonic() < deadline
    assert shown == pytest.approx(0.7, abs=0.05)
    widget.get_by_role("button", name="Undo").click()
    expect(lead).to_have_text(published)
    field.fill("40")
    field.press("Enter")
    expect(lead).not_to_have_text(published)
    assert notebook.python(met) == pytest.approx(0.4)
    widget.get_by_role("button", name="As published").click()
    expect(lead).to_have_text(published)
