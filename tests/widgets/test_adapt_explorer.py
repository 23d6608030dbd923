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


def test_edited_margins_give_the_result_of_the_code_shown(source, send):
    margins = sw.Margins({"sex": {"female": 520, "male": 480}, "age": 50})
    explorer = sw.AdaptExplorer(source, margins, outcome="died")
    first = explorer.result.table()
    for share in (0.6, 0.7, 0.8):
        assert not send(explorer, "margin", name="0", at=0, values=[share, 1 - share], gesture=1)
    weights = explorer.result.weights()
    assert weights[source.sex == "female"].sum() == pytest.approx(0.8 * len(source))
    names = {"source": source}
    exec(explorer._code(explorer._history.present), names)
    pd.testing.assert_frame_equal(names["result"].table(), explorer.result.table())
    assert "cannot be met" in send(explorer, "margin", name="0", at=1, values=[500], gesture=2)
    send(explorer, "undo")
    pd.testing.assert_frame_equal(explorer.result.table(), first)


def test_a_feature_that_a_target_names_differently_is_pointed_out(source, target):
    explorer = sw.AdaptExplorer(source, target.rename(columns={"age": "years"}), outcome="died")
    assert any(note.serious and '"age"' in note.text for note in explorer.result.notes)


def test_many_outcomes_and_bare_weights_are_drawn_and_saved(tmp_path):
    poll = sw.datasets.poll(600)
    census = sw.Counts(sw.datasets.electorate()[["age", "sex"]].value_counts())
    options = {"outcome": ["vote", "income", "volunteers"], "method": ["raking", "mcboost"]}
    result = sw.estimate_mean(poll, {"all": census, "us": poll}, **options, by="sex")
    assert len(result.chart().vconcat) == 2
    for each in (result, sw.estimate_mean(poll, census)):
        each.chart("weights").save(tmp_path / "chart.svg")
        assert each.summary()[:30] in each.save_html(tmp_path / "page.html").read_text()
