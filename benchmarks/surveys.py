"""Coverage for margins and census tables, and the speed of raking.

    python benchmarks/surveys.py coverage [--draws 400]
    python benchmarks/surveys.py speed [--balance-python PATH]

For coverage, a real table is the population. An opt-in sample of it favours some levels of each
margin, and the truth is the table's own figure. Speed needs Rscript with survey, and a Python with
`balance`.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
from means_data import r_table
from timing import show, timed

import shiftwidgets as sw

QUESTIONS = [f"q{at}" for at in range(40)]


def population(name: str) -> pd.DataFrame:
    """Margins a to d, an event, a number, several classes, and groups that are in no margin."""
    if name == "vote":
        t = r_table("stevedata", "TV16").dropna(
            subset=["votetrump", "famincr", "ideo", "bornagain"]
        )
        race = t.racef.where(t.racef.isin(["White", "Black", "Hispanic"]), "Other")
        parts = pd.qcut(t.age, 4), t.female, t.collegeed, race
        asked = t.votetrump, t.famincr, t.ideo.map("point {:.0f}".format), t.bornagain
    elif name == "wages":
        t = r_table("AER", "CPS1988")
        parts = (
            pd.qcut(t.experience, 4),
            t.smsa,
            t.region,
            pd.cut(t.education, [-1, 11, 12, 15, 18]),
        )
        asked = (
            t.parttime == "yes",
            t.wage,
            pd.qcut(t.wage, 3).cat.codes.map("third {}".format),
            t.ethnicity == "afam",
        )
    else:
        t = sw.datasets.health_insurance()
        parts = pd.qcut(t.age, 4), t.gender, t.region, t.married
        asked = t.insurance == "yes", t.family, t.ethnicity, t.selfemp == "yes"
    columns = {
        key: part.astype(str).astype("category") for key, part in zip("abcd", parts, strict=True)
    }
    event, number, classes, group = asked
    others = {"event": event * 1.0, "number": number, "classes": classes, "group": group * 1}
    return pd.DataFrame(columns | others).reset_index(drop=True)


def one_draw(table: pd.DataFrame, rows: int, draw: int) -> list[tuple[str, bool]]:
    warnings.simplefilter("ignore")
    rng, margins = np.random.default_rng(draw), list("abcd")
    codes = [pd.factorize(table[name])[0] for name in margins]
    odds = np.exp(sum(rng.normal(0, 0.4, each.max() + 1)[each] for each in codes))
    source = table.iloc[rng.choice(len(table), rows, p=odds / odds.sum())]
    halves = {"first": table[codes[1] == 0], "second": table[codes[1] != 0]}
    published = sw.Margins({name: table[name].value_counts() for name in margins})
    census = sw.Counts(table[margins].value_counts())
    by_group, shares = table.groupby("group").event, table.classes.value_counts(normalize=True)
    run = partial(sw.estimate_mean, source, missing=[], n_jobs=1)

    def checks() -> Iterator[tuple[str, pd.DataFrame, Any]]:
        means = table[["event", "number"]].mean().to_numpy()
        yield "margins: means", run(published, outcome=["event", "number"]).table(), means
        yield "margins: bounded", run(published, outcome="event", bounds=(0.1, 8)).table(), means[0]
        found = run(published, outcome="classes").table()
        yield "margins: shares", found, shares[found.level].to_numpy()
        found = run(published, outcome="number", statistic="median").table()
        yield "margins: median", found, table.number.median()
        totals = run(published, outcome="event", statistic=["mean", "total"], by="group")
        truths = [table.event.sum(), *by_group.sum()]
        yield "margins: totals", totals.of(statistic="total").table(), truths
        found = totals.contrast(group=("group=1", "group=0"))
        yield (
            "margins: group contrasts",
            found,
            [x.diff().iloc[1] for x in (by_group.mean(), by_group.sum())],
        )
        pair = {k: sw.Margins({x: t[x].value_counts() for x in margins}) for k, t in halves.items()}
        truth = halves["first"].event.mean() - halves["second"].event.mean()
        found = run(pair, outcome="event").contrast(target=("first", "second"))
        yield "margins: target contrasts", found, truth
        for method in ("mcboost", "doubly_robust", "ipsw"):
            yield f"counts: {method}", run(census, outcome="event", method=method).table(), means[0]
        found = run(census, outcome="classes").table()
        yield "counts: shares", found, shares[found.level].to_numpy()
        found = run(census, outcome="event", statistic="total", by="a").table()
        yield (
            "counts: totals",
            found,
            [table.event.sum(), *table.groupby("a").event.sum()[found.group[1:].str[2:]]],
        )
        sample = table.sample(rows, replace=True, random_state=draw)
        found = run(sample, outcome="event", features=margins, method="raking").table()
        yield "a sampled target: raking", found, means[0]

    try:
        return [
            (name, covers)
            for name, found, truth in checks()
            for covers in ((found.ci_low <= truth) & (truth <= found.ci_high))[
                found.estimate.notna()
            ]
        ]
    except sw.InputError as error:
        if "cannot be met" in str(error) or "has no rows" in str(error):
            return []
        raise


def coverage(draws: int) -> None:
    found = {}
    for name in ("vote", "wages", "insurance"):
        table = population(name)
        for rows in (400, 2000):
            jobs = (joblib.delayed(one_draw)(table, rows, draw) for draw in range(draws))
            outcomes = joblib.Parallel(-1)(jobs)
            checks = pd.DataFrame(
                [x for each in outcomes for x in each], columns=["what", "covers"]
            )
            found[f"{name} {rows}"] = 100 * checks.groupby("what", sort=False).covers.mean()
            found[f"{name} {rows}"]["draws refused"] = outcomes.count([])
    table = pd.DataFrame(found).assign(all=lambda t: t.mean(axis=1))
    show("Coverage of 95% intervals", table.reset_index().to_dict("records"))


def panel(rows: int, levels: tuple[int, ...], gaps: float = 0.0) -> tuple[pd.DataFrame, dict]:
    """Simulated text columns with their margins, and forty questions."""
    rng, columns, margins = np.random.default_rng(0), {}, {}
    for at, count in enumerate(levels):
        shares, names = rng.dirichlet(np.full(count, 8)), [f"v{x}" for x in range(count)]
        columns[f"x{at}"] = np.array(names, dtype=object)[rng.choice(count, rows, p=shares)]
        margins[f"x{at}"] = dict(zip(names, rng.dirichlet(80 * shares).tolist(), strict=True))
    for at, name in enumerate(QUESTIONS):
        answers = rng.normal(size=rows) if at % 2 else 1.0 * (rng.random(rows) < 0.3)
        columns[name] = np.where(rng.random(rows) < gaps, np.nan, answers)
    return pd.DataFrame(columns), margins


IN_R = """
suppressMessages(library(survey)); d <- read.csv("d.csv", stringsAsFactors = TRUE)
m <- read.csv("m.csv"); names <- unique(m$column); design <- svydesign(~1, weights = ~1, data = d)
margins <- lapply(names, function(x) setNames(m[m$column == x, 2:3], c(x, "Freq")))
cat(system.time(rake(design, lapply(names, reformulate), margins,
                     control = list(maxit = 100, epsilon = 1e-6)))[["elapsed"]])
"""
IN_BALANCE = """
import json, time, pandas as pd
from balance.weighting_methods.rake import prepare_marginal_dist_for_raking, rake
source = pd.read_csv("d.csv")
target = prepare_marginal_dist_for_raking(json.load(open("m.json"))).drop(columns="id")
began = time.perf_counter()
ones = [pd.Series(1.0, table.index) for table in (source, target)]
rake(source, ones[0], target, ones[1], transformations=None)
print(time.perf_counter() - began)
"""


def speed(balance_python: str) -> None:
    ten, rows = (2, 3, 4, 5, 6, 2, 3, 4, 5, 7), []
    for count, levels, gaps in (
        *((count, ten, 0.0) for count in (2000, 50_000, 1_000_000)),
        (20_000, ten[:4], 0.0),
        (20_000, ten[:4], 0.03),
    ):
        table, margins = panel(count, levels, gaps)
        call = partial(sw.estimate_mean, table, sw.Margins(margins), progress=False)
        one, forty = (timed(partial(call, outcome=x), 5)[0] for x in (QUESTIONS[0], QUESTIONS))
        rows.append(
            {
                "rows": count,
                "margins": len(levels),
                "gaps": gaps,
                "one": one,
                "forty over one": forty / one,
            }
        )
    show("Forty outcomes", rows)
    table, margins = panel(1_000_000, ten)
    ours = timed(lambda: sw.estimate_mean(table, sw.Margins(margins), progress=False).weights(), 3)[
        0
    ]
    with tempfile.TemporaryDirectory() as folder:
        table[list(margins)].to_csv(f"{folder}/d.csv", index=False)
        tidy = [(name, *pair) for name, shares in margins.items() for pair in shares.items()]
        pd.DataFrame(tidy, columns=["column", "level", "share"]).to_csv(
            f"{folder}/m.csv", index=False
        )
        Path(folder, "m.json").write_text(json.dumps(margins))
        commands = {
            "survey": ["Rscript", "-e", IN_R],
            "balance": [balance_python, "-c", IN_BALANCE],
        }
        theirs = {
            k: float(subprocess.check_output(x, cwd=folder).split()[-1])
            for k, x in commands.items()
        }
    ratios = (
        {"program": k, "seconds": x, "over ours": x / ours}
        for k, x in {"ours": ours, **theirs}.items()
    )
    show("Weights for a million rows on ten margins", ratios)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["coverage", "speed"])
    parser.add_argument("--draws", type=int, default=400)
    parser.add_argument("--balance-python", default=sys.executable)
    asked = parser.parse_args()
    coverage(asked.draws) if asked.part == "coverage" else speed(asked.balance_python)
