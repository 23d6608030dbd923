"""Tables as people have them give the clean table's result, or an error that helps."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import shiftwidgets as sw

from .tables import FEATURES, STUDY, figures, people, true_mean

EVERY = {"method": "all", "target_weights": "weight"}


def run(source, target, **options):
    return sw.estimate_mean(source, target, **{**STUDY, **EVERY, "by": "sex", **options})


@pytest.fixture(scope="module")
def clean():
    return figures(run(people(1500), people(600, 6, 1)))


def shuffled(table):
    rows = table.sample(frac=1, random_state=0)[table.columns[::-1]]
    return rows.set_axis([f"row {at % 7}" for at in range(len(rows))])


def with_empty_rows(table):
    return pd.concat([table[:5], pd.DataFrame(np.nan, range(3), table.columns), table[5:]])


def respelled(table):
    return table.assign(place=table.place.where(table.index % 3 > 0, table.place.str.title() + " "))


def outcome_as(change):
    return lambda table: table.assign(died=change(table.died)) if "died" in table else table


YES_NO = {0: "no", 1: "yes"}
MESSES = {
    "booleans": outcome_as(lambda y: y.astype(bool)),
    "nullable": outcome_as(lambda y: y.astype("boolean")),
    "words": outcome_as(lambda y: y.map(YES_NO)),
    "reversed": outcome_as(lambda y: pd.Categorical(y.map(YES_NO), ["yes", "no"])),
    "shuffled": shuffled,
    "empty rows": with_empty_rows,
    "spellings": respelled,
    "decimal commas": lambda t: t.assign(age=t.age.map(repr).str.replace(".", ",")),
    "categories": lambda t: t.astype(
        {"place": pd.CategoricalDtype(["urban", "x", "town", "rural"])}
    ),
    "header case": lambda t: t.rename(columns={"age": " Age"}),
    "tiny weights": lambda t: t.assign(weight=t.weight * 1e-6),
    "polars": pl.from_pandas,
    "arrow": pa.Table.from_pandas,
}


@pytest.mark.parametrize("mess", MESSES)
def test_a_messy_table_gives_the_clean_result(source, target, clean, mess):
    if mess == "tiny weights":
        methods = run(source, target).table().method
        found = run(source, MESSES[mess](target), method=list(methods[methods != "chen_li_wu"]))
        return assert_allclose(figures(found), clean[methods != "chen_li_wu"], rtol=1e-6)
    tables = [MESSES[mess](table) for table in (source, target)]
    copies = [table.copy() for table in tables if isinstance(table, pd.DataFrame)]
    assert_allclose(figures(run(*tables)), clean, rtol=1e-6)
    assert all(copy.equals(table) for copy, table in zip(copies, tables, strict=False))


@pytest.mark.parametrize("mess", MESSES)
def test_an_adapter_reads_a_messy_target_as_the_clean_one(source, mess):
    adapter, target = sw.Adapter().fit(source, **STUDY), people(300, 5, 1)
    clean, messy = (
        adapter.estimate(t, by="place", weights="weight").table()
        for t in (target, MESSES[mess](target))
    )
    pd.testing.assert_frame_equal(messy, clean)


def test_rows_left_out_are_counted_and_weights_keep_the_users_index(source, target):
    gappy = source.assign(died=source.died.astype(object).where(source.index >= 100, None))
    gappy.index = gappy.index + 1000
    result = run(gappy, with_empty_rows(target.assign(weight=target.weight * (target.index > 1))))
    assert_allclose(figures(result), figures(run(source[100:], target[2:])))
    said = " ".join(note.text for note in result.notes)
    assert "100 rows of the source were left out: no outcome." in said
    assert "3 rows were left out: empty. 2 rows were left out: weight zero." in said
    weights = result.weights("ipsw")
    assert weights.index.equals(gappy.index)
    assert ((weights == 0) == gappy.died.isna()).all()


def test_labels_with_no_evident_event_ask_for_it(source, clean):
    lettered = outcome_as(lambda y: y.map({0: "B", 1: "A"}))
    target = people(600, 6, 1)
    with pytest.raises(ValueError, match="positive="):
        run(lettered(source), target)
    result = run(lettered(source), lettered(target), positive="A")
    assert_allclose(figures(result), clean)
    assert result.table().observed[0] == pytest.approx(
        np.average(target.died, weights=target.weight)
    )


def test_codes_match_whether_numbers_or_text(source, target, clean):
    codes = {"female": 1, "male": 2}
    ours = source.assign(sex=source.sex.map(codes).astype("category"))
    assert_allclose(figures(run(ours, target.assign(sex=target.sex.map(codes).astype(str)))), clean)


def test_features_of_every_kind_work(source, target):
    def varied(table):
        return table.assign(
            seen=pd.Timestamp("2020-01-01") + pd.to_timedelta(table.index % 300, "D"),
            flag=table.index % 2 == 0,
            constant=1.0,
            twin=table.age,
            gappy=table.age.where(table.index % 4 > 0),
            many=[f"ward {at % 60}" for at in table.index],
            text=table.place.where(table.index % 9 > 0),
        )

    features = [name for name in varied(target) if name != "weight"]
    table = run(varied(source), varied(target), features=features, by="text").table()
    overall = table.query("group == 'all' and method != 'naive'")
    assert (abs(overall.estimate - true_mean(6)) < 3 * overall.se).all()
    assert table.se.notna().all()
    assert "text=(missing)" in set(table.group)


def test_a_level_that_only_the_target_has(source, target):
    target = target.assign(place=target.place.where(target.index >= 120, "island"))
    with pytest.warns(sw.ShiftWarning) as warned:
        table = run(
            source,
            target,
            by="place",
            target_weights=None,
            method=["ipsw", "doubly_robust", "mcboost"],
        ).table()
    assert any('"island" in 20.0%' in str(warning.message) for warning in warned)
    overall, island = table[table.group == "all"], table[table.group == "place=island"]
    assert (overall.se > 0.08).all()
    assert overall.note.str.startswith("not covered").all()
    assert island.note.str.startswith("not covered").all()
    assert (island.estimate.isna() | (island.ci_high - island.ci_low > 0.8)).all()
    assert (table[table.group == "place=town"].note == "").all()


@pytest.mark.parametrize("learner", [None, DecisionTreeClassifier()], ids=str)
@pytest.mark.parametrize("width", [1, 16])
def test_poor_overlap_never_gives_a_confident_wrong_interval(width, learner):
    rng = np.random.default_rng(0)
    source, target = (
        pd.DataFrame(rng.normal(mean / width**0.5, size=(1500, width))) for mean in (0, 3)
    )
    # The outcome turns round where the source has almost no rows.
    ours, theirs = (table.sum(axis=1) / width**0.5 for table in (source, target))
    truth = np.mean(2.5 - abs(theirs - 2.5))
    source["y"] = 2.5 - abs(ours - 2.5) + rng.normal(0, 0.5, 1500)
    options = {
        "outcome": "y",
        "features": list(range(width)),
        "by": None,
        "propensity_learner": learner,
    }
    with pytest.warns(sw.ShiftWarning, match="Poor overlap"):
        table = run(source, target.assign(weight=100), **options).table().query("method != 'naive'")
    assert np.isfinite(table.estimate).all()
    assert ((table.ci_low < truth) & (truth < table.ci_high)).all()
    assert (table.effective_n < 20).all()
    assert table.note.all()


def test_good_overlap_raises_no_warning(source):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        for seed in range(1, 6):
            run(source, people(50, 5, seed), by=None)


@pytest.mark.parametrize("events", [0, 1])
@pytest.mark.parametrize("rows", [3, 200])
def test_few_events_and_few_target_rows_give_real_intervals(source, target, events, rows):
    source = source[:300].assign(died=(np.arange(300) < events).astype(int))
    table = run(source, target[:rows].assign(weight=1000), by=None).table()
    assert ((table.ci_low >= 0) & (table.ci_low <= table.estimate) & (table.ci_high <= 1)).all()
    assert (table.ci_high > 0.008).all()


def test_bare_learners_and_pipelines_that_pick_columns(source, target):
    encode = make_column_transformer(
        (OneHotEncoder(), ["sex", "place"]), (StandardScaler(), ["age"])
    )
    for learner in (
        HistGradientBoostingClassifier(max_iter=40, max_depth=2),
        make_pipeline(encode, LogisticRegression()),
    ):
        table = run(
            source, target, outcome_learner=learner, propensity_learner=learner, by=None
        ).table()
        assert (abs(table.estimate - true_mean(6))[1:] < 3 * table.se[1:]).all()
        assert not hasattr(learner, "classes_")


def test_odd_names_stay_names(source, target, clean, tmp_path):
    names = {"age": "<img onerror=x>", "sex": 7, "place": "年齢.x[0]", "died": "it's"}
    ours, theirs = source.rename(columns=names), target.rename(columns=names)
    study = {"outcome": "it's", "features": [names[name] for name in FEATURES]}
    result = run(ours, {("a", 1): theirs}, **study, by=7)
    assert_allclose(figures(result), clean)
    assert result.table().target[0] == ("a", 1)
    saved = sw.Adapter().fit(ours, **study).save(tmp_path / "odd.shift")
    assert sw.Adapter.load(saved).estimate(theirs, by=[7]).table().group.tolist() == [
        "all",
        "7=female",
        "7=male",
    ]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.drop(columns="age"), 'Target "north".*no column "age"'),
        (lambda t: t.assign(age=np.nan), 'Target "north".*"age" is empty in every row'),
        (lambda t: t.assign(age=np.inf), '"age" is infinite'),
        (lambda t: t.assign(age="old"), '"age" must hold numbers'),
        (lambda t: t.assign(weight=t.weight.where(t.index > 0)), '"weight" is empty in 1 rows'),
        (lambda t: t.assign(weight=-t.weight), '"weight" is negative'),
        (lambda t: t.assign(weight=np.inf), '"weight" is infinite'),
        (lambda t: t.assign(weight=0), "have a weight"),
        (lambda t: t[:0], "empty"),
        (lambda t: t[:1], "at least 2 rows"),
        (lambda t: t.to_numpy(), "must be a pandas"),
    ],
)
def test_a_faulty_target_is_named(source, target, change, message):
    with pytest.raises(ValueError, match=message):
        run(source, {"north": change(target)})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"features": ["age", "died"]}, "is the outcome"),
        ({"features": ["age", "weight"]}, "is the weights"),
        ({"source_weights": "age"}, "is the weights"),
        ({"by": "age"}, "limit is 200"),
        ({"outcome": "sex", "features": ["age"], "by": None}, "positive="),
        ({"method": "magic"}, "method must be"),
        ({"level": 95}, "level must be"),
        ({"trim": 5}, "trim must be"),
        ({"bandwidth": 0}, "bandwidth must be"),
        ({"folds": 1}, "folds must be"),
        ({"method": "ipsw", "trim": 0.9}, "trim has no effect"),
        ({"method": "ipsw", "bandwidth": 0.1}, "bandwidth has no effect"),
        ({"method": "ipsw", "auditor": "tree"}, "auditor has no effect"),
        ({"method": "ipsw", "folds": 3}, "folds has no effect"),
        ({"method": "mcboost", "propensity_learner": LogisticRegression()}, "has no effect"),
        ({"propensity_learner": Ridge()}, "must be a classifier"),
        ({"outcome_learner": "forest"}, "scikit-learn estimator"),
    ],
)
def test_a_faulty_argument_is_named(source, target, options, message):
    with pytest.raises(ValueError, match=message):
        run(source, target, **options)


def test_limits_on_sizes(source, target):
    with pytest.raises(ValueError, match="1,000 targets"):
        run(source, dict.fromkeys(range(5000), target))
    with pytest.raises(ValueError, match="at least 10"):
        run(source[:5], target)
