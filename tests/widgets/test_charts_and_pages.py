"""Charts and saved pages, without a browser."""

import base64
import gzip
import json
import pickle
import re

import altair as alt
import numpy as np
import pandas as pd
import pytest

import shiftwidgets as sw
from shiftwidgets.charts import risk, simulation
from shiftwidgets.data import numbers
from shiftwidgets.widgets.core.view import bundle

COHORT = {"population": "site", "target": "peri-urban", "outcome": "hiv"}


@pytest.fixture(scope="module")
def result():
    arguments = {"model": ["score", "old_score"], "by": "sex", "shift": sw.datasets.cohort_shift()}
    return sw.estimate_risk(sw.datasets.cohort(), **COHORT, **arguments)


def saved_items(path):
    encoded = re.search(r'type="text/plain">([^<]*)<', path.read_text("utf-8"))[1]
    return json.loads(gzip.decompress(base64.b64decode(encoded)))


@pytest.mark.parametrize("kind", risk.CHARTS)
def test_every_risk_chart_is_valid_and_exports(result, kind, tmp_path):
    if kind == "labels":
        table = sw.datasets.cohort().assign(hiv=lambda t: t.hiv.mask(t.site == "peri-urban"))
        result = sw.estimate_risk(table, **COHORT, model="score", shift="covariate")
    chart = result.chart(kind)
    assert isinstance(chart, alt.TopLevelMixin)
    assert chart.to_dict(validate=True)["datasets"]
    chart.save(tmp_path / "chart.svg")
    assert "#0072b2" in (tmp_path / "chart.svg").read_text("utf-8")


@pytest.mark.parametrize("kind", simulation.CHARTS)
def test_every_simulation_chart_is_valid(kind):
    settings = {"n_target": 100, "n_source": 200, "intensity": [1], "replicates": 1}
    result = (
        sw.simulate("adaptability", **settings) if kind == "errors" else sw.simulate(replicates=3)
    )
    assert result.chart(kind).to_dict(validate=True)["datasets"]


def test_the_forest_plot_holds_the_table(result, tmp_path):
    table = result.table().query("group == 'all'").sort_values("estimate")
    drawn = result.chart().data.sort_values("estimate")
    for column in ("estimate", "ci_low", "ci_high"):
        assert drawn[column].tolist() == table[column].tolist()
    (result.chart() | result.chart("test")).properties(title="Both").save(tmp_path / "both.png")
    assert (tmp_path / "both.png").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(ValueError, match="leaderboard"):
        result.chart("pie")


def test_a_result_shows_as_html_even_after_pickling(result):
    html = pickle.loads(pickle.dumps(result))._repr_html_()
    assert "<table>" in html and "data:image/svg+xml" in html and "not trained on" in html


def test_a_page_has_every_design_when_there_are_few_and_no_rows(cohort, tmp_path):
    cohort["marker"] += 1e-7 * np.pi
    cohort["patient"] = [f"secret-{row}" for row in range(len(cohort))]
    explorer = sw.RiskExplorer(cohort.dropna(), **COHORT, model="score", shift="covariate")
    path = explorer.save_html(tmp_path / "page.html")
    (item,) = saved_items(path)
    assert len(item["designs"]) == 2**4
    assert all(None not in row for design in item["designs"] for row in design["next"][1:])
    everything = json.dumps(item) + path.read_text("utf-8")
    assert "secret-" not in everything
    assert not [value for value in cohort["marker"].dropna() if f"{value:.8f}" in everything]


def test_many_designs_give_those_tried_and_neighbours_within_2_mb(tmp_path, send):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"site": np.arange(2000) % 40, "x": rng.normal(size=2000)})
    data["y"] = data["x"] + rng.normal(size=2000)
    explorer = sw.RiskExplorer(data, population="site", target=0, outcome="y", folds=2)
    for source in "123":
        send(explorer, "toggle", population=source, block="outcome")
    path = explorer.save_html(tmp_path / "page.html")
    designs = saved_items(path)[0]["designs"]
    assert all(None not in row for row in designs[0]["next"][1:])
    assert any("in 1 as in 0" in design["grid"]["sentence"] for design in designs)
    assert path.stat().st_size < 2_000_000


def test_an_impossible_design_gives_its_reason(cohort, tmp_path):
    cohort.loc[cohort["site"] == "peri-urban", "hiv"] = np.nan
    data = cohort[cohort["site"].isin(["peri-urban", "urban"])]
    result = sw.estimate_risk(data, **COHORT, model="score", shift="covariate")
    design = saved_items(result.save_html(tmp_path / "page.html"))[0]["designs"][0]
    assert "No row can estimate" in design["next"][1][1]


def test_what_cannot_be_saved_is_refused(cohort, result, tmp_path):
    with pytest.raises(ValueError, match="no result to save"):
        sw.RiskExplorer(cohort).save_html(tmp_path / "page.html")
    with pytest.raises(ValueError, match="DataFrame"):
        sw.save_report(tmp_path / "page.html", cohort)
    with pytest.raises(ValueError, match="does not exist"):
        result.save_html(tmp_path / "absent" / "page.html")


def test_the_runtime_can_stand_inside_a_script_element():
    assert not re.search("</script|<!--", bundle("runtime.js"), re.IGNORECASE)


def test_numbers_read_well():
    values = [0.19512, 0.004321, 1.5, 45.678, 12345.6, 3e-7, float("nan")]
    expected = ["0.195", "0.00432", "1.500", "45.7", "12,346", "3.00e-07", "–"]
    assert [numbers.number(value) for value in values] == expected
    assert numbers.interval(0.50012, 0.50068) == "0.50012 to 0.50068"
    assert numbers.p_phrase(1e-9) == "p < 0.001"
