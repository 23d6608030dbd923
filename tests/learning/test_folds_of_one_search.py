"""One search for terms, and coefficients without each fold."""

import numpy as np
import pytest
from scipy.special import expit

from shiftwidgets.data.columns import Column
from shiftwidgets.learning.glm.model import fit_glm
from shiftwidgets.runtime.parallel import one_thread


def table(seed, n, logistic, levels=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(4, n))
    columns, signal = [Column(at, row) for at, row in enumerate(x)], x[0] + x[1] * x[2] / 2
    for name in "ab" if levels else "":
        codes = rng.integers(levels, size=n)
        columns.append(Column(name, 1.0 * codes, tuple(map(str, range(levels)))))
        signal = signal + rng.normal(0, 0.7, levels)[codes]
    mean = expit(signal - 1) if logistic else signal
    return columns, mean, 1.0 * (rng.random(n) < mean) if logistic else mean + rng.normal(size=n)


def out_of_fold(columns, y, logistic):
    rows = np.arange(len(y))
    with one_thread():
        model = fit_glm(columns, rows, y, logistic=logistic, folds=(rows % 5, 5))
    found = np.empty(len(y))
    for fold, without in enumerate(model.without):
        found[fold::5] = without.predict(columns, rows[fold::5])
    return found, model


def test_a_folds_coefficients_are_those_of_least_squares_on_the_others():
    columns, _, y = table(0, 30_000, logistic=False)
    model, rows = out_of_fold(columns, y, False)[1], np.flatnonzero(np.arange(30_000) % 5 != 2)
    design = model.design(columns, rows).whole().T
    expected = design @ np.linalg.lstsq(design, y[rows])[0]
    without, whole = (each.predict(columns, rows) for each in (model.without[2], model))
    assert np.std(without - expected) < 0.1 * np.std(whole - expected)


@pytest.mark.parametrize("logistic", [False, True])
@pytest.mark.parametrize(("n", "levels"), [(400, 0), (3000, 300), (25_000, 3000)])
def test_a_rows_own_noise_is_not_in_its_prediction(n, levels, logistic):
    """Twice its covariance with the prediction is how much too small the errors would look."""
    leaks = []
    for seed in range(25_000 // n):
        columns, mean, y = table(seed, n, logistic, levels)
        found, noise = out_of_fold(columns, y, logistic)[0], y - mean
        leaks.append(2 * np.mean(noise * (found - mean)) / noise.var())
    assert abs(np.mean(leaks)) < 0.035


def test_thinning_a_class_shows_the_screen_no_false_structure():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3, 500_000))
    y = 1.0 * (rng.random(x.shape[1]) < expit(x[0] / 2 - 1.5))
    columns = [Column(at, row) for at, row in enumerate(x)]
    assert not fit_glm(columns, np.arange(len(y)), y, logistic=True).layers
