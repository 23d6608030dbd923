import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.tree import DecisionTreeRegressor

from shiftwidgets.data.columns import Column
from shiftwidgets.learning.trees.bins import Bins
from shiftwidgets.learning.trees.conditions import describe_all
from shiftwidgets.learning.trees.tree import grow_tree


def grown(columns, y, leaves=4):
    rows = np.arange(len(y))
    bins, ones = Bins.cut(columns, rows), np.ones(len(y))
    return grow_tree(bins, rows, y, ones, max_leaves=leaves, min_rows=5, split_cost=15)


def test_a_tree_matches_scikit_learn_on_coarse_features():
    rng = np.random.default_rng(0)
    X = rng.integers(6, size=(5000, 3)).astype(float)
    y = 2.0 * (X[:, 0] > 2) + (X[:, 0] > 2) * (X[:, 1] > 3) - 0.6 * (X[:, 2] > 0) * (X[:, 0] < 3)
    y += rng.normal(size=5000)
    columns = [Column(at, values) for at, values in enumerate(X.T)]
    expected = DecisionTreeRegressor(max_leaf_nodes=4).fit(X, y).predict(X)
    assert_allclose(grown(columns, y).predict(columns), expected, atol=0.01)


@pytest.mark.parametrize("gap_mean", [0.0, 3.0])
def test_gaps_go_with_the_rows_that_they_resemble(gap_mean):
    x = np.tile([0, 1, 2, 3, np.nan], 200)
    y = np.where(np.isnan(x), gap_mean, 3.0 * (x > 1))
    assert_allclose(grown([Column("x", x)], y, 2).predict([Column("x", x)]), y, atol=0.02)


def test_levels_are_split_into_sets_and_named():
    codes = np.tile(np.arange(5.0), 100)
    columns = [Column("site", codes, tuple("abcde"))]
    tree = grown(columns, 2.0 * np.isin(codes, [1, 4]) - 0.1)
    assert describe_all(tree.path(int(tree.values.argmax())), columns) == "site is b or e"


def test_noise_is_not_split():
    rng = np.random.default_rng(1)
    columns = [
        Column("x", rng.normal(size=2000)),
        Column("many", rng.integers(80, size=2000) * 1.0, tuple(map(str, range(80)))),
    ]
    assert grown(columns, rng.normal(size=2000)).parents == ()
