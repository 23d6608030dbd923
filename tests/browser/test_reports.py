"""Saved pages, opened from file:// with no network and no Python."""

import pytest
from playwright.sync_api import expect

import shiftwidgets as sw

from .harness import open_tab, tab_names
from .scenes import cell, serious_axe_findings, shown_estimate

ARGUMENTS = {"population": "site", "target": "peri-urban", "outcome": "hiv", "model": "score"}
NAMES = ["<img src=x onerror=alert(1)>", "</script>", "a.b", "x[0]", "it's", "年齢", 7]


def visit(page, path):
    page.goto(path.as_uri())
    expect(page.locator(".sw svg").first).to_be_visible()
    return page.locator(".sw").first


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    cohort = sw.datasets.cohort()
    explorer = sw.RiskExplorer(cohort[cohort.site != "rural"], **ARGUMENTS, shift="covariate")
    return sw.save_report(
        tmp_path_factory.mktemp("reports") / "report.html",
        "## Our findings\n\nThe model is **good**. <script>alert(1)</script>",
        explorer,
        sw.simulate("covariate_A", replicates=10),
        explorer.result.chart("plan"),
        title="Evaluation",
    )


def test_a_report_holds_text_and_several_items_in_one_small_file(page, report):
    visit(page, report)
    expect(page.get_by_role("heading", name="Our findings")).to_be_visible()
    expect(page.locator(".sw svg")).to_have_count(3)
    for stated in ("<script>alert(1)", "urban 3,000", "Seed", "is distributed", sw.__version__):
        expect(page.locator("main")).to_contain_text(stated)
    assert report.stat().st_size < 2_000_000
    assert not page.blocked and not page.errors


def test_the_saved_grid_gives_what_python_would(page, report):
    widget = visit(page, report)
    cell(widget, "urban", "features").click()
    expect(cell(widget, "urban", "features")).to_have_attribute("aria-selected", "true")
    cohort = sw.datasets.cohort()
    cohort = cohort[cohort.site != "rural"]
    shift = sw.estimate_risk(cohort, **ARGUMENTS, shift="covariate").shifts["covariate"]
    expected = sw.estimate_risk(cohort, **ARGUMENTS, shift=shift.toggle("urban", "features"))
    assert shown_estimate(widget) == pytest.approx(expected.table().estimate[1], abs=5.1e-4)


def test_tabs_tooltips_and_the_sensitivity_slider_work(page, report):
    widget = visit(page, report)
    widget.locator(".mark-symbol path").last.hover()
    expect(widget.get_by_role("tooltip")).to_contain_text("is distributed in urban")
    with page.expect_download() as download:
        widget.get_by_role("button", name="as PNG").click()
    assert download.value.path().read_bytes().startswith(b"\x89PNG")
    for name in tab_names(widget):
        expect(open_tab(widget, name)).not_to_contain_text("needs Python")
    panel = open_tab(widget, "Sensitivity")
    expect(panel).to_contain_text("stands")
    panel.get_by_role("slider").press("End")
    expect(panel).to_contain_text("cannot be claimed")
    assert not page.errors


def test_a_cell_that_was_not_computed_says_so(page, tmp_path):
    result = sw.estimate_risk(sw.datasets.cohort(), **ARGUMENTS, shift=sw.datasets.cohort_shift())
    widget = visit(page, result.save_html(tmp_path / "few.html", max_designs=2))
    expect(cell(widget, "urban", "outcome")).to_contain_text("needs Python")
    cell(widget, "urban", "outcome").click()
    expect(widget).to_contain_text("was not computed for the report")
    expect(cell(widget, "urban", "outcome")).to_have_attribute("aria-selected", "true")


def test_printing_can_show_every_tab_and_hides_the_buttons(page, report):
    widget = visit(page, report)
    widget.get_by_role("button", name="Show every tab").click()
    page.emulate_media(media="print")
    expect(widget.get_by_role("heading", name="Overlap")).to_be_visible()
    expect(widget.get_by_role("button", name="as PNG")).to_have_count(0)
    assert page.pdf().startswith(b"%PDF")


def test_without_scripts_a_report_still_has_its_table_and_chart(browser, report):
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto(report.as_uri())
        expect(page.get_by_role("table").first).to_contain_text("target only")
        expect(page.get_by_role("img", name="Forest plot")).to_be_visible()


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_a_report_passes_axe(page, report, theme):
    page.emulate_media(color_scheme=theme)
    visit(page, report)
    assert not serious_axe_findings(page, "html")


def test_awkward_names_stay_text(page, notebook, tmp_path):
    code = f"""
import numpy as np, pandas as pd
rng, names = np.random.default_rng(0), {NAMES!r}
odd = pd.DataFrame(rng.normal(size=(300, 7)), columns=names)
odd["<b>site"] = np.resize(names[:3], 300)
grid = sw.Shift({{names[1]: names[:3], "<i>": names[4:]}}, {{"<i>": names[1:3]}})
w = sw.RiskExplorer(odd, population="<b>site", target=names[0], outcome=7, model="x[0]",
                    shift=grid)
w.save_html({str(tmp_path / "odd.html")!r}, title=names[1])
w"""
    dialogs = []
    page.on("dialog", dialogs.append)
    live = notebook.run(code)
    for widget in (live, visit(page, tmp_path / "odd.html")):
        for name in NAMES:
            expect(widget.get_by_role("grid")).to_contain_text(str(name))
        cell(widget, "a.b", "<i>").click()
        expect(widget.locator("svg")).to_contain_text("<i>: </script>")
        expect(widget.locator("img, i")).to_have_count(0)
    text = notebook.open_tab("Code").locator("code").text_content()
    assert notebook.python("result.table().equals(w.result.table())", before=text)
    expect(notebook.page.locator("img[src=x]")).to_have_count(0)
    assert not dialogs and not page.errors


def test_both_notices_show_and_both_go_on_going_back(page, tmp_path):
    result = sw.estimate_risk(sw.datasets.cohort(), **ARGUMENTS, shift=sw.datasets.cohort_shift())
    widget = visit(page, result.save_html(tmp_path / "few.html", max_designs=2))
    cell(widget, "registry", "baseline").click()
    cell(widget, "urban", "outcome").click()
    for notice in ("was not computed", "not the design that the author reported"):
        expect(widget).to_contain_text(notice)
    widget.get_by_role("button", name="Back to the reported design").click()
    expect(widget.locator(".sw-headline .sw-note")).to_have_count(0)


@pytest.mark.parametrize("width", [390, 620, 1400])
def test_intervals_have_room_at_any_width(page, report, width):
    page.set_viewport_size({"width": width, "height": 1300})
    widget = visit(page, report)
    longest = "bars => Math.max(...bars.map(bar => bar.getBoundingClientRect().width))"
    expect(widget.locator(".mark-symbol path").first).to_be_visible()
    assert widget.locator(".mark-rule.role-mark line").evaluate_all(longest) > 180
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_a_printed_page_has_every_column_and_note(page, report):
    page.set_viewport_size({"width": 680, "height": 1000})
    widget = visit(page, report)
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert widget.locator(".sw-table").evaluate("e => e.scrollWidth <= e.clientWidth")
    expect(
        widget.get_by_text("No features were named").or_(widget.locator("details p")).first
    ).to_be_visible()


def test_long_labels_leave_room_for_the_marks(page, tmp_path):
    page.set_viewport_size({"width": 320, "height": 1300})
    widget = visit(page, sw.simulate("covariate_B", replicates=5).save_html(tmp_path / "s.html"))
    violin = widget.locator(".mark-area path").first
    expect(violin).to_be_visible()
    assert violin.bounding_box()["width"] > 20


def test_a_phone_shows_every_feature_and_figure_without_scrolling_sideways(page, tmp_path):
    cohort = sw.datasets.cohort().dropna()
    more = {f"a_long_feature_name_{at}": (cohort.age * at) % 7 for at in range(2, 22)}
    asked = {"population": "site", "target": "urban", "outcome": "hiv", "model": "score"}
    result = sw.estimate_risk(cohort.assign(**more), **asked, shift="covariate")
    page.set_viewport_size({"width": 390, "height": 1300})
    widget = visit(page, result.save_html(tmp_path / "r.html", max_designs=1))
    hides = "all => all.some(e => e.scrollWidth > e.clientWidth + 1)"
    assert not widget.locator(".sw-chip, .sw-table").evaluate_all(hides)
    assert widget.locator(".sw-chips").first.evaluate("e => e.scrollHeight <= e.clientHeight")
