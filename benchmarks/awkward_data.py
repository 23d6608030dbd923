"""Populations with awkward features, and a target that is selected on them.

In each, the source is a uniform draw and the target a draw in proportion to `odds`, a function of
the features. So covariate shift holds exactly, and the truth is the mean of y under the odds.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np
import pandas as pd
from means_data import r_table
from scipy.special import expit, ndtri

_PEOPLE = 100_000


@dataclass(frozen=True)
class Population:
    """`expected` is the mean of y given the features, where that is known."""

    table: pd.DataFrame
    odds: np.ndarray
    expected: np.ndarray | None = None

    @property
    def truth(self) -> float:
        return float(np.average(self.table.y, weights=self.odds))

    def draw(self, rows: int, rng: np.random.Generator) -> tuple[pd.DataFrame, pd.DataFrame]:
        chances = self.odds / self.odds.sum()
        source, target = (rng.choice(len(chances), rows, p=p) for p in (None, chances))
        return self.table.iloc[source], self.table.iloc[target].drop(columns="y")

    def oracle_width(self, rows: int) -> float:
        """Of the 95% interval with the true odds, and the true or a boosted regression."""
        from sklearn.ensemble import HistGradientBoostingRegressor
        from sklearn.model_selection import KFold, cross_val_predict

        y, odds, mean = self.table.y.to_numpy(), self.odds / self.odds.mean(), self.expected
        if mean is None:
            codes = self.table.drop(columns="y").rank(method="dense").assign(odds=odds)
            folds = KFold(3, shuffle=True, random_state=0)
            mean = cross_val_predict(HistGradientBoostingRegressor(), codes, y, cv=folds)
        variance = np.mean((odds * (y - mean)) ** 2 + odds * (mean - self.truth) ** 2)
        return float(2 * ndtri(0.975) * np.sqrt(variance / rows))


def _scores(values: pd.Series) -> np.ndarray:
    return ndtri(values.rank() / (len(values) + 1)).to_numpy().clip(-2.5, 2.5)


def _by_mean_outcome(table: pd.DataFrame, key: object, strength: float = 0.6) -> np.ndarray:
    """The hardest case: the target leans to the cells whose outcomes are high."""
    return np.exp(strength * _scores(table.y.groupby(key, dropna=False).transform("mean")))


def _near(table: pd.DataFrame, north: str, east: str, spots: int) -> np.ndarray:
    """Odds that rise about a few places, among those whose outcomes are high."""
    places = table[[north, east]].to_numpy()
    places = (places - places.mean(axis=0)) / places.std(axis=0)
    high = np.flatnonzero(table.y >= table.y.quantile(0.85))
    centres = places[np.random.default_rng(0).choice(high, spots)]
    apart = ((places[:, None] - centres) ** 2).sum(axis=2).min(axis=1)
    return 0.25 + np.exp(-apart / (2 * 0.25**2))


@cache
def _real(name: str) -> pd.DataFrame:
    if name == "flights":
        table = r_table("nycflights13", "flights").dropna(subset="arr_delay")
        table = table.sample(_PEOPLE, random_state=0)
        when = pd.to_datetime(table.time_hour, utc=True).dt.tz_convert("America/New_York")
        area = pd.factorize(table.dest)[0] * 37 % 1009
        return table[["origin", "carrier"]].assign(
            when=when, area=area, y=1.0 * (table.arr_delay > 15)
        )
    if name == "weather":
        table = r_table("nycflights13", "weather").dropna(subset="temp")
        when = pd.to_datetime(table.time_hour, utc=True).dt.tz_localize(None)
        return table[["origin", "wind_speed", "precip"]].assign(when=when, y=table.temp)
    if name == "births":
        table = r_table("mosaicData", "Births")
        return table[["date"]].assign(y=table.births)
    if name == "houses":
        table = r_table("modeldata", "ames")
        kept = ["Latitude", "Longitude", "Lot_Area", "Bedroom_AbvGr", "Mo_Sold"]
        return table[kept].assign(y=np.log(table.Sale_Price))
    if name == "storms":
        table = r_table("dplyr", "storms")
        return table[["lat", "long", "month", "year"]].assign(y=1.0 * (table.wind > 60))
    if name == "vote":
        table = r_table("stevedata", "TV16").dropna(subset="votetrump")
        state = pd.factorize(table.state)[0]
        return table[["age", "female", "collegeed", "famincr"]].assign(
            state=state, y=table.votetrump
        )
    if name == "hotel":
        table = r_table("modeldata", "hotel_rates")
        kept = table[["lead_time", "adults", "arrival_date"]]
        return kept.assign(agent=pd.factorize(table.agent)[0], y=table.avg_price_per_room)
    if name == "movies":
        table = r_table("ggplot2movies", "movies")
        return table[["votes", "length", "year", "budget"]].assign(y=table.rating)
    table = r_table("openintro", "loans_full_schema")
    kept = ["annual_income", "total_credit_limit", "debt_to_income", "inquiries_last_12m", "term"]
    return table[kept].assign(y=table.interest_rate)


_SELECTIONS: dict[str, Callable[[pd.DataFrame], np.ndarray]] = {
    "flights, by hour": lambda t: np.where(t.when.dt.hour >= 17, 3.0, 1.0),
    "flights, by hour of the week": lambda t: _by_mean_outcome(
        t, [t.when.dt.hour, t.when.dt.day_of_week]
    ),
    "flights, by day": lambda t: _by_mean_outcome(t, t.when.dt.date),
    "flights, by numbered airport": lambda t: _by_mean_outcome(t, t.area),
    "weather, by season and hour": lambda t: np.exp(
        -0.7 * np.cos(t.when.dt.dayofyear.to_numpy() / 58.1)
        + 0.7 * t.when.dt.hour.between(16, 22).to_numpy()
    ),
    "births, by weekday": lambda t: np.where(pd.to_datetime(t.date).dt.day_of_week >= 5, 4.0, 1.0),
    "houses, by place": lambda t: _near(t, "Latitude", "Longitude", 8),
    "houses, by lot size": lambda t: np.exp(0.7 * _scores(t.Lot_Area)),
    "storms, by place": lambda t: _near(t, "lat", "long", 6),
    "vote, by numbered state": lambda t: _by_mean_outcome(t, t.state),
    "hotel, by numbered agent": lambda t: _by_mean_outcome(t, t.agent),
    "hotel, by week": lambda t: _by_mean_outcome(
        t, pd.to_datetime(t.arrival_date).dt.to_period("W")
    ),
    "movies, by votes": lambda t: np.exp(-0.7 * _scores(t.votes)),
    "loans, by income": lambda t: np.exp(0.7 * _scores(t.annual_income)),
}


def _selected(name: str) -> Population:
    table = _real(name.partition(",")[0]).reset_index(drop=True)
    return Population(table, _SELECTIONS[name](table))


def _with_event(features: object, effect: np.ndarray, tilt: float = 0.6) -> Population:
    """The same `effect` raises the chance of the event and the odds of being in the target."""
    rng, chance = np.random.default_rng(1), expit(effect - 0.8)
    table = pd.DataFrame(features).add_prefix("x_")
    table = table.assign(
        other=rng.normal(size=len(table)), y=1.0 * (rng.random(len(table)) < chance)
    )
    return Population(table, np.exp(tilt * effect), chance)


def _simulated(name: str) -> Population:
    rng = np.random.default_rng(0)
    z, kind, size = rng.normal(size=_PEOPLE), *name.partition(", ")[::2]
    if kind == "skewed":
        return _with_event({"load": np.exp(2.5 * z)}, -z)
    if kind == "not measured":
        return _with_event(
            {"age": np.where(rng.random(_PEOPLE) < 0.05, 999, (45 + 12 * z).round())}, z
        )
    if kind == "night shifts":
        when = pd.Timestamp("2021") + pd.to_timedelta(rng.integers(10**6, size=_PEOPLE), unit="min")
        return _with_event({"when": when}, 1.3 * (when.hour < 6) + 0.7 * (when.day_of_week == 6))
    if kind in ("districts", "postcodes"):
        code = rng.integers(int(size), size=_PEOPLE)
        shown = code if kind == "districts" else pd.Series(code).map("{:05d}".format)
        return _with_event({"area": shown}, rng.normal(size=int(size))[code])
    if kind == "map":
        x, spots = rng.random((_PEOPLE, 2)), rng.random((int(size), 2))
        apart = np.min([((x - spot) ** 2).sum(axis=1) for spot in spots], axis=0)
        return _with_event(x, 2.5 * np.exp(-apart / 0.004) - 0.7)
    x = rng.standard_normal((_PEOPLE // 4, int(size)), dtype=np.float32)
    if kind == "parity":
        return _with_event(x, np.sign(x[:, :3].prod(axis=1)), 0.45)
    if kind == "radius":
        return _with_event(x, 1.4 * (np.linalg.norm(x, axis=1) - np.sqrt(x.shape[1])))
    if kind == "weak slopes":
        return _with_event(x, x @ rng.normal(size=x.shape[1]) / np.sqrt(x.shape[1]))
    if kind == "factors":
        factors = rng.normal(size=(len(x), 12))
        x += factors @ rng.normal(size=(12, x.shape[1])) / 3
        return _with_event(x, factors[:, :4].sum(axis=1) / 2)
    topic = rng.integers(30, size=len(x))
    x += rng.normal(size=(30, x.shape[1]))[topic] * 8 / np.sqrt(x.shape[1])
    return _with_event(x / np.linalg.norm(x, axis=1, keepdims=True), rng.normal(size=30)[topic])


SIMULATED = (
    *("skewed", "not measured", "night shifts", "districts, 60", "districts, 400"),
    *("postcodes, 250", "map, 20", "parity, 8", "radius, 24", "topics, 48"),
)
DENSE = tuple(
    f"{kind}, {n}" for kind in ("topics", "factors", "weak slopes") for n in (64, 256, 768)
)
REAL = tuple(_SELECTIONS)


@lru_cache(maxsize=1)
def population(name: str) -> Population:
    return _selected(name) if name in REAL else _simulated(name)
