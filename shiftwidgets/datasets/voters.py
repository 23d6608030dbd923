"""A simulated electorate, and an opt-in poll of it."""

import numpy as np
import pandas as pd
from scipy.special import expit

_PEOPLE = 100_000
_AGES = ["18-29", "30-44", "45-64", "65+"]
_EDUCATION = ["school", "college", "degree"]
_AGREEMENT = ["strongly disagree", "disagree", "neither", "agree", "strongly agree"]


def _everyone() -> tuple[pd.DataFrame, np.ndarray]:
    """The people, and each one's odds of joining a poll."""
    rng = np.random.default_rng(3)
    age = rng.choice(4, _PEOPLE, p=[0.21, 0.25, 0.33, 0.21])
    is_woman, region = rng.random(_PEOPLE) < 0.51, rng.choice(4, _PEOPLE, p=[0.2, 0.35, 0.2, 0.25])
    schooling = rng.normal(0.3 * (region == 0) - 0.15 * age, 1)
    education, keenness = np.digitize(schooling, [-0.45, 0.3]), rng.normal(size=_PEOPLE)
    leaning = 0.55 * education - 0.4 * age + 0.35 * is_woman + np.array([0.3, -0.3, 0, 0.2])[region]
    appeal = np.array([leaning - 0.2, 0 * leaning, -0.9 - 0.2 * age]) + rng.gumbel(
        size=(3, _PEOPLE)
    )
    agreement = np.digitize(0.8 * leaning + rng.logistic(size=_PEOPLE), [-1.8, -0.5, 0.3, 1.6])
    income = np.exp(rng.normal(10.1 + 0.3 * education + 0.25 * np.isin(age, (1, 2)), 0.55))
    people = {
        "age": pd.Categorical.from_codes(age, _AGES, ordered=True),
        "sex": np.where(is_woman, "female", "male"),
        "education": pd.Categorical.from_codes(education, _EDUCATION, ordered=True),
        "region": np.array(["north", "south", "east", "west"])[region],
        "vote": np.array(["Harbour", "Meadow", "Summit"])[appeal.argmax(axis=0)],
        "more_transit": pd.Categorical.from_codes(agreement, _AGREEMENT, ordered=True),
        "income": income.round(-2),
        "volunteers": rng.random(_PEOPLE) < expit(keenness - 1.3),
    }
    return pd.DataFrame(people), np.exp(0.6 * education - 0.35 * age + 0.6 * keenness)


def electorate() -> pd.DataFrame:
    """100,000 simulated adults, with their answers to every question of `poll`.

    Examples
    --------
    >>> electorate().shape
    (100000, 8)
    """
    return _everyone()[0]


def poll(n: int = 2000, random_state: int = 0) -> pd.DataFrame:
    """A simulated opt-in poll of the `electorate`, which the young, educated and keen tend to join.

    Age, sex, education and region explain who joins as far as `vote`, `more_transit` and `income`
    go. Keenness is not recorded, so no weights can correct `volunteers`.

    Examples
    --------
    >>> len(poll())
    2000
    """
    people, odds = _everyone()
    rows = np.random.default_rng([3, random_state]).choice(_PEOPLE, n, False, odds / odds.sum())
    return people.take(rows).reset_index(drop=True)
