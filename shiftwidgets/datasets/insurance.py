"""The 1996 Medical Expenditure Panel Survey extract."""

from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd

from ..data.columns import read_column
from ..learning.glm.model import fit_glm
from ..runtime.parallel import one_thread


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

    A logistic model of who is insured is trained on half of the other regions' people, who are
    then left out. The column "logistic model" holds its predictions. It is judged in the West, of
    which only `n_target` people drawn at random are kept.

    >>> demo()[1]["target"]
    'west'
    """
    data = health_insurance()
    features = [name for name in data if name not in ("region", "insurance")]
    rng, in_target = np.random.default_rng(random_state), (data["region"] == "west").to_numpy()
    dropped = rng.permutation(np.flatnonzero(in_target))[n_target:]
    trained = rng.permutation(np.flatnonzero(~in_target))[::2]
    columns, y = [read_column(data[name]) for name in features], read_column(data["insurance"])
    with one_thread():
        model = fit_glm(columns, trained, y.values[trained], logistic=True, rounds=0)
        data["logistic model"] = model.predict(columns, np.arange(len(data))).round(4)
    arguments = {
        "population": "region",
        "target": "west",
        "outcome": "insurance",
        "features": features,
        "model": "logistic model",
        "loss": "brier",
        "shift": "covariate",
    }
    return data.drop(index=np.append(dropped, trained)).reset_index(drop=True), arguments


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
