"""Skewed, dated, coded and dense features, against a known truth."""

import json

import numpy as np
import pandas as pd
import pytest
from awkward import FUNCTIONS, by_mean, by_risk
from awkward_data import SIMULATED, population
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import shiftwidgets as sw
from shiftwidgets.data.calendar import calendar_part
from shiftwidgets.data.columns import Column, read_column
from shiftwidgets.data.notes import Topic
from shiftwidgets.learning.glm.model import fit_glm
from shiftwidgets.learning.glm.screen import Signal


def drawn(name, seed=0, rows=2000):
    return population(name).draw(rows, np.random.default_rng(seed))


def doubts(result):
    return [note for note in result.notes if note.kind == Topic.MISFIT]


@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize("name", SIMULATED)
def test_the_structure_is_found_and_the_interval_stays_narrow(name, function):
    people, result = population(name), FUNCTIONS[function](*drawn(name))
    row = result.table().iloc[-1]
    assert abs(row.estimate - people.truth) < 3 * row.se < abs(people.table.y.mean() - people.truth)
    assert 2 * 1.96 * row.se < 2 * people.oracle_width(2000)
    assert not doubts(result)


@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize("rescale", [np.log, np.sqrt, np.reciprocal, lambda x: x**2])
def test_a_monotone_change_of_scale_hardly_moves_a_result(function, rescale):
    tables = drawn("skewed")
    first = FUNCTIONS[function](*tables).table().iloc[-1]
    other = (
        FUNCTIONS[function](*(t.assign(x_load=rescale(t.x_load)) for t in tables)).table().iloc[-1]
    )
    assert abs(other.estimate - first.estimate) < 0.3 * first.se
    assert other.se == pytest.approx(first.se, rel=0.1)


def test_a_target_past_the_crowded_end_of_a_skewed_feature_is_flagged():
    z = np.random.default_rng(0).normal(size=(2, 2000)) - [[0], [3]]
    source, target = (pd.DataFrame({"load": np.exp(3 * each), "y": each}) for each in z)
    row = by_mean(source, target.drop(columns="y"), features=["load"]).table().iloc[0]
    assert "beyond the source's range" in row.note
    assert row.ci_low < -3 < row.ci_high


@pytest.mark.parametrize("zone", [None, "UTC", "Asia/Kolkata", "America/New_York"])
def test_the_calendar_is_that_of_pandas(zone):
    times = pd.Series(pd.date_range("1975-01-01", periods=3000, freq="127h", tz=zone))
    # The hours about a change of the clocks are the one exception.
    times = times[times.dt.day_of_week != 6]
    column = read_column(times)
    expected = {"hour": times.dt.hour, "weekday": times.dt.day_of_week, "month": times.dt.month - 1}
    for part, values in expected.items():
        assert np.mean(calendar_part(column.values, part, column.zone) == values) > 0.998


@pytest.mark.parametrize(
    "spell", [lambda t: t.astype(str), lambda t: (t - pd.Timestamp(0)) // pd.Timedelta(seconds=1)]
)
def test_times_as_text_or_seconds_have_hours_too(spell):
    tables = (t.assign(x_when=spell(t.x_when)) for t in drawn("night shifts"))
    row = by_mean(*tables).table().iloc[0]
    assert abs(row.estimate - population("night shifts").truth) < 2.5 * row.se < 0.04


def test_text_with_leading_zeros_is_a_code_even_where_a_target_lost_them():
    assert read_column(pd.Series(["010", "7", "010"])).levels == ("7", "010")
    assert read_column(pd.Series(["0", "10", "0.5"])).levels is None
    source, target = drawn("postcodes, 250")
    lost = target.assign(x_area=target.x_area.astype(int))
    pd.testing.assert_frame_equal(*(by_mean(source, t).table() for t in (target, lost)))


def test_an_ordinary_table_seldom_gets_a_flexible_layer():
    layers = 0
    for rng in map(np.random.default_rng, range(40)):
        x = rng.normal(size=(8, 1500))
        y = 1.0 * (rng.random(1500) < expit(x[0] + x[1] * x[2] / 2 - 1))
        columns = [Column(at, values) for at, values in enumerate(x)]
        layers += bool(fit_glm(columns, np.arange(1500), y, logistic=True).layers)
    assert layers <= 2


@pytest.mark.parametrize("kind", ["rare events", "heavy tails", "clusters"])
def test_the_screens_evidence_is_about_standard_normal_on_noise(kind):
    rng, found = np.random.default_rng(0), []
    clusters = np.arange(2000) // 10 if kind == "clusters" else None
    for _ in range(200):
        slots, values = rng.integers(50, size=2000), (rng.random(2000) < 0.03) - 0.03
        if kind == "heavy tails":
            values = rng.standard_t(3, 2000)
        if kind == "clusters":
            slots, values = slots[clusters], rng.normal(size=2000) + rng.normal(size=200)[clusters]
        found.append(
            Signal(values, np.ones(2000), clusters).evidence(slots, slots.max() + 1, -np.inf)
        )
    assert abs(np.mean(found)) < 0.25
    assert np.mean(np.array(found) > stats.norm.ppf(0.95)) < 0.09


@pytest.mark.parametrize("name", SIMULATED)
def test_an_adapter_stores_every_kind_of_structure_without_rows(name, tmp_path):
    source, target = drawn(name, rows=3000)
    adapter = sw.Adapter().fit(source, outcome="y")
    path = adapter.save(tmp_path / "a.shift")
    loaded = sw.Adapter.load(path)
    table = loaded.estimate(target).table()
    pd.testing.assert_frame_equal(table, adapter.estimate(target).table())
    assert table.estimate[0] == pytest.approx(loaded.predict(target).mean(), abs=1e-3)
    assert abs(table.estimate[0] - population(name).truth) < 3.5 * table.se[0] < 0.06
    stored = set()
    json.loads(path.read_text(), parse_float=lambda text: stored.add(float(text)))
    measured = source.select_dtypes("float").drop(columns="y").to_numpy().ravel()
    assert not stored & set(measured[measured % 1 != 0].tolist())


def test_an_adapter_lists_no_code_that_a_few_rows_have(tmp_path):
    source, _ = drawn("districts, 60")
    source = source.assign(x_area=np.append([41.5] * 4, source.x_area[4:]))
    path = sw.Adapter().fit(source, outcome="y").save(tmp_path / "a.shift")
    (view,) = json.loads(path.read_text())["adapter"]["outcomes"][0]["start"]["views"]
    assert 40 in view["listed"]
    assert 41.5 not in view["listed"]


def u_shaped(seed=0, labelled=0):
    """The target is more spread out, and risk rises at both ends."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(2, 3000, 4)) * [[[1, 1, 1, 1]], [[1.4, 1, 1, 1]]]
    y = 1.0 * (rng.random((2, 3000)) < expit(2 * np.abs(x[..., 0]) - 2.5))
    y[1, labelled:] = np.nan
    truth = expit(2 * np.abs(1.4 * stats.norm.ppf(np.arange(0.5, 1e4) / 1e4)) - 2.5).mean()
    return *(pd.DataFrame(x[at]).add_prefix("x").assign(y=y[at]) for at in (0, 1)), truth


LINES = {"outcome_learner": LogisticRegression(), "propensity_learner": LogisticRegression()}


@pytest.mark.parametrize(
    ("function", "options"),
    [
        (by_risk, LINES),
        (by_mean, {"method": "doubly_robust", **LINES}),
        (by_mean, {"method": "ipsw"}),
        (by_mean, {"method": "imputation", "outcome_learner": LogisticRegression()}),
    ],
)
def test_learners_that_miss_the_structure_are_doubted_and_still_cover(function, options):
    source, target, truth = u_shaped()
    result = function(source, target.drop(columns="y"), **options)
    row, (note,) = result.table().iloc[-1], doubts(result)
    assert row.ci_low < truth < row.ci_high
    assert truth - row.estimate > 0.08
    assert note.serious
    assert "The fit, not the assumption" in note.text
    assert "too low" in note.text
    assert "in doubt" in result.summary()


def test_the_test_does_not_blame_the_assumption_for_a_poor_fit():
    source, target, truth = u_shaped(labelled=400)
    result = by_risk(source, target, **LINES)
    row = result.table().iloc[-1]
    assert doubts(result)
    assert row.p_value > 0.05
    assert row.ci_low < truth < row.ci_high


@pytest.mark.parametrize("wrong", list(LINES))
def test_one_wrong_learner_raises_no_doubt(wrong):
    source, target, _ = u_shaped()
    assert not doubts(by_risk(source, target, **{wrong: LINES[wrong]}))


def test_an_adapter_carries_the_closing_check(tmp_path, monkeypatch):
    monkeypatch.setattr("shiftwidgets.learning.glm.model.MIN_ROWS_TO_SCREEN", np.inf)
    source, target = drawn("districts, 60")
    path = sw.Adapter(max_iter=0).fit(source, outcome="y").save(tmp_path / "a.shift")
    row = sw.Adapter.load(path).estimate(target).table().iloc[0]
    assert row.note.startswith("fit in doubt")
    assert row.ci_low < population("districts, 60").truth < row.ci_high


def test_reordering_rows_and_columns_changes_nothing_in_a_flexible_fit():
    tables = drawn("map, 20")
    for function in FUNCTIONS.values():
        first, other = (
            function(*t).table() for t in (tables, [t.iloc[::-1, ::-1] for t in tables])
        )
        assert_allclose(other[["estimate", "se"]], first[["estimate", "se"]], rtol=1e-4)
