import numpy as np
import pytest
from scipy import stats

from shiftwidgets.inference.estimate import Estimate
from shiftwidgets.inference.multiplicity import holm, pointwise_level
from shiftwidgets.inference.variance import Sampling


def uncertainty(values, **options):
    n = len(values)
    estimate = Estimate(values.mean(), (values - values.mean()) / n, **options)
    return Sampling(np.ones(n), np.ones(n, dtype=bool)).uncertainty(estimate)


def test_a_symmetric_sample_gets_students_interval():
    values = np.array([-3.0, -1, 1, 3]) + 7
    expected = stats.ttest_1samp(values, 5)
    assert uncertainty(values).interval(0.95) == pytest.approx(
        tuple(expected.confidence_interval())
    )
    assert uncertainty(values).p_value(5) == pytest.approx(expected.pvalue)


@pytest.mark.parametrize("n", [20, 50, 200])
def test_exact_coverage_of_a_proportion(n):
    intervals = []
    for events in range(n + 1):
        jumps = (events / n**2, (n - events) / n**2)
        intervals.append(
            uncertainty((np.arange(n) < events) * 1.0, bounds=(0, 1), jumps=jumps).interval(0.95)
        )
    low, high = np.array(intervals).T
    rates = np.linspace(0.02, 0.98, 97)[:, None]
    coverage = (
        stats.binom.pmf(np.arange(n + 1), n, rates) * ((low <= rates) & (rates <= high))
    ).sum(axis=1)
    assert coverage.min() > 0.92
    assert 0.945 < coverage.mean() < (0.97 if n >= 50 else 0.985)


def test_the_p_value_and_the_interval_agree_for_a_skewed_sample():
    found = uncertainty(np.random.default_rng(0).chisquare(1, 30), bounds=(0, np.inf))
    assert [found.p_value(end) for end in found.interval(0.9)] == pytest.approx([0.1, 0.1])


def test_holm_by_hand():
    np.testing.assert_allclose(holm(np.array([0.04, 0.01, 0.03])), [0.06, 0.03, 0.06])


def test_independent_estimates_get_sidaks_level():
    assert pointwise_level(np.eye(5), np.eye(5), 0.95) == pytest.approx(0.95**0.2, abs=0.001)
