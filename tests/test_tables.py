"""Tables as users have them give the clean table's result, or a refusal whose advice does."""

import ast
import re

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import shiftwidgets as sw


def draw(rows, shares, seed):
    rng = np.random.default_rng(seed)
    k, a = rng.choice(4, rows, p=shares), rng.normal(size=rows)
    y = rng.random(rows) < expit(-2 + 0.8 * k + 0.5 * a)
    return pd.DataFrame({"k": k, "a": a, "y": 1.0 * y})


SOURCE = draw(1500, [0.4, 0.3, 0.2, 0.1], 0)
TARGET = draw(600, [0.1, 0.1, 0.2, 0.6], 1).drop(columns="y")
SOME = np.arange(len(SOURCE)) % 9 == 0


def by_mean(source, target=TARGET, **more):
    return sw.estimate_mean(source, target, outcome="y", **more)


def by_adapter(source, target=TARGET, **more):
    return sw.Adapter().fit(source, outcome="y", **more).estimate(target)


def by_risk(source, target=TARGET, **more):
    table = pd.concat(
        [source if "site" in source else source.assign(site="s"), target.assign(site="t")]
    )
    defaults = {"population": "site", "target": "t", "outcome": "y", "shift": "covariate"}
    return sw.estimate_risk(table, **defaults | more)


def by_audit(source, **more):
    return sw.audit(source.assign(score=0.3), outcome="y", score="score", **more)


def figures(result):
    return result.table().select_dtypes("number").to_numpy(float)


def said(result):
    return " ".join(map(str, result.notes))


ESTIMATORS = [by_mean, by_adapter, by_risk]
WORDS = SOURCE.y.map({1: "Yes", 0: "No"})
COST = SOURCE.y + SOURCE.a.abs()


@pytest.mark.parametrize("run", [*ESTIMATORS, by_audit])
@pytest.mark.parametrize(
    ("clean", "code", "more"),
    [
        (SOURCE.y, 9, {}),
        (SOURCE.y, -9, {"positive": 1}),
        (COST, -200, {}),
        (COST, 8.98846567431158e307, {}),
        (SOURCE.k + 1, 99, {}),
        (WORDS, "Refused", {"positive": "Yes"}),
        (WORDS, "Maybe", {"positive": "Yes"}),
        (SOURCE.y.map({1: "died", 0: "alive"}), "Lost to follow-up", {"positive": "died"}),
    ],
)
def test_a_non_answer_is_refused_and_the_advice_leaves_it_out(run, clean, code, more):
    coded = SOURCE.assign(y=clean.mask(SOME, code))
    with pytest.raises(sw.InputError, match="no answer") as refusal:
        run(coded, features=["a"], **more)
    advice = ast.literal_eval(re.search(r"missing=(\[.*?\])", str(refusal.value))[1])
    expected = run(SOURCE.assign(y=clean.mask(SOME)), features=["a"], **more)
    assert_allclose(figures(run(coded, features=["a"], missing=advice, **more)), figures(expected))


@pytest.mark.parametrize(
    "y",
    [
        np.where(SOME, 0, 500 + 50 * SOURCE.a),
        np.minimum(50 + 10 * SOURCE.a, 60),
        np.random.default_rng(0).geometric(0.5, len(SOURCE)) - 1,
        np.exp(3 * SOURCE.a).round(),
        50 * SOURCE.k,
        SOURCE.k - 1,
    ],
)
def test_zeros_ceilings_and_long_tails_are_answers(y):
    row = by_mean(SOURCE.assign(y=y), method="naive").table().iloc[0]
    assert row.estimate == pytest.approx(np.mean(y))


def test_an_empty_list_says_that_every_value_is_real():
    coded, words = SOURCE.y.mask(SOME, 9), WORDS.mask(SOME, "unknown")
    for y, more, expected in ((coded, {}, coded), (words, {"positive": "Yes"}, words == "Yes")):
        table = by_mean(SOURCE.assign(y=y), method="naive", missing=[], **more).table()
        assert table.estimate[0] == pytest.approx(expected.mean())


def test_a_features_code_is_missing_in_every_table_and_in_the_file(tmp_path):
    source, target = (t.assign(a=t.a.mask(t.index % 7 == 0, 999)) for t in (SOURCE, TARGET))
    clean = [table.replace(999, np.nan) for table in (source, target)]
    for run in ESTIMATORS:
        assert_allclose(figures(run(source, target, missing={"a": [999]})), figures(run(*clean)))
    path = sw.Adapter().fit(source, outcome="y", missing={"a": [999]}).save(tmp_path / "a")
    assert_allclose(figures(sw.Adapter.load(path).estimate(target)), figures(by_adapter(*clean)))
    coded = sw.MCBoostClassifier(missing={"a": [999]}).fit(source[["a"]], source.y)
    plain = sw.MCBoostClassifier().fit(clean[0][["a"]], source.y)
    assert_allclose(coded.predict_proba(target[["a"]]), plain.predict_proba(clean[1][["a"]]))


@pytest.mark.parametrize("run", ESTIMATORS)
def test_other_programs_missing_values_and_zeros(run):
    expected = figures(run(SOURCE.assign(y=SOURCE.y.mask(SOME))))
    stata = pd.io.stata.StataMissingValue(102)
    for y in (
        SOURCE.y.astype(object).mask(SOME, stata),
        WORDS.str.encode("ascii").mask(SOME, b" "),
        SOURCE.y.mask(SOME).replace(0, 5.397605346934028e-79),
    ):
        assert_allclose(figures(run(SOURCE.assign(y=y))), expected)


@pytest.mark.parametrize("run", ESTIMATORS)
def test_only_events_are_refused_and_the_event_is_named(run):
    died = SOURCE.assign(y=np.where(SOURCE.y == 1, "died", None))
    for table, more in ((died, {}), (died, {"positive": "died"}), (SOURCE[SOURCE.y == 1], {})):
        with pytest.raises(sw.InputError, match="only events"):
            run(table, **more)
    filled = run(died.fillna("alive"), positive="died")
    assert_allclose(figures(filled), figures(run(SOURCE)))
    assert 'the event is "died", and not "alive"' in said(filled)
    assert 'the event is "Yes", and not "No"' in said(run(SOURCE.assign(y=WORDS)))


def test_a_population_with_only_events_is_named_unless_it_is_a_sample_of_cases():
    cases = SOURCE[SOURCE.y == 1].assign(site="b")
    for other in (SOURCE.assign(site="b", y=SOURCE.y.where(SOURCE.y == 1)), cases):
        with pytest.raises(sw.InputError, match=r'only events.* in "b"'):
            by_risk(pd.concat([SOURCE.assign(site="a"), other]))
    result = by_risk(cases, SOURCE[:400], shift="label")
    assert not result.overlap().poor.any()
    assert "overlap" not in said(result)


@pytest.mark.parametrize("run", [*ESTIMATORS, by_audit])
@pytest.mark.parametrize(
    ("summary", "label"), [("sum", "Total"), ("sum", None), ("mean", "Average")]
)
def test_a_total_row_is_refused(run, summary, label):
    table = SOURCE.assign(y=COST, area="north")
    last = table.agg(dict.fromkeys(["k", "a", "y"], summary)).to_frame().T.assign(area=label)
    with pytest.raises(sw.InputError, match=r"position 1,500.* Total row"):
        if run is by_risk:
            sites = pd.concat([table.assign(site=np.where(SOME, "t", "s")), last.assign(site="s")])
            sw.estimate_risk(sites, population="site", target="t", outcome="y", shift="covariate")
        else:
            run(pd.concat([table, last]), features=["a"])


@pytest.mark.parametrize("run", ESTIMATORS)
@pytest.mark.parametrize(
    ("names", "kind"),
    [
        (["none", "no", "yes", "unknown"], np.array),
        (["N", "N", "F", "F"], np.array),
        (["N", "N", "F", "T"], np.array),
        (["none", "1", "2", "unknown"], np.array),
        (["aa", "aa", "Aa", "AA"], pd.Categorical),
    ],
)
def test_distinct_levels_stay_distinct(run, names, kind):
    plain = [f"level {names.index(name)}" for name in names]
    found, expected = (
        run(*(t.assign(k=kind(np.array(labels)[t.k])) for t in (SOURCE, TARGET))).table().estimate
        for labels in (names, plain)
    )
    assert_allclose(found, expected, atol=1e-3)


def test_a_third_value_beside_yes_and_no_is_new_and_no_error():
    source, target = (t.assign(b=np.where(t.a > 0, "yes", "no")) for t in (SOURCE, TARGET))
    result = by_mean(source, target.assign(b=target.b.mask(target.index < 30, "cannot assess")))
    assert '"cannot assess" in 5.0%' in said(result)
    assert result.table().estimate[0] == pytest.approx(
        by_mean(source, target).table().estimate[0], abs=0.01
    )


@pytest.mark.parametrize("run", ESTIMATORS)
def test_default_features_keep_codes_and_name_what_they_drop(run):
    def more(table):
        later = np.maximum(table.get("y", 0), table.index % 11 == 0)
        return table.rename(columns={"k": "ward_type_id"}).assign(
            later=later, person_id=table.index // 3
        )

    result = run(more(SOURCE), more(TARGET))
    assert_allclose(figures(result), figures(run(SOURCE)))
    assert 'these are used: "ward_type_id", "a".' in said(result)
    assert '"later" all but reveals the outcome' in said(result)
    assert "cluster='person_id'" in said(result)


def test_a_strong_predictor_and_a_needed_condition_are_no_leaks():
    rng = np.random.default_rng(0)
    male = SOURCE.index % 2
    for y in (rng.random(1500) < expit(4 * SOURCE.a), male * (rng.random(1500) < 0.3)):
        result = by_mean(SOURCE.assign(male=male, y=y), TARGET.assign(male=TARGET.index % 2))
        assert 'these are used: "k", "a", "male".' in said(result)


@pytest.mark.parametrize("run", ESTIMATORS)
def test_one_level_or_a_hole_in_the_source_is_poor_overlap(run):
    for source, target in (
        (SOURCE[SOURCE.k == 0], TARGET),
        (SOURCE[SOURCE.a.abs() > 0.8], TARGET[TARGET.a.abs() < 0.4]),
    ):
        result = run(source, target)
        assert "not covered" in said(result)
        assert result.table().se[0] > 0.15


@pytest.mark.parametrize("run", ESTIMATORS[:2])
def test_a_column_that_only_names_the_table_is_no_feature(run):
    for target in (TARGET, TARGET.assign(year=2021)):
        assert_allclose(figures(run(SOURCE.assign(year=2020), target)), figures(run(SOURCE)))


@pytest.mark.parametrize("rows", [40, 150, 1500])
def test_perfect_overlap_is_never_called_poor(rows):
    for seed in range(8):
        rng = np.random.default_rng(seed)
        x = pd.DataFrame({"tied": rng.integers(2, size=5000), "skewed": rng.lognormal(size=5000)})
        x[list("abcd")] = rng.normal(size=(5000, 4))
        source = x[:rows].assign(y=x.tied[:rows] + rng.normal(size=rows))
        table = by_mean(source, x[rows:], method=["mcboost", "ipsw", "doubly_robust"]).table()
        assert not table.note.str.contains("not covered").any()


def test_polars_and_arrow_types():
    expected = figures(by_mean(SOURCE.assign(id=SOURCE.index // 4), cluster="id"))
    ids = [None, *(2**60 + at // 4 for at in range(len(SOURCE)))]
    source = pl.from_pandas(pd.concat([SOURCE[:1].assign(y=None), SOURCE]).astype(float))
    source = source.with_columns(id=pl.Series(ids), record=pl.struct("k", "a"))
    assert_allclose(figures(by_mean(source, cluster="id")), expected)
    with pytest.raises(sw.InputError, match="dtype=str"):
        by_mean(SOURCE.assign(id=np.array(ids[1:], dtype=float)), cluster="id")
    kind = pd.ArrowDtype(pa.duration("us"))
    timed = [
        t.assign(a=pd.to_timedelta(t.a, unit="D").dt.round("us").astype(kind))
        for t in (SOURCE, TARGET)
    ]
    native = [table.astype({"a": "timedelta64[us]"}) for table in timed]
    assert_allclose(figures(by_mean(*timed)), figures(by_mean(*native)))


def test_values_in_place_of_a_name_and_too_many_features_are_refused():
    with pytest.raises(sw.InputError, match="target_weights must be the name of a column"):
        by_mean(SOURCE, target_weights=[1] * len(TARGET))
    wide = pd.DataFrame(np.zeros((20, 2002))).assign(y=np.arange(20) % 2)
    for run in (*ESTIMATORS, by_audit, lambda t: sw.MCBoostClassifier().fit(t, t.y)):
        with pytest.raises(sw.InputError, match="the limit is 2,000"):
            run(wide)


def test_ordered_groups_tied_scores_and_open_intervals():
    source, target = (
        t.assign(band=pd.cut(50 + 25 * t.a, [-99, 5, 18, 65, 100, 200]))
        for t in (SOURCE, SOURCE[:300])
    )
    for run in (by_mean, by_risk):
        groups = run(source, target, features=["a"], by="band").table().group.unique()[1:]
        assert list(groups) == [f"band={band}" for band in source.band.cat.categories]
    scored = [t.assign(score=np.where(t.a > -1.1, 0.8, 0.1)) for t in (source, target)]
    assert_allclose(by_risk(*scored, model="score").calibration().predicted, [0.1, 0.8])
    table = SOURCE.assign(y=COST, low=0.5, high=np.where(SOURCE.a > 0, np.inf, 1))
    found = by_risk(table, table[:300], model=("low", "high"), loss="miscoverage").table()
    assert found.estimate[0] == pytest.approx(
        ((table.y < 0.5) | (table.y > table.high))[:300].mean()
    )


def test_chen_li_wu_needs_a_population_and_all_methods_do_without_it():
    larger = pd.concat([TARGET] * 3)
    for target in (TARGET, larger):
        with pytest.raises(sw.InputError, match="chen_li_wu needs target_weights"):
            by_mean(SOURCE, target, method="chen_li_wu")
        table = by_mean(SOURCE, target, method="all").table().set_index("method")
        assert table.note["chen_li_wu"].startswith("not applicable")
        assert table.se.drop("chen_li_wu").max() < 0.05
