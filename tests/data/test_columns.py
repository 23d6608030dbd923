import datetime

import numpy as np
import pandas as pd
import pytest

from shiftwidgets import InputError
from shiftwidgets.data.columns import read_column
from shiftwidgets.data.outcome import read_outcome
from shiftwidgets.data.suggest import is_identifier
from shiftwidgets.data.table import as_frame, find_column

DAYS = [18_274, 18_294]


def column(values):
    return read_column(pd.Series(values, name="c"))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,5", "2,25", "n/a"], [1.5, 2.25, np.nan]),
        (["1,234", "0,5"], [1.234, 0.5]),
        (["1,234", "2.5"], [1234, 2.5]),
        (["1.234,5", "1.000"], [1234.5, 1000]),
        (["1,234,567", "1,000"], [1234567, 1000]),
        (["1 234,5", "−2"], [1234.5, -2]),
        (["12%", "7.5 %", "?"], [0.12, 0.075, np.nan]),
        (["$1,200.50", " 3 ", "1e3"], [1200.5, 3, 1000]),
        ([1, "2", None, 2.5], [1, 2, np.nan, 2.5]),
        (["Yes", " no", "TRUE", ""], [1, 0, 1, np.nan]),
        (["2020-01-13", "2020/02/02"], DAYS),
        (["13/01/2020", "02/02/2020"], DAYS),
        (["1/13/2020", "2/2/20"], DAYS),
        (["13.01.2020", "2 Feb 2020"], DAYS),
        (["January 13, 2020", "02-Feb-20"], DAYS),
        ([datetime.date(2020, 1, 13), datetime.date(2020, 2, 2)], DAYS),
        (pd.to_datetime(["2020-01-13", None], utc=True), [DAYS[0], np.nan]),
    ],
)
def test_numbers_and_dates_held_as_text(cells, expected):
    read = column(cells)
    assert read.levels is None
    np.testing.assert_allclose(read.values, expected)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1,234", "2,500"], "may mean 1234 or 1.234"),
        (["01/02/2020", "03/04/2020"], "day or the month"),
        (["12%", "12"], "mixes percentages"),
        ([*map(str, range(30)), "<5"], '"<5" in 1 rows'),
        ([[1], [2]], "lists"),
    ],
)
def test_ambiguous_text_is_refused(cells, message):
    with pytest.raises(InputError, match=message):
        column(cells)


@pytest.mark.parametrize("seed", range(5))
def test_any_numbers_survive_a_european_spelling(seed):
    values = (np.random.default_rng(seed).normal(size=40) * 10.0**seed).round(2)
    swap = str.maketrans(",.", ".,")
    np.testing.assert_allclose(column([f"{v:,.2f}".translate(swap) for v in values]).values, values)


def test_codes_and_real_words_stay_levels():
    assert column(["1", "2", "3+"]).levels == ("1", "2", "3+")
    assert column(["none", "NA", "phd"]).levels == ("NA", "none", "phd")
    assert column(["F", "F"]).levels == ("F",)


def test_labels_that_differ_by_punctuation_are_shown_and_real_signs_are_not():
    for other in ("peri urban", "Peri-urban.", "<b>peri-urban</b>", "peri_urban"):
        (note,) = column(["peri-urban", other]).notes
        assert note.serious
        assert f'"{other}"' in note.text
    assert not column(["A", "A+", "A-", "B1", "B.1", "<5", "5"]).notes
    assert column(["urban", "urban\0", "\x1b[31murban\x1b[0m"]).levels == ("urban",)


def test_an_unknown_outcome_is_missing_not_a_non_event():
    outcome = read_outcome(pd.Series(["dead", "alive", "unknown"]), positive="Dead")
    np.testing.assert_array_equal(outcome.values, [1, 0, np.nan])


def test_identifiers_are_told_from_measurements():
    rng = np.random.default_rng(0)
    assert is_identifier(pd.Series(rng.permutation(100), name="n"))
    assert is_identifier(pd.Series([f"p{at}" for at in range(100)], name="n"))
    assert not is_identifier(pd.Series(rng.normal(size=100), name="n"))
    assert not is_identifier(pd.Series(rng.choice(10**6, 100, replace=False), name="income"))


def test_tables_that_cannot_be_read_say_why():
    with pytest.raises(InputError, match="read_csv"):
        as_frame("patients.csv")
    with pytest.raises(InputError, match='several columns named "a"'):
        as_frame(pd.DataFrame([[1, 2]], columns=["a", "a"]))
    with pytest.raises(InputError, match="sep="):
        find_column(pd.DataFrame({"site;age": ["a;1"]}), "site")
