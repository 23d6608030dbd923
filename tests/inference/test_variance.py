import numpy as np
import pandas as pd
import pytest

from shiftwidgets.data.survey import SurveyColumns, read_survey
from shiftwidgets.inference.estimate import Estimate
from shiftwidgets.inference.intervals import score_uncertainty
from shiftwidgets.inference.sums import mean_sums
from shiftwidgets.inference.variance import Sampling


def mean_of(values, weights):
    mean = np.average(values, weights=weights)
    return Estimate(mean, weights * (values - mean) / weights.sum())


@pytest.mark.parametrize("seed", range(24))
def test_the_variance_from_sums_of_partitions_is_that_from_rows(seed):
    rng = np.random.default_rng(seed)
    design = {
        "w": rng.lognormal(size=90),
        "c": rng.integers(4, size=90),
        "s": rng.integers(7, size=90),
    }
    frame = pd.DataFrame(design).assign(y=rng.gamma(2, size=90), inside=rng.random(90) < 0.7)
    frame.loc[0, "s"] = 99
    columns = SurveyColumns(*(name if seed >> at & 1 else None for at, name in enumerate("wcs")))

    def sums(part):
        groups = [np.ones(len(part), dtype=bool), part.inside.to_numpy()]
        return mean_sums(read_survey(part, columns, {}), part.y.to_numpy(), groups)

    everyone, group = (a + b for a, b in zip(sums(frame[:40]), sums(frame[40:]), strict=True))
    variance, third, df = group.error(everyone)
    from_sums = score_uncertainty(group.mean, variance, df, third_moment=third)
    survey, inside = read_survey(frame, columns, {}), frame.inside.to_numpy()
    sampling = Sampling(survey.weights, inside, survey.design)
    from_rows = sampling.uncertainty(mean_of(frame.y.to_numpy(), survey.weights * inside))
    assert from_rows.figures(0.95) == pytest.approx(from_sums.figures(0.95))
    assert from_rows.df == pytest.approx(df)


def test_arithmetic_gives_the_jackknifes_influence():
    x, y = np.random.default_rng(0).gamma(5, size=(2, 2000))
    y += x

    def formula(a, b):
        return 1 - (2 * a * b + a) / (b - 0.5) + -b / 3

    found = formula(mean_of(x, np.ones(2000)), mean_of(y, np.ones(2000)))
    left_out = formula((x.sum() - x) / 1999, (y.sum() - y) / 1999)
    assert found.value == pytest.approx(formula(x.mean(), y.mean()))
    np.testing.assert_allclose(found.influence, found.value - left_out, rtol=0.01, atol=1e-6)


def test_an_allowance_cancels_in_a_difference_and_a_jump_changes_side():
    estimate = Estimate(1.0, np.array([1.0, -1]), jumps=(0.1, 0.4), allowance=np.array([3.0, 4]))
    sampling = Sampling(np.ones(2), np.ones(2, dtype=bool))
    assert sampling.uncertainty(estimate).variance == pytest.approx(4 + 25)
    assert sampling.uncertainty(estimate - estimate).variance == 0
    assert (-2 * estimate).jumps == (0.8, 0.2)
