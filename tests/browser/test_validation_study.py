"""A validation study, in a live notebook."""

from playwright.sync_api import expect

from .scenes import serious_axe_findings

STUDY = """
%load_ext shiftwidgets
import shiftwidgets as sw
patients = sw.datasets.recurrence()[:400].drop(columns="cohort")
%shift risk patients --outcome status --positive recurrence --time years --horizon 5 \\
    --model risk --loss mean brier --by grade -o w
"""


def test_one_censored_cohort_goes_from_the_table_to_its_curves(notebook):
    widget = notebook.run(STUDY)
    expect(widget).to_contain_text("risk of recurrence by time 5")
    widget.get_by_label("Horizon").fill("3")
    widget.get_by_label("Horizon").press("Enter")
    expect(widget).to_contain_text("by time 3")
    risk = notebook.python("float(w.result.table().estimate[0])")
    expect(widget).to_contain_text(f"{risk:.3f}")
    expect(notebook.open_tab("Decisions")).to_contain_text("treat all")
    assert not serious_axe_findings(notebook.page, ".sw")
    expect(notebook.open_tab("Calibration")).to_contain_text("Out of fold")
    expect(notebook.open_tab("Groups")).to_contain_text("grade=high minus grade=low")
    assert not serious_axe_findings(notebook.page, ".sw")
