"""Sparse layers multiply as the whole matrix would, and patches follow their formula."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.spatial.distance import cdist

from shiftwidgets.learning.glm.partitions import Patches
from shiftwidgets.learning.glm.term_values import TermValues, squared_lengths


@pytest.mark.parametrize(("layered", "later"), [(0, 0), (0, 2), (7, 0), (7, 3), (1, 1)])
def test_every_product_is_that_of_the_whole_matrix(layered, later):
    rng = np.random.default_rng(layered + later)
    first, last = rng.normal(size=(4, 50)), rng.normal(size=(later, 50))
    middle = rng.normal(size=(layered, 50)) * (rng.random((layered, 50)) < 0.3)
    whole, weights, slots = (
        np.vstack([first, middle, last]),
        rng.random(50),
        rng.integers(6, size=50),
    )
    values = TermValues(first, sparse.csr_array(middle.T) if layered else None).followed_by(last)
    axes, by_row = rng.normal(size=(3, len(whole))), rng.normal(size=(50, 2))
    for found, expected in [
        (values.whole(), whole),
        (values.on(slice(5, 9)).whole(), whole[:, 5:9]),
        (axes @ values, axes @ whole),
        (axes[0] @ values, axes[0] @ whole),
        (values @ by_row, whole @ by_row),
        (values @ weights, whole @ weights),
        (values.gram(weights), whole * weights @ whole.T),
        (values.gram(weights, known=first * weights @ first.T), whole * weights @ whole.T),
        (values.by_level(slots, 8, weights), np.eye(8)[slots].T * weights @ whole.T),
        (squared_lengths(axes, values.on, 50), ((axes @ whole) ** 2).sum(axis=0)),
    ]:
        assert_allclose(found, expected, atol=1e-12)


@pytest.mark.parametrize("rows", [1, 700, 3000])
def test_a_row_belongs_to_the_five_nearest_patches_by_the_formula(rows):
    rng = np.random.default_rng(rows)
    matrix, centres = rng.normal(size=(4, rows)), rng.normal(size=(200, 3))
    distances = cdist(matrix[1:].T, centres, "sqeuclidean")
    shares = (np.sort(distances)[:, [5]] - distances).clip(0) ** 2
    found = Patches(np.arange(1, 4), centres).of(matrix).toarray()
    assert_allclose(found, shares / shares.sum(axis=1, keepdims=True), atol=1e-3)
