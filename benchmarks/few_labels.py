"""Label shift, chosen rows and prediction sets, on real tables.

    python benchmarks/few_labels.py shares|rows|sets [--draws 200]

`shares` needs QuaPy, and `sets` MAPIE. Each table is split in two: a model is trained on one part,
and sources and targets are drawn from the other, which also gives the truth.
"""

import argparse
import warnings
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import joblib
import numpy as np
import pandas as pd
from means_data import encoded, r_table, real_table
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression
from timing import show, timed

import shiftwidgets as sw

WHERE = {"population": "side", "target": "target", "outcome": "y", "n_jobs": 1, "progress": False}
_TRAINING = 3000


@cache
def scored(name: str) -> tuple[pd.DataFrame, Any]:
    """Numeric features x0, x1 and so on, `y`, and the model's columns; and the `model` argument."""
    if name == "party":
        table = r_table("stevedata", "TV16").dropna(subset="pid7na")
        table = table[["age", "collegeed", "ideo", "religimp", "whiteadv"]].assign(
            y=np.digitize(table.pid7na, [4, 5])
        )
    elif name == "cut":
        table = r_table("ggplot2", "diamonds")
        table = table[["carat", "depth", "table"]].assign(y=pd.factorize(table.cut)[0])
    elif name == "dear":
        table = r_table("ggplot2", "diamonds")
        table = table[["carat", "depth", "table"]].assign(y=table.price > 2500)
    elif name == "ballot":
        table = r_table("stevedata", "TV16").dropna(subset="votetrump")
        table = table[["ideo", "pid7na", "whiteadv", "age"]].assign(y=table.votetrump)
    else:
        table = real_table(name)
        table = table[[*table.select_dtypes("number").columns.drop("y")[:5], "y"]]
    table = table.sample(frac=1, random_state=0).reset_index(drop=True)[:60_000]
    X = encoded(table)
    X = ((X - X.mean()) / X.std()).set_axis([f"x{at}" for at in range(X.shape[1])], axis=1)
    if table.y.nunique() > 10:
        model = HistGradientBoostingRegressor(max_depth=3).fit(X[:_TRAINING], table.y[:_TRAINING])
        return X.assign(y=table.y, p=model.predict(X))[_TRAINING:], "p"
    y = table.y.astype(int)
    model = HistGradientBoostingClassifier(max_depth=2, max_iter=60).fit(
        X[:_TRAINING], y[:_TRAINING]
    )
    chances = pd.DataFrame(model.predict_proba(X)).add_prefix("p")
    if y.nunique() == 2:
        return X.assign(y=y, p=chances.p1)[_TRAINING:], "p"
    return X.assign(y=y).join(chances)[_TRAINING:], {"model": dict(enumerate(chances))}


def features_of(table: pd.DataFrame) -> list[str]:
    return [name for name in table if name.startswith("x")]


def is_right(table: pd.DataFrame) -> pd.Series:
    if "p" in table:
        return (table.p >= 0.5) == table.y
    return table.filter(regex=r"p\d").to_numpy().argmax(axis=1) == table.y


def both(source: pd.DataFrame, target: pd.DataFrame, labelled: Any = False) -> pd.DataFrame:
    hidden = target.assign(side="target", y=target.y.where(np.broadcast_to(labelled, len(target))))
    return pd.concat([source.assign(side="source"), hidden], ignore_index=True)


def covers(rows: Any, truth: Any) -> float:
    return float(np.mean((rows.ci_low <= truth) & (truth <= rows.ci_high)))


def over_draws(job: Callable[..., dict[str, float]], draws: int, *settings: Any) -> pd.DataFrame:
    def quietly(draw: int) -> dict[str, float]:
        warnings.simplefilter("ignore")
        return job(np.random.default_rng(draw), *settings)

    return pd.DataFrame(joblib.Parallel(-1)(map(joblib.delayed(quietly), range(draws))))


def shifted_classes(rng: np.random.Generator, table: pd.DataFrame) -> tuple[Any, ...]:
    shares = rng.dirichlet(np.ones(table.y.nunique()))
    weights = (shares / table.y.value_counts(sort=False).sort_index())[table.y].to_numpy()
    target = table.iloc[rng.choice(len(table), 1000, p=weights)]
    return table.iloc[rng.choice(len(table), 2000)], target, shares, weights


def label_shift(
    rng: np.random.Generator, table: pd.DataFrame, model: Any, labels: int
) -> dict[str, float]:
    from quapy.method.aggregative import EMQ

    source, target, shares, weights = shifted_classes(rng, table)
    data, features = both(source, target, np.arange(len(target)) < labels), features_of(table)
    result = sw.estimate_risk(
        data, **WHERE, model=model, loss="accuracy", shift="label", missing=[]
    )
    found, accuracy = result.class_shares(), result.table().iloc[-1]
    rival = EMQ(LogisticRegression()).fit(source[features].to_numpy(), source.y.to_numpy())
    theirs, truth = rival.predict(target[features].to_numpy()), shares[-len(found) :]
    return {
        "shares covered": covers(found, truth),
        "accuracy covered": covers(accuracy, weights @ is_right(table)),
        "error": np.abs(found.estimate - truth).mean(),
        "EMQ's error": np.abs(theirs - shares).mean(),
        "test rejects": result.analyses["label"].fit.p_mixture < 0.05,
    }


def times_as_fast(table: pd.DataFrame, model: Any) -> float:
    from quapy.method.aggregative import EMQ
    from quapy.method.confidence import AggregativeBootstrap

    source, target, *_ = shifted_classes(np.random.default_rng(0), table)
    X, new = (each[features_of(table)].to_numpy() for each in (source, target))
    rival, data = AggregativeBootstrap(EMQ(LogisticRegression())), both(source, target)
    theirs = timed(lambda: rival.fit(X, source.y.to_numpy()).predict_conf(new), 3)[0]
    ours = partial(sw.estimate_risk, data, **WHERE, model=model, loss="mean", shift="label")
    return theirs / timed(ours, 5)[0]


def shares(draws: int) -> None:
    settings = [(name, 0) for name in ("ballot", "vote", "fertility", "party", "cut")]
    rows = []
    for name, labels in [*settings, ("vote", 30), ("party", 30)]:
        table, model = scored(name)
        found = over_draws(label_shift, draws, table, model, labels).mean()
        about = {"table": name, "accuracy": is_right(table).mean(), "labels": labels}
        rows.append(about | found.to_dict() | {"times as fast": times_as_fast(table, model)})
    show("Label shift", rows)


def chosen_rows(
    rng: np.random.Generator, table: pd.DataFrame, model: Any, count: int, risk: Any
) -> dict[str, float]:
    at = rng.choice(len(table), 5000)
    source, target = table.iloc[rng.choice(len(table), 2000)], table.iloc[at]
    options = {
        **WHERE,
        "model": model,
        "loss": "accuracy",
        "random_state": int(rng.integers(2**31)),
    }
    plan = sw.estimate_risk(both(source, target), **options, shift="covariate").rows_to_label(count)
    chances, chosen = (plan[name].to_numpy()[len(source) :] for name in plan)

    def alone(labelled: np.ndarray, chances: Any) -> Any:
        data = both(source[:0], target, labelled).assign(pi=chances)
        return (
            sw.estimate_risk(data, **options, shift="none", label_probability="pi").table().iloc[0]
        )

    ours, random = (
        alone(chosen, chances),
        alone(np.arange(len(target)) < count, count / len(target)),
    )
    plain = (
        sw.estimate_risk(target[: 2 * count], outcome="y", model=model, loss="accuracy")
        .table()
        .iloc[0]
    )
    variances = (risk * (1 - risk))[at]
    least = np.sqrt(variances).sum() ** 2 / count
    return {
        "covered": covers(ours, is_right(table).mean()),
        "variance over the best": (variances / chances).sum() / least,
        **{
            k: x.ci_high - x.ci_low
            for k, x in {"width": ours, "random": random, "plain, twice as many": plain}.items()
        },
    }


def rows(draws: int) -> None:
    found = []
    for name in ("dear", "ballot", "mortality", "party"):
        table, model = scored(name)
        columns = table.drop(columns="y")
        learner = HistGradientBoostingClassifier(max_depth=3, early_stopping=True, random_state=0)
        risk = learner.fit(columns, is_right(table)).predict_proba(columns)[:, 1]
        for count in (100, 400):
            means = over_draws(chosen_rows, draws, table, model, count, risk).mean()
            found.append(
                {"table": name, "accuracy": is_right(table).mean(), "labels": count}
                | means.to_dict()
            )
    show("Chosen rows", found)


def one_set(
    rng: np.random.Generator, table: pd.DataFrame, model: Any, shift: str
) -> dict[str, float]:
    from mapie.regression import SplitConformalRegressor
    from sklearn.linear_model import LinearRegression

    is_number = table.y.nunique() > 10
    if is_number:
        scores = (table.y - table.p).abs().to_numpy()
    else:
        chances = (
            table.filter(regex=r"p\d").to_numpy()
            if "p" not in table
            else np.c_[1 - table.p, table.p]
        )
        scores = 1 - chances[np.arange(len(table)), table.y]
    if shift == "label":
        odds = np.exp(
            5 * pd.Series(scores, table.index).groupby(table.y).transform("mean").to_numpy()
        )
    else:
        harder = (
            LinearRegression().fit(table.drop(columns="y"), scores).predict(table.drop(columns="y"))
        )
        odds = np.exp(0.8 * ((harder - harder.mean()) / harder.std()).clip(-2.5, 2.5))
    weights, at = odds / odds.sum(), rng.choice(len(table), 3000)
    target = table.iloc[rng.choice(len(table), 2000, p=weights)]
    result = sw.estimate_risk(both(table.iloc[at], target), **WHERE, model=model, shift=shift)
    reached = weights @ (scores <= result.prediction_sets(0.9, 0.95).threshold)
    # MAPIE's split threshold for these scores: with a model of zero, each is its own residual.
    zero = LinearRegression().fit([[0], [1]], [0, 0])
    split = SplitConformalRegressor(zero, 0.9).conformalize(np.zeros((len(at), 1)), scores[at])
    theirs = weights @ (scores <= split.predict_interval([[0]])[1][0, 1, 0])
    return {"reached": reached >= 0.9, "coverage": reached, "MAPIE's coverage": theirs}


def sets(draws: int) -> None:
    settings = [(name, "covariate") for name in ("earnings", "wages", "ballot", "party")]
    show(
        "Sets for 90% coverage, at 95% confidence",
        (
            {"table": name, "shift": shift}
            | over_draws(one_set, draws, *scored(name), shift).mean().to_dict()
            for name, shift in [*settings, ("party", "label"), ("mortality", "label")]
        ),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["shares", "rows", "sets"])
    parser.add_argument("--draws", type=int, default=200)
    asked = parser.parse_args()
    warnings.simplefilter("ignore")
    {"shares": shares, "rows": rows, "sets": sets}[asked.part](asked.draws)
