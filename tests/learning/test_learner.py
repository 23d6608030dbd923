import numpy as np
import pytest
from scipy.special import expit

from shiftwidgets.data.columns import Column
from shiftwidgets.learning.folds import assign_folds, shuffled_order
from shiftwidgets.learning.glm.model import fit_glm
from shiftwidgets.runtime.cache import Cache
from shiftwidgets.runtime.parallel import worker_count


def fitted(x, y, logistic=False, **options):
    columns, rows = [Column(at, values) for at, values in enumerate(x)], np.arange(len(y))
    return fit_glm(columns, rows, y, logistic=logistic, **options).predict(columns, rows)


def test_on_forty_rows_of_noise_it_stays_near_a_constant():
    rng = np.random.default_rng(0)
    spreads = [fitted(rng.normal(size=(10, 40)), rng.normal(size=40)).std() for _ in range(30)]
    # Least squares would have a spread of sqrt(10 / 40).
    assert np.mean(spreads) < 0.15


@pytest.mark.parametrize("n", [4000, 60_000])
@pytest.mark.parametrize("width", [5, 60])
def test_it_finds_curves_steps_and_products(n, width):
    rng = np.random.default_rng(1)
    x = rng.normal(size=(width, n))
    truth = np.abs(x[0]) + x[1] * x[2] + (x[3] > 0) * (x[4] > 0)
    assert np.mean((fitted(x, truth + rng.normal(size=n)) - truth) ** 2) < 0.06


def test_rare_events_in_a_large_table_keep_their_rate_and_slope():
    rng = np.random.default_rng(2)
    x = rng.normal(size=(3, 100_000))
    y = (rng.random(100_000) < expit(x[0] - 7)) * 1.0
    chance = fitted(x, y, logistic=True)
    assert chance.sum() == pytest.approx(y.sum(), rel=0.03)
    assert np.polyfit(x[0], np.log(chance), 1)[0] == pytest.approx(1, abs=0.2)


def test_a_rare_indicator_and_a_long_tail_do_not_derail_it():
    rng = np.random.default_rng(3)
    x = np.array([np.arange(2000) < 3, rng.pareto(0.5, 2000)], dtype=float)
    y = np.where(x[0] == 1, 1.0, rng.random(2000) < 0.1)
    assert fitted(x, y, logistic=True)[3:].max() < 0.3


def test_many_levels_are_shrunk_as_random_effects_would_be():
    rng = np.random.default_rng(4)
    codes, effects = rng.integers(500, size=5000), rng.normal(0, 0.5, 500)
    columns, rows = [Column("c", codes * 1.0, tuple(map(str, range(500))))], np.arange(5000)
    model = fit_glm(columns, rows, effects[codes] + rng.normal(size=5000), logistic=False)
    error = np.mean((model.predict(columns, rows) - effects[codes]) ** 2)
    assert error == pytest.approx(1 / (1 / 0.25 + 10), rel=0.2)


def test_a_weight_of_two_is_a_repeated_row():
    rng = np.random.default_rng(5)
    x = rng.normal(size=(2, 600))
    y, counts = x[0] + x[1] ** 2 + rng.normal(size=600), 1 + (x[1] > 0)
    repeated = fitted(x.repeat(counts, axis=1), y.repeat(counts), rounds=0)
    weighted = fitted(x, y, weights=counts * 1.0, rounds=0).repeat(counts)
    np.testing.assert_allclose(weighted, repeated, atol=0.01)


@pytest.mark.parametrize("seed", range(5))
def test_folds_are_balanced_and_follow_their_rows(seed):
    rng = np.random.default_rng(seed)
    x, strata, moved = rng.normal(size=103), rng.integers(4, size=103), rng.permutation(103)
    rows = np.arange(103)
    folds = assign_folds(shuffled_order([Column("x", x)], rows, seed), 5, strata)
    again = assign_folds(shuffled_order([Column("x", x[moved])], rows, seed), 5, strata[moved])
    np.testing.assert_array_equal(folds[moved], again)
    assert all(np.ptp(np.bincount(folds[strata == each], minlength=5)) <= 1 for each in range(4))


def test_the_cache_drops_the_least_recently_used():
    cache = Cache(limit=2_500_000)
    for key in "ab":
        cache.put(key, key, 1_000_000)
    cache.get("a")
    cache.put("c", "c", 1_000_000)
    assert [cache.get(key) for key in "abc"] == ["a", None, "c"]


def test_workers_respect_thread_settings_and_cpu_limits(monkeypatch):
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("joblib.cpu_count", lambda: 64)
    assert (worker_count(None), worker_count(-1), worker_count(7)) == (4, 64, 7)
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    assert worker_count(None) == 2
    monkeypatch.setattr("joblib.cpu_count", lambda: 1)
    assert worker_count(None) == 1
