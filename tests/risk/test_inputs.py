"""A table as users have it gives the clean table's result, or an error that names the cause."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

import shiftwidgets as sw

from .tables import FEATURES, assert_same, clinic, figures, fit

DATA = clinic()


@pytest.fixture(scope="module")
def clean():
    return fit(DATA)


def respelled(series):
    spellings = (str, str.upper, "{} ".format, str.title)
    return [spellings[at % 4](value) for at, value in enumerate(series)]


def with_empty_rows(table):
    return table.reindex([-1, *table.index[:9], -2, *table.index[9:], -3])


YES_NO = DATA["sick"].map({0: "no", 1: "yes"})
SAME = {
    "bool": DATA.assign(sick=DATA["sick"] == 1),
    "words": DATA.assign(sick=respelled(YES_NO)),
    "nullable": DATA.convert_dtypes().astype({"sick": "boolean"}),
    "objects": DATA.astype(object),
    "all text": DATA.astype(str),
    "reversed levels": DATA.assign(sick=pd.Categorical(YES_NO, ["yes", "no"])),
    "categories": DATA.astype({"site": "category", "area": "category", "smoker": "category"}),
    "rows shuffled": DATA.sample(frac=1, random_state=0),
    "columns reversed": DATA.iloc[:, ::-1],
    "duplicate index": DATA.set_axis([7] * len(DATA)),
    "text index": DATA.set_axis([f"r{at}" for at in DATA.index[::-1]]),
    "spellings": DATA.assign(site=respelled(DATA["site"]), area=respelled(DATA["area"])),
    "headers": DATA.rename(columns=lambda name: f" {name.title()} "),
    "decimal commas": DATA.assign(age=DATA["age"].astype(str).str.replace(".", ",")),
    "percentages": DATA.assign(score=DATA["score"].map("{:.1%}".format)),
    "other units": DATA.assign(age=DATA["age"] * 1e6 + 5e9),
    "empty rows": with_empty_rows(DATA),
    "polars": pl.from_pandas(DATA).cast({"area": pl.Categorical}),
    "arrow": pa.Table.from_pandas(DATA),
}


@pytest.mark.parametrize("name", SAME)
def test_another_form_of_the_table_gives_the_same_result(clean, name):
    assert_same(fit(SAME[name]), clean, 1e-7)


def test_row_order_does_not_matter_where_many_rows_are_equal():
    arguments = {"features": ["smoker", "area"], "model": None, "shift": ["covariate", "label"]}
    assert_same(fit(DATA, **arguments), fit(DATA[::-1], **arguments))


def test_odd_names_stay_names(clean):
    names = {
        "age": "<img onerror=x>",
        "dose": "a.b[0]",
        "smoker": 7,
        "area": "年齢",
        "score": "it's",
    }
    data = DATA.rename(columns=names).assign(
        site=DATA["site"].map({"town": "1", "city": "2", "farm": "</script>"})
    )
    result = fit(data, target=1, features=[names[name] for name in FEATURES], model="it's")
    assert_same(result, clean)


def test_the_table_and_the_global_generator_are_untouched():
    data, state = SAME["spellings"].copy(), np.random.get_state()[1].copy()  # noqa: NPY002
    fit(data, outcome_learner=RandomForestClassifier(5), model=LogisticRegression())
    pd.testing.assert_frame_equal(data, SAME["spellings"])
    np.testing.assert_array_equal(np.random.get_state()[1], state)  # noqa: NPY002


def test_merged_spellings_and_rows_left_out_are_stated():
    with pytest.warns(sw.ShiftWarning) as caught:
        result = fit(with_empty_rows(SAME["spellings"]))
    assert any('"TOWN"' in str(each.message) and '"town "' in str(each.message) for each in caught)
    assert result.left_out == {"empty": 3}


def test_labels_with_no_evident_event(clean):
    data = DATA.assign(sick=DATA["sick"].map({0: "B", 1: "A"}))
    with pytest.raises(sw.InputError, match="positive="):
        fit(data)
    assert_same(fit(data, positive="a"), clean)
    with pytest.raises(sw.InputError, match="positive="):
        fit(DATA.assign(sick=DATA["sick"] + 1))
    model = LogisticRegression().fit(data[["age"]], data["sick"])
    by_numbers = fit(DATA, model=LogisticRegression().fit(DATA[["age"]], DATA["sick"]))
    assert figures(fit(data, model=model))[0, 0] == pytest.approx(
        figures(by_numbers)[0, 0], rel=1e-3
    )


def test_awkward_features_work_by_default(clean):
    rng = np.random.default_rng(0)
    extra = {
        "seen": pd.Timestamp("2020-01-01")
        + pd.to_timedelta(rng.integers(900, size=len(DATA)), "D"),
        "constant": 1,
        "copy": DATA["age"],
        "gappy": DATA["dose"].mask(rng.random(len(DATA)) < 0.4),
        "ward": rng.integers(60, size=len(DATA)).astype(str).astype(object) + "w",
    }
    for learner in (None, Ridge()):
        result = fit(DATA.assign(**extra), features=[*FEATURES, *extra], outcome_learner=learner)
        (value, se), (clean_value, clean_se) = figures(result)[1, :2], figures(clean)[1, :2]
        assert abs(value - clean_value) < clean_se
        assert se < figures(clean)[0, 1]


def test_rescaled_weights_change_nothing():
    data = DATA.assign(w=np.random.default_rng(0).uniform(1, 5, len(DATA)))
    scale = data["site"].map({"town": 1e-6, "city": 1.0, "farm": 1e4})
    assert_same(fit(data, weights="w"), fit(data.assign(w=data["w"] * scale), weights="w"))


@pytest.mark.parametrize(
    "encode",
    [
        make_column_transformer((OneHotEncoder(), ["area"]), ("passthrough", ["age"])),
        FunctionTransformer(lambda table: table[["age"]].assign(west=table["area"] == "west")),
    ],
)
def test_a_pipeline_may_select_columns_by_name(encode):
    pipeline = make_pipeline(encode, LogisticRegression())
    result = fit(DATA, outcome_learner=pipeline, propensity_learner=pipeline, spread=0)
    np.testing.assert_allclose(figures(result), figures(fit(DATA, spread=0)), rtol=0.1)
    assert not hasattr(pipeline[-1], "coef_")


def test_the_seed_alone_decides_the_result():
    arguments = {"outcome_learner": RandomForestClassifier(10), "repeats": 2}
    first = figures(fit(DATA, n_jobs=1, **arguments))
    np.testing.assert_array_equal(first, figures(fit(DATA, n_jobs=2, **arguments)))
    assert first[1, 0] != figures(fit(DATA, random_state=1, **arguments))[1, 0]


def test_certain_probabilities_are_clipped_in_the_open():
    data = DATA.assign(score=DATA["score"].mask(DATA.index < 3, 0.0))
    with pytest.warns(sw.ShiftWarning, match="clipped at 1e-15"):
        assert np.isfinite(figures(fit(data, loss="log_loss"))).all()


def first_row(column, value):
    return {
        column: DATA.get(column, pd.Series(1.0, DATA.index))
        .astype(object)
        .mask(DATA.index == 0, value)
    }


REFUSED = [
    (first_row("age", np.inf), {}, '"age" is infinite'),
    (first_row("age", "forty"), {}, '"age" holds numbers, but also "forty"'),
    (first_row("sick", "maybe"), {}, '"maybe"'),
    (first_row("w", None), {"weights": "w"}, "is empty in 1 rows"),
    (first_row("w", -1), {"weights": "w"}, "is negative"),
    (first_row("w", np.inf), {"weights": "w"}, "is infinite"),
    ({"w": 0}, {"weights": "w"}, "zero in every row"),
    ({"w": DATA["dose"] + 1}, {"weights": "w", "features": ["w"]}, "the weights column"),
    (
        {"w": DATA["dose"] + 1},
        {"weights": "w", "outcome_learner": KNeighborsRegressor()},
        "weighted",
    ),
    ({"sick": DATA["sick"].replace(0, np.nan)}, {}, "only events and empty cells"),
    ({"score": DATA["score"] * 100}, {"loss": "brier"}, r"outside \[0, 1\]"),
    ({"score": DATA["score"] * 100}, {"loss": "error"}, "threshold="),
    ({"score": DATA["score"].round()}, {"loss": "log_loss"}, "class labels"),
    ({"id": DATA.index}, {"population": "id", "target": 0}, "limit is 1,000 populations"),
    ({"id": DATA.index}, {"by": "id"}, "limit is 200 groups"),
    ({}, {"features": ["age", "sick"]}, "the outcome column"),
    ({}, {"features": ["site"]}, "the population column"),
    ({}, {"features": ["agee"]}, 'Did you mean "age"'),
    ({}, {"target": "village"}, '"city", "farm", "town"'),
    ({}, {"shift": None}, "it is an assumption"),
    ({}, {"shift": sw.Shift({"x": ["age"]})}, "No block holds the outcome"),
    ({}, {"shift": sw.Shift({"x": ["site"], "y": ["sick"]})}, "the population column"),
    ({}, {"loss": "mse"}, '"squared_error"'),
    ({}, {"loss": lambda y, p: 1.0}, "one number for each row"),
    ({}, {"loss_column": "cost"}, "one or the other"),
    ({}, {"threshold": 0.3, "loss": "brier"}, "threshold applies only"),
    ({}, {"propensity_learner": RidgeClassifier()}, "probabilities are needed"),
    ({}, {"level": 95}, "between 0 and 1"),
    ({}, {"folds": 1}, "folds must be"),
    ({}, {"folds": "smoker", "features": ["age"], "repeats": 2}, "fold column"),
    ({}, {"outcome": "cost", "outcome_learner": LogisticRegression()}, "Pass a regressor"),
]


@pytest.mark.parametrize(("columns", "arguments", "message"), REFUSED)
def test_what_cannot_be_used_is_refused_with_its_cause(columns, arguments, message):
    with pytest.raises(sw.InputError, match=message):
        fit(DATA.assign(**columns), **arguments)
