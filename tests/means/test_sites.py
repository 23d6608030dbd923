"""Target means that allow for the spread between a source's sites."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import shiftwidgets as sw

from ..risk.test_sites import estimate, last, sites

STUDY = {"outcome": "y", "features": ["x"]}
FIGURES = ["estimate", "se", "ci_low", "ci_high"]


def split(table):
    return table[table.site != "s0"], table[table.site == "s0"][["x"]]


def test_every_method_allows_for_the_generating_spread():
    table, truth = sites(40, 150)
    found = sw.estimate_mean(*split(table), **STUDY, sites="site", method="all").table()
    found = found.query("method != 'chen_li_wu'")
    assert_allclose(found.spread, truth[1:].std(), rtol=0.2)
    assert (found.se > 0.8 * truth[1:].std()).all()
    assert (found.p_sources < 1e-9).all()
    exact, plain = (
        sw.estimate_mean(*split(table), **STUDY, **more).table()[FIGURES]
        for more in ({"sites": "site", "spread": 0}, {})
    )
    assert_allclose(exact, plain)


def test_the_two_functions_agree_across_sites():
    table, _ = sites()
    mean = last(sw.estimate_mean(*split(table), **STUDY, sites="site", method="doubly_robust"))
    assert_allclose(mean[FIGURES].tolist(), last(estimate(table))[FIGURES].tolist(), atol=1e-6)


@pytest.mark.parametrize("arguments", [{"sites": "site"}, {"spread": 0.2}])
def test_an_adapters_file_keeps_the_spread(arguments, tmp_path):
    source, target = split(sites()[0])
    sw.Adapter().fit(source, **STUDY, **arguments).save(tmp_path / "adapter.json")
    opened = last(sw.Adapter.load(tmp_path / "adapter.json").estimate(target))
    direct = last(sw.estimate_mean(source, target, **STUDY, **arguments))
    assert opened.spread == pytest.approx(direct.spread, rel=0.02)
    assert_allclose(opened[FIGURES].tolist(), direct[FIGURES].tolist(), atol=0.05 * direct.se)
    assert "s7" not in (tmp_path / "adapter.json").read_text()


def test_a_binary_outcome_is_covered_at_new_sites():
    held = []
    for seed in range(40):
        table, truth = sites(10, 150, spread=0.4, seed=seed)
        result = sw.estimate_mean(*split(table), outcome="sick", features=["x"], sites="site")
        rate = (np.random.default_rng(0).normal(truth[0], 2**0.5, 100_000) > 0).mean()
        held.append(last(result).ci_low < rate < last(result).ci_high)
    assert np.mean(held) >= 0.92
