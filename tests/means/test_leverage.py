"""The limits on what one row may decide, against the hat matrix."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from shiftwidgets.data.columns import read_column
from shiftwidgets.learning.sample import Sample
from shiftwidgets.means.outcome.leverage import capped_weights
from shiftwidgets.means.outcome.terms import terms_of


@pytest.mark.parametrize("seed", range(3))
def test_capped_weights_bring_heavy_rows_to_the_limit(seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(1500, 3)))
    weights, slope = np.append([3000.0, 500, 200], np.ones(1497)), rng.uniform(0.1, 0.25, 1500)
    columns, y = [read_column(table[at]) for at in table], table[0] + rng.normal(size=1500)
    sample = Sample(columns, y.to_numpy(), weights, np.arange(1500), binary=False)
    terms = terms_of(sample.default_model, sample, [])
    design = terms.design(columns, slice(0, 1500)).whole()

    def information(weights):
        return design * weights * slope @ design.T + np.eye(len(design))

    capped, leverage = capped_weights(sample, terms, slope, information(weights))
    hat = design.T @ np.linalg.solve(information(capped), design) * capped * slope
    assert_allclose(leverage, hat.diagonal(), rtol=1e-6)
    limit = max(0.17, 3 * np.median(leverage))
    assert [leverage[0], leverage.max()] == pytest.approx([limit, limit], rel=0.05)
    assert np.mean(capped == weights) > 0.95
