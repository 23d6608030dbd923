"""The explorer and the charts, from a plain script."""

import json

import pandas as pd
import pytest

import shiftwidgets as sw

from ..means.tables import STUDY, people

ODD = "</script><img onerror=x> it's a.b[0]"


@pytest.fixture(scope="module")
def result():
    targets = {ODD: people(300, 6, 1), 7: people(300, 40, 2)}
    options = {"method": "all", "by": "sex", "target_weights": "weight"}
    return sw.estimate_mean(people(800), targets, **STUDY, **options)


def test_the_explorer_gives_the_functions_result(source, target):
    options = {**STUDY, "method": ["ipsw", "mcboost"], "by": ["sex"], "target_weights": "weight"}
    for targets in (target, {"a": target, 2: source}):
        explorer = sw.AdaptExplorer(source, targets, **options)
        expected = sw.estimate_mean(source, targets, **options)
        pd.testing.assert_frame_equal(explorer.result.table(), expected.table())
        explorer.close()


def test_the_explorer_waits_for_what_is_missing_and_refuses_what_is_wrong(source, target):
    lettered = source.assign(died=source.died.map({0: "A", 1: "B"}))
    assert sw.AdaptExplorer(source, target).result is None
    assert sw.AdaptExplorer(lettered, target, outcome="died").result is None
    picked = sw.AdaptExplorer(
        lettered.assign(id=source.index), target.assign(id=0), outcome="died", positive="B"
    )
    assert [field.name for field in picked.result.source.fields] == [
        "age",
        "sex",
        "place",
        "weight",
    ]
    with pytest.raises(ValueError, match="trim has no effect"):
        sw.AdaptExplorer(source, target, outcome="died", trim=0.9)


@pytest.mark.parametrize(
    "kind", ["estimates", "errors", "trace", "calibration", "balance", "overlap"]
)
def test_every_chart_is_valid_and_draws(result, kind, tmp_path):
    result.chart(kind).save(tmp_path / "chart.svg")
    drawing = (tmp_path / "chart.svg").read_text()
    assert "role-mark" in drawing
    assert "<img" not in drawing


def test_the_main_chart_holds_the_tables_figures_and_cautions(result):
    lines = result.chart(target=7).data.set_index("label")
    row = result.table().query("target == 7 and group == 'all' and method == 'mcboost'").iloc[0]
    line = lines.loc["all · mcboost"]
    assert (line.estimate, line.ci_low) == (row.estimate, row.ci_low)
    assert "not covered" in line.remark


def test_a_report_holds_names_as_text_and_no_rows(result, tmp_path):
    page = result.save_html(tmp_path / "report.html").read_text()
    assert "<img onerror" not in page
    assert not any(json.dumps(age)[:9] in page for age in people(800).age[:50])
