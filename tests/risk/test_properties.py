"""Under any options, an estimate is refused clearly, or is finite and in range."""

import numpy as np
import pytest

import shiftwidgets as sw

from .tables import FEATURES, clinic, fit

LOSSES = {
    "sick": ["brier", "log_loss", "error", "auc", "f1", "recall", "mean"],
    "cost": ["squared_error", "absolute_error", "mean", sw.quantile(0.3)],
}


def random_call(rng):
    data = clinic(int(rng.choice([8, 30, 150])), int(rng.choice([15, 200])), rng.integers(99))
    data["w"], data["ward"] = rng.lognormal(size=len(data)), np.arange(len(data)) // 2
    outcome = str(rng.choice(list(LOSSES)))
    for column in ("dose", "area", "score", outcome):
        data[column] = data[column].mask(rng.random(len(data)) < rng.choice([0, 0, 0, 0.2]))
    columns = [*rng.permutation(FEATURES)]
    columns.insert(rng.choice([0, 2, 4, 4, 4]), outcome)
    parts = np.split(columns, np.sort(rng.integers(6, size=rng.integers(4))))
    blocks = {f"z{at}": part.tolist() for at, part in enumerate(parts)}
    shared = {name: [site for site in ("city", "farm") if rng.random() < 0.5] for name in blocks}
    options = {"weights": "w", "cluster": "ward", "strata": "smoker", "by": "area", "repeats": 2}
    return data, {
        "outcome": outcome,
        "model": ["score", "old"],
        "loss": [LOSSES[outcome][at] for at in rng.choice(len(LOSSES[outcome]), 2, replace=False)],
        "shift": sw.Shift(blocks, shared),
        **{name: value for name, value in options.items() if rng.random() < 0.3},
    }


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("seed", range(60))
def test_any_grid_loss_and_design(seed):
    data, arguments = random_call(np.random.default_rng(seed))
    try:
        result = fit(data, **arguments)
    except sw.InputError as error:
        assert any(cause in str(error) for cause in ("missing outcomes", "too few"))
        return
    table = result.table()
    whole = table.dropna(subset=["estimate", "se", "ci_low", "ci_high"])
    assert len(whole) == len(table) or any(note.kind == "undefined" for note in result.notes)
    assert (whole["ci_low"] <= whole["estimate"]).all()
    assert (whole["estimate"] <= whole["ci_high"]).all()
    assert (whole["ci_low"] < whole["ci_high"]).all()
    assert np.isfinite(whole[["estimate", "se", "ci_low", "ci_high"]]).all(axis=None)
    if arguments["outcome"] == "sick":
        assert (whole["ci_low"] >= 0).all()
        assert (whole.query("loss != 'log_loss'")["ci_high"] <= 1).all()
    assert table["p_value"].dropna().between(0, 1).all()
    plan = result.plan([0, 50]).dropna()
    assert (plan.groupby("option")["width"].diff().dropna() <= 1e-12).all()
    assert result.summary() in " ".join(repr(result).split())
    for analysis in (result.gain_split, result.calibration, result.weight_bins, result.sensitivity):
        assert len(analysis().columns) > 3
