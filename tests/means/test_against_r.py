"""Estimates and standard errors from R's survey 4.1.1, made by benchmarks/survey_reference.py."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import shiftwidgets as sw

from .surveys import CELLS, REPLICATES, SHARES, SIZE, survey

IN_R = json.loads(Path(__file__).with_name("survey_reference.json").read_text())
CENSUS = sw.Margins(SHARES, size=SIZE)
CLUSTERED = {"weights": "w", "cluster": "psu", "strata": "stratum"}
DESIGNS = {
    "plain": {},
    "weighted": {"weights": "w"},
    "clustered": CLUSTERED,
    "finite": {**CLUSTERED, "fpc": "psus"},
    **{name: {"weights": "w", "replicates": each} for name, each in REPLICATES.items()},
}


@pytest.fixture(scope="module")
def table():
    return survey()


def agrees(found, name, se=0.02):
    estimates, errors = np.reshape(IN_R[name], (-1, 2)).T
    assert_allclose(found.estimate, estimates, rtol=1e-7, err_msg=name)
    assert_allclose(found.se, errors, rtol=se, err_msg=name)


def of(side, name):
    return {f"{side}_{k}" if k == "weights" else k: v for k, v in DESIGNS[name].items()}


@pytest.mark.parametrize("name", DESIGNS)
def test_raking_and_post_stratification(table, name):
    def run(target, **options):
        return sw.estimate_mean(table, target, **of("source", name), **options).table()

    agrees(run(CENSUS, outcome="y"), f"{name} raked")
    agrees(run(CENSUS, outcome=["y", "family"]), f"{name} calibrated")
    agrees(run(CENSUS, outcome="ethnicity"), f"{name} shares")
    agrees(run(CENSUS, outcome="y", statistic="total", by="married")[1:], f"{name} totals")
    agrees(run(CENSUS, outcome="y", method="naive"), f"{name} mean", se=0.002)
    cells = sw.Counts(CELLS, "people")
    agrees(run(cells, outcome="y", method="poststratification"), f"{name} cells")


@pytest.mark.parametrize("name", DESIGNS)
def test_a_risk_under_each_design(table, name):
    found = sw.estimate_risk(table, outcome="y", model="score", loss="brier", **DESIGNS[name])
    agrees(found.table(), f"{name} brier", se=0.002)


@pytest.mark.parametrize("method", ["mcboost", "doubly_robust", "raking"])
@pytest.mark.parametrize("name", list(DESIGNS)[1:])
def test_a_targets_design_sets_the_error_of_what_its_features_fix(table, name, method):
    source = table[["age"]].assign(years=table.age + np.resize([-1e-3, 1e-3], len(table)))
    options = {"outcome": "years", "features": "age", "method": method, "statistic": "total"}
    found = sw.estimate_mean(source, table, **options, **of("target", name)).table()
    assert_allclose(found[["estimate", "se"]].iloc[0], IN_R[f"{name} total"], rtol=0.005)


def test_groups_and_their_contrasts(table):
    result = sw.estimate_mean(table, CENSUS, outcome="y", by="married", **of("source", "jk"))
    pair = "married=yes", "married=no"
    agrees(result.table()[1:], "groups")
    agrees(result.contrast(group=pair), "difference")
    agrees(result.contrast(group=pair, ratio=True), "ratio")


def test_quantiles(table):
    table = table.assign(wage=table.age * 100 + table.w + (np.arange(len(table)) + 1) % 97)
    statistic = [sw.quantile(0.25), "median"]
    found = sw.estimate_mean(table, CENSUS, outcome="wage", statistic=statistic, source_weights="w")
    agrees(found.table(), "quantiles", se=0.05)


def test_a_mean_among_the_margins_and_bounds(table):
    margins = sw.Margins({"gender": SHARES["gender"], "age": 42})
    agrees(sw.estimate_mean(table, margins, outcome="y", source_weights="w").table(), "mean of age")
    agrees(sw.estimate_mean(table, margins, outcome="y", bounds=(0.6, 1.5)).table(), "bounded")
