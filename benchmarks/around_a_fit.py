"""What surrounds one fit: showing it, saving it, every site, many groups. Ratios from one run.

python benchmarks/around_a_fit.py [--only SECTION,...] [--released CHECKOUT]

The tables are simulated. `--released` names a checkout of an earlier version, to time `simulate`
against.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from designs import simulated_features
from risk_speed import Row, make_table, risk
from scipy.special import expit
from timing import show, timed

import shiftwidgets as sw
from shiftwidgets.crossfit.engine import Engine
from shiftwidgets.simulation.api import SCENARIOS

HERE = Path(__file__).parent


def seconds(job: Callable[[], Any], repeats: int = 5) -> float:
    return timed(job, repeats)[0]


def in_a_new_process(script: str, folder: Path = HERE.parent) -> Any:
    """What the script prints last, as JSON. It imports the package that lies in `folder`."""
    printed = subprocess.check_output([sys.executable, "-W", "ignore", "-c", script], cwd=folder)
    return json.loads(printed.splitlines()[-1])


def site_table(n: int, sites: int = 33) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Sites of unequal size, which differ in their features and a little in their outcomes."""
    rng = np.random.default_rng(0)
    frame, signal, known = simulated_features(rng, n, 10)
    centres, effects = rng.normal(0, 0.3, (2, sites))
    draws = np.outer(known, centres) + rng.normal(0, 0.5, sites) + rng.gumbel(size=(n, sites))
    site = draws.argmax(axis=1)
    arguments = {"features": list(frame), "population": "site", "outcome": "event"}
    frame["site"] = np.array([f"site {at}" for at in range(sites)])[site]
    frame["event"], frame["score"] = rng.random(n) < expit(signal + effects[site] / 2), expit(known)
    return frame, arguments | {"model": "score", "shift": "covariate", "progress": False}


SHOWING = """
import sys; sys.path.append("benchmarks")
import IPython, json
from IPython.utils.capture import capture_output
from risk_speed import make_table, risk
from timing import timed
shell, (frame, features, _) = IPython.InteractiveShell.instance(), make_table("numeric", 20_000)
fits, shows = [], []
for seed in range(6):
    took, result = timed(lambda: risk(frame, features, random_state=seed))
    with capture_output():
        shows.append(timed(lambda: IPython.display.display(result))[0])
    fits.append(took)
print(json.dumps([fits, shows]))
"""


def showing(options: argparse.Namespace) -> Iterator[Row]:
    fits, shows = in_a_new_process(SHOWING)
    for which, part in (("first", slice(1)), ("later", slice(1, None))):
        fit, shown = np.median(fits[part]), np.median(shows[part])
        yield {"result": which, "fit_s": fit, "show_s": shown, "over_the_fit": shown / fit}


def every_site(options: argparse.Namespace) -> Iterator[Row]:
    for n in (3_000, 20_000, 200_000):
        frame, arguments = site_table(n)
        fit = partial(sw.estimate_risk, frame, **arguments)
        one, others = partial(fit, target="site 0"), [f"site {at}" for at in range(1, 33)]
        took, page = seconds(one), Path(tempfile.mkdtemp()) / "page.html"
        yield {
            "rows": n,
            "one_fit_s": took,
            "32_targets": seconds(partial(fit, target=others), 1) / took,
            "backtest": seconds(partial(one().backtest, progress=False), 1) / took,
            "save_html": seconds(partial(one().save_html, page), 1) / took,
        }


def spread_and_check(options: argparse.Namespace) -> Iterator[Row]:
    for n in (3_000, 20_000, 200_000):
        frame, arguments = site_table(n)
        fit = partial(sw.estimate_risk, frame, **arguments, target="site 0")
        whole, exact = seconds(fit, 9), seconds(partial(fit, spread=0), 9)
        with patch.object(Engine, "_imbalances", {}):
            unchecked = seconds(fit, 9)
        yield {"rows": n, "spread": whole / exact, "closing_check": whole / unchecked}


def many_groups(options: argparse.Namespace) -> Iterator[Row]:
    frame, features, _ = make_table("numeric", 100_000)
    fit = partial(risk, frame.assign(group=np.arange(len(frame)) % 200), features)
    alone = seconds(fit)
    brier, auc = (seconds(partial(fit, by="group", loss=loss), 3) for loss in ("brier", "auc"))
    yield {"no_groups_s": alone, "brier_s": brier, "auc_s": auc, "auc_over_brier": auc / brier}


def many_features(options: argparse.Namespace) -> Iterator[Row]:
    for n in (2_000, 20_000):
        taken = []
        for width in (200, 2_000):
            rng = np.random.default_rng(0)
            frame, signal, known = simulated_features(rng, n, width)
            features = list(frame)
            site = np.where(rng.random(n) < expit(0.7 * known - 0.8), "target", "source")
            frame = frame.assign(site=site, event=rng.random(n) < expit(signal), score=expit(known))
            taken.append(seconds(partial(risk, frame, features), 3))
        yield {"rows": n, "200_s": taken[0], "2000_s": taken[1], "ratio": taken[1] / taken[0]}


SIMULATING = """
import time, shiftwidgets as sw
sw.simulate("covariate_A", replicates=1)
began = time.perf_counter()
sw.simulate({!r}, progress=False)
print(time.perf_counter() - began)
"""


def simulating(options: argparse.Namespace) -> Iterator[Row]:
    # The letters of one family differ only in their dials.
    for scenario in (name for name in SCENARIOS if name[-2:] not in ("_A", "_D", "_E")):
        script = SIMULATING.format(scenario)
        row: Row = {"scenario": scenario, "seconds": in_a_new_process(script)}
        if options.released and scenario != "sites":
            row["over_released"] = row["seconds"] / in_a_new_process(script, options.released)
        yield row


SECTIONS = {
    "show": showing,
    "sites": every_site,
    "spread": spread_and_check,
    "groups": many_groups,
    "features": many_features,
    "simulate": simulating,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default=",".join(SECTIONS))
    parser.add_argument("--released", type=Path)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    risk(*make_table("numeric", 1_000)[:2])
    for name in options.only.split(","):
        show(name, SECTIONS[name](options))


if __name__ == "__main__":
    main()
