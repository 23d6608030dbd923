import numpy as np
import pandas as pd
import pytest

import shiftwidgets as sw

from ..means.tables import FEATURES, people, risk


def test_the_worst_subgroup_is_the_planted_one():
    table = people(8000)
    wrong = (table.sex == "male") & (table.place == "town")
    table["score"] = risk(table) * np.where(wrong, 0.5, 1)
    found = sw.audit(table, outcome="died", score="score", features=FEATURES)
    worst = found.table().iloc[0]
    assert {"sex is male", "place is town"} <= set(worst.subgroup.split(" and "))
    assert worst.residual == pytest.approx(risk(table)[wrong].mean() / 2, abs=0.04)
    assert found.p_value < 1e-6
    assert worst.subgroup in repr(found)


def test_true_probabilities_pass():
    for seed in range(5):
        table = people(2000, seed=seed)
        assert sw.audit(table.assign(p=risk(table)), outcome="died", score="p").p_value > 0.05


def test_the_error_follows_its_formula_in_any_row_order():
    table = pd.DataFrame({"y": [1, 1, 0, 0, 0, 1], "p": [0.2, 0.2, 0.5, 0.5, 0.8, 0.8], "x": 0})
    # The running residual is 1.6, 0.6 and 0 after each distinct score.
    noise = np.sqrt((table.p * (1 - table.p)).sum())
    for rows in (table, table[::-1]):
        found = sw.audit(rows, outcome="y", score="p", features="x")
        assert (found.error, found.sigmas) == pytest.approx((1.6 / 6, 1.6 / noise))


def test_a_numeric_outcome_with_weights():
    table = people(3000).assign(score=0.0)
    table["cost"] = np.random.default_rng(1).normal(size=3000) + (table.place == "rural")
    worst = (
        sw.audit(table, outcome="cost", score="score", weights="weight", features=FEATURES, depth=1)
        .table()
        .iloc[0]
    )
    rural = table[table.place == "rural"]
    assert worst.subgroup == "place is rural"
    assert worst.residual == pytest.approx(np.average(rural.cost, weights=rural.weight))


def test_scores_that_are_no_probabilities_are_refused():
    with pytest.raises(ValueError, match="must give probabilities"):
        sw.audit(people(100), outcome="died", score="age")
