"""Targets without rows: how margins and census tables are read, met and refused."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import shiftwidgets as sw
from shiftwidgets.means.methods import METHODS

from .tables import figures, people

SEX, PLACE = {"female": 0.6, "male": 0.4}, {"rural": 0.5, "town": 0.3, "urban": 0.2}
PLAIN = {"sex": SEX, "place": PLACE}
LONG = pd.DataFrame(
    [(name, *pair) for name, shares in PLAIN.items() for pair in shares.items()],
    columns=["variable", "level", "share"],
)
CELLS = pd.DataFrame([(s, p) for s in SEX for p in PLACE], columns=["sex", "place"]).assign(
    people=[30_000, 20_000, 10_000, 20_000, 10_000, 10_000]
)
CROSSED = CELLS.set_index(["sex", "place"]).people


def run(source, margins, **options):
    return sw.estimate_mean(source, sw.Margins(margins), outcome="died", **options)


def shares(source, weights, *columns):
    return weights.groupby([source[name] for name in columns]).sum() / weights.sum()


def proportional_fit(source, margins):
    weights = pd.Series(1.0, source.index)
    for _ in range(200):
        for name, goal in margins.items():
            weights *= source[name].map(pd.Series(goal) / shares(source, weights, name))
    return weights / weights.mean()


@pytest.mark.parametrize("rows", [60, 3000, 60_000])
def test_raking_is_iterative_proportional_fitting(rows):
    rng = np.random.default_rng(rows)
    sizes = (2, 3) if rows < 100 else (2, 3, 5, 7, 30, 4, 6)
    source = pd.DataFrame({f"x{k}": rng.integers(k, size=rows) for k in sizes})
    margins = {name: dict(enumerate(rng.dirichlet([20] * int(name[1:])))) for name in source}
    found = sw.estimate_mean(source, sw.Margins(margins))
    assert_allclose(found.weights(), proportional_fit(source[:], margins), rtol=1e-7)
    weights = found.weights()
    assert found.table().design_effect[0] == pytest.approx((weights**2).mean())
    assert found.balance().query("method == 'raking'").difference.abs().max() < 1e-8


@pytest.mark.parametrize(
    "margins",
    [
        {
            "sex": {"female": 60, "male": 40},
            "place": {"rural": "50%", "town": "30%", "urban": "20%"},
        },
        {"Sex": {"FEMALE ": 6000, "Male": 4000}, "place": pd.Series(PLACE)[::-1]},
        {"sex": {"female": 0.606, "male": 0.404}, "place": {**PLACE, "island": 0}},
        LONG,
        LONG.assign(variable=LONG.variable.mask(LONG.variable.duplicated())),
        pl.from_pandas(LONG.set_axis(["column", "category", "count"], axis=1)),
        pd.concat([CROSSED.groupby(name).sum().reset_index() for name in PLAIN]),
        [CROSSED.groupby(name).sum() for name in PLAIN],
    ],
)
def test_every_way_of_writing_margins_gives_one_result(source, margins):
    assert_allclose(figures(run(source, margins)), figures(run(source, PLAIN)), rtol=1e-8)


@pytest.mark.parametrize(
    "margins",
    [
        {("sex", "place"): CROSSED.to_dict()},
        {"sex*place": CROSSED.unstack().T.to_dict()},
        {("sex", "place"): CROSSED.unstack()},
        {("sex", "place"): CROSSED.unstack().T},
        {("sex", "place"): CROSSED, **PLAIN},
        CELLS,
        CROSSED,
    ],
)
def test_a_crossed_margin_is_post_stratification(source, margins):
    expected = source.groupby(["sex", "place"]).died.mean() @ CROSSED / CROSSED.sum()
    found = run(source, margins, method=["raking", "poststratification"]).table()
    assert_allclose(found.estimate, expected, rtol=1e-9)


def test_rounded_margins_that_overlap_are_reconciled(source):
    cells = dict(zip(CROSSED.index, [0.31, 0.19, 0.11, 0.2, 0.1, 0.1], strict=True))
    result = run(source, {("sex", "place"): cells, **PLAIN})
    assert_allclose(shares(source, result.weights(), "sex"), [0.6, 0.4], atol=0.005)
    assert "did not quite agree" in str(result.notes)
    with pytest.raises(sw.InputError, match=r'cannot be met.*"sex"'):
        run(source, {("sex", "place"): cells, "sex": {"female": 0.5, "male": 0.5}})


@pytest.mark.parametrize(
    "labels",
    [
        ("under 45", "45-54", "55+"),
        ("0 to 44 years", "45 to 54 years", "55 and over"),
        ("<45", "45–55", ">=55"),
        tuple(pd.IntervalIndex.from_breaks([0, 45, 55, 120], closed="left")),
    ],
)
def test_bands_cut_a_number(source, labels):
    weights = run(source, {"age": dict(zip(labels, (0.2, 0.3, 0.5), strict=True))}).weights()
    bands = source.assign(band=np.digitize(source.age, [45, 55]))
    assert_allclose(shares(bands, weights, "band"), [0.2, 0.3, 0.5])


def test_means_yes_or_no_columns_and_gaps(source):
    rows = np.arange(len(source))
    table = source.assign(
        smokes=np.where(rows % 3, "no", "yes"),
        sex=source.sex.mask(rows % 10 == 0),
        age=source.age.mask(rows % 17 == 0),
    ).set_axis(rows[::-1] * 3)
    result = run(table, {"sex": SEX, "age": 53, "smokes": {"yes": 0.2, "no": 0.8}})
    weights, known = result.weights(), table.age.notna()
    assert weights.index.equals(table.index)
    assert weights.min() > 0
    assert np.average(table.age[known], weights=weights[known]) == pytest.approx(53)
    assert np.average(table.smokes == "yes", weights=weights) == pytest.approx(0.2)
    by_sex = shares(table, weights, "sex")
    assert by_sex.female / by_sex.sum() == pytest.approx(0.6)


@pytest.mark.parametrize("design", [{}, {"source_weights": "weight"}])
def test_bounds_hold_and_the_margins_are_still_met(source, design):
    free = run(source, PLAIN, **design).weights()
    weights = run(source, PLAIN, bounds=(0.55, 1.7), **design).weights()
    assert free.min() < 0.55 <= weights.min() + 1e-9
    assert free.max() > 1.7 >= weights.max() - 1e-9
    for name, goal in PLAIN.items():
        assert_allclose(shares(source, weights, name), list(goal.values()))


@pytest.mark.parametrize(
    ("margins", "options", "message"),
    [
        (
            {"place": {**PLACE, "urban": 0.1, "island": 0.1}},
            {},
            'no rows where "place" is "island"',
        ),
        ({"sex": {"f": 0.5, "m": 0.5}}, {}, 'does not list.*"female".*lacks its "f", "m"'),
        ({"place": {"rural": 0.5, "town": 0.3}}, {}, "add up to 0.8"),
        ({"place": {"rural": 500, "town": 300}}, {}, 'does not list "urban"'),
        ({"sex": {"female": 600, "male": 400, "Total": 1000}}, {}, "is a total"),
        ({"sex": {"female": 600, "male": 400}, "place": dict.fromkeys(PLACE, 500)}, {}, "adds up"),
        ({"sex": {"female": -1, "male": 2}}, {}, "zero or more"),
        ({"sex": {"female": None, "male": 1}}, {}, "lacks a figure"),
        ({"age": 200}, {}, 'mean 200 of "age" cannot be met'),
        ({"sex": 0.5}, {}, "is a mean"),
        ({"gender": SEX}, {}, 'no column "gender"'),
        ({"died": {0: 0.5, 1: 0.5}}, {}, "is the outcome"),
        (PLAIN, {"bounds": (0.9, 1.1)}, r'cannot be met with weights.*"place" = "rural"'),
        (PLAIN, {"bounds": (2, 5)}, "bounds must be"),
        (PLAIN, {"method": "mcboost"}, 'Use "raking"'),
        (PLAIN, {"method": "poststratification"}, "each combination"),
        (PLAIN, {"statistic": "total"}, "size="),
        (PLAIN, {"features": ["sex", "age"]}, 'no margin of "age"'),
        (PLAIN, {"target_weights": "weight"}, "no effect"),
    ],
)
def test_a_refusal_names_its_cause(source, margins, options, message):
    with pytest.raises(sw.InputError, match=message):
        run(source, margins, **options)


def test_margins_that_the_rows_cannot_meet_together_are_named(source):
    tied = source.assign(title=source.sex.map({"female": "Ms", "male": "Mr"}))
    with pytest.raises(sw.InputError, match=r'cannot be met(?=.*"title")(?!.*"place")'):
        run(tied, {**PLAIN, "title": {"Ms": 0.3, "Mr": 0.7}})


def test_counts_are_their_rows_without_sampling_error(source):
    rows = CELLS.loc[CELLS.index.repeat(CELLS.people // 2)].assign(people=2)
    options = {"outcome": "died", "method": "all", "by": "sex"}
    found = sw.estimate_mean(source, sw.Counts(CELLS, "people"), **options).table()
    options |= {"features": ["sex", "place"], "target_weights": "people"}
    expected = sw.estimate_mean(source, rows, **options).table()
    assert set(found.method) == set(METHODS)
    assert (abs(found.estimate - expected.estimate) < 0.25 * expected.se).all()
    assert_allclose(found.se, expected.se, rtol=0.06)
    same = sw.estimate_mean(source, sw.Counts(CELLS, "people").margins(), outcome="died", by="sex")
    assert_allclose(found[found.method == "raking"][["estimate", "se"]], figures(same)[:, :2])


def test_an_adapter_takes_counts(source):
    census = sw.Counts(CELLS, "people")
    adapter = sw.Adapter().fit(source, outcome="died", features=["sex", "place"], by="sex")
    options = {"by": "sex", "statistic": ["mean", "total"]}
    found = adapter.estimate(census, **options)
    assert_allclose(
        figures(found), figures(sw.estimate_mean(source, census, outcome="died", **options))
    )
    assert_allclose(
        figures(found)[3:, :4] / figures(found)[:3, :4], [[1e5] * 4, [6e4] * 4, [4e4] * 4]
    )


def test_weights_give_groups_that_a_census_does_not_count(source):
    table, census = source.assign(old=source.age > 50), sw.Counts(CELLS, "people")
    result = sw.estimate_mean(table, census, outcome="died", by="old", method="poststratification")
    weights = result.weights(population=True)
    assert_allclose(weights.groupby([table.sex, table.place]).sum(), CROSSED)
    expected = np.average(table.died, weights=weights * table.old)
    assert result.table().estimate.iloc[-1] == pytest.approx(expected)
    with pytest.raises(sw.InputError, match="does not count those groups"):
        sw.estimate_mean(table, census, outcome="died", by="old")


def test_a_census_table_that_is_passed_as_a_sample_is_pointed_out(source, target):
    options = {"outcome": "died", "features": ["sex", "place"]}
    with pytest.warns(sw.ShiftWarning, match=r"sw.Counts\(table, count='people'\)"):
        sw.estimate_mean(source, CELLS, **options, target_weights="people")
    for table in (target, target[:5]):
        for features in (["age"], ["age", "sex"]):
            result = sw.estimate_mean(
                source, table, outcome="died", features=features, target_weights="weight"
            )
            assert "Counts" not in str(result.notes)


def test_a_census_with_totals_or_misnamed_columns(source):
    totals = CELLS.groupby("sex", as_index=False).people.sum().assign(place="Total")
    with pytest.raises(sw.InputError, match='"place" is "Total"'):
        sw.Counts(pd.concat([CELLS, totals]), "people")
    census = sw.Counts(CELLS.rename(columns={"sex": "gender"}).assign(year=2020), "people")
    with pytest.warns(sw.ShiftWarning, match='added up over "gender", which'):
        sw.estimate_mean(source, census, outcome="died")


def test_raking_to_a_sample_meets_its_means_and_counts_its_noise():
    draws = []
    for seed in range(150):
        source, target = people(600, seed=seed), people(150, 4, seed + 1000)
        result = sw.estimate_mean(
            source, target, outcome="died", features=["age", "sex"], method="raking"
        )
        draws.append(figures(result)[0, :2])
    assert np.average(source.age, weights=result.weights()) == pytest.approx(target.age.mean())
    estimates, errors = np.transpose(draws)
    assert errors.mean() == pytest.approx(estimates.std(), rel=0.12)


def test_leverage_restores_the_variance_of_small_cells():
    """Three rows in each cell: the textbook variance divides by two, and the residuals by three."""
    table = pd.DataFrame(
        {"cell": np.arange(600) // 3, "y": np.random.default_rng(0).normal(size=600)}
    )
    found = sw.estimate_mean(table, sw.Margins({"cell": dict.fromkeys(range(200), 7)}), outcome="y")
    expected = np.sqrt(table.groupby("cell").y.var().sum() / 3) / 200
    assert found.table().se[0] == pytest.approx(expected, rel=0.002)


def test_two_like_targets_differ_by_less_than_either_is_known(source):
    targets = {
        "a": sw.Margins({"sex": SEX}),
        "b": sw.Margins({"sex": {"female": 0.5, "male": 0.5}}),
    }
    found = sw.estimate_mean(source, targets, outcome="died").contrast(target=("a", "b")).iloc[0]
    by_sex = source.groupby("sex").died
    assert found.estimate == pytest.approx(-0.1 * by_sex.mean().diff().iloc[1])
    assert found.se == pytest.approx(0.1 * np.hypot(*by_sex.sem()), rel=0.01)


def test_small_areas_borrow_from_each_other():
    rng = np.random.default_rng(0)
    truth, area = rng.normal(0, 0.15, 80), np.arange(1600) % 80
    source = pd.DataFrame(
        {"area": [f"a{x}" for x in area], "y": truth[area] + rng.normal(size=1600)}
    )
    census = sw.Counts(source.area.value_counts())
    found = sw.estimate_mean(source, census, outcome="y", by="area").table()[1:]
    best = source.y.groupby(area).mean() * 0.15**2 / (0.15**2 + 1 / 20)
    assert np.std(found.estimate - truth) < 1.1 * np.std(best - truth)
    assert np.mean((found.ci_low < truth) & (truth < found.ci_high)) > 0.9
    assert found.se.median() < 0.75 / np.sqrt(20)


def test_a_census_in_bands_cuts_the_sources_number(source):
    census = sw.Counts(pd.DataFrame({"age": ["under 50", "50+"], "count": [300, 700]}))
    found = sw.estimate_mean(source, census, outcome="died", method=["raking", "mcboost"]).table()
    assert_allclose(found.estimate, source.groupby(source.age >= 50).died.mean() @ [0.3, 0.7], 1e-3)


def test_a_table_beside_margins_keeps_all_its_features(source, target):
    options = {"outcome": "died", "method": "raking"}
    both = sw.estimate_mean(source, {"a": sw.Margins(PLAIN), "b": target}, **options)
    alone = [figures(run(source, PLAIN)), figures(sw.estimate_mean(source, target, **options))]
    assert_allclose(figures(both), np.vstack(alone))
