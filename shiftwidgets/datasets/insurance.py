"""The 1996 Medical Expenditure Panel Survey extract."""

from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd


def health_insurance() -> pd.DataFrame:
    """8,802 US adults in four regions, and whether each had health insurance in 1996.

    The data are from the Medical Expenditure Panel Survey of the US Agency for Healthcare Research
    and Quality, a work of the US government. This extract is Stock and Watson's subset of the
    data of Perry and Rosen (2004), as distributed in the R package AER (`HealthInsurance`).

    Examples
    --------
    >>> health_insurance().shape
    (8802, 11)
    """
    with (files(__package__) / "health_insurance.csv.gz").open("rb") as stream:
        return pd.read_csv(stream, compression="gzip")


def demo(n_target: int = 100, random_state: int = 0) -> tuple[pd.DataFrame, dict[str, Any]]:
    """The table and the arguments of `%shift demo`.

    A logistic model of who is insured is trained on half of the other regions, and judged in the
    West, of which only `n_target` people drawn at random are kept.

    >>> demo()[1]["target"]
    'west'
    """
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    data = health_insurance()
    in_target = np.flatnonzero(data["region"] == "west")
    dropped = np.random.default_rng(random_state).permutation(in_target)[n_target:]
    arguments = {
        "population": "region",
        "target": "west",
        "outcome": "insurance",
        "features": [name for name in data if name not in ("region", "insurance")],
        "model": {"logistic model": make_pipeline(StandardScaler(), LogisticRegression())},
        "loss": "brier",
        "shift": "covariate",
    }
    return data.drop(index=dropped).reset_index(drop=True), arguments


def insurance_targets() -> tuple[pd.DataFrame, dict[str, pd.DataFrame]]:
    """The source and targets of `%shift adapt`.

    Half of the insurance survey is the source. Three targets are drawn from the other half, each
    favouring some kinds of people, so the outcome given the features is the same in all.

    Examples
    --------
    >>> list(insurance_targets()[1])
    ['younger', 'graduates', 'self-employed']
    """
    people = health_insurance()
    source = people.sample(frac=0.5, random_state=0)
    rest = people.drop(index=source.index)
    chances = {
        "younger": np.exp(-rest.age / 9),
        "graduates": np.where(rest.education.isin(["bachelor", "master", "phd"]), 12, 1),
        "self-employed": np.where(rest.selfemp == "yes", 12, 1),
    }
    rng = np.random.default_rng(0)
    targets = {
        name: rest.iloc[rng.choice(len(rest), 1000, replace=False, p=chance / chance.sum())]
        for name, chance in chances.items()
    }
    return source, targets
