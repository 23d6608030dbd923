"""The odds auditor, the bias that remains, and the guarantee of a stated alpha."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import shiftwidgets as sw


def table(rows=4000, seed=0):
    rng = np.random.default_rng(seed)
    x = pd.DataFrame(rng.normal(size=(rows, 3)), columns=list("abc"))
    x = x.assign(ward=rng.choice(list("uvwxyz"), rows), sex=rng.choice(["f", "m"], rows))
    link = x.a + x.b / 2 + 0.4 * (x.ward == "u") - 0.3 * (x.sex == "f")
    return x.assign(score=expit(x.a)), 1.0 * (rng.random(rows) < expit(link))


def test_a_linear_fault_has_the_bias_of_its_formula():
    """Tilting normal features by b moves their mean to b, so the worst bias is strength x slope."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(40_000, 3)), columns=list("abc")).assign(score=0.0)
    y = 0.3 * X.a + 0.4 * X.b + 0.1
    model = sw.MCBoostRegressor(score_column="score", max_iter=0).fit(X, y)
    found = model.remaining_bias(X, y, [0.5, 1])
    assert found.bias.tolist() == pytest.approx([-0.35, -0.6], rel=0.04)
    assert found.toward[0] == "higher b, higher a"
    assert found.noise.max() < 0.03


@pytest.mark.parametrize(
    ("update", "alpha"), [("logit", None), ("additive", 0.01), ("multiplicative", 0.01)]
)
def test_the_odds_auditor_removes_the_bias_under_tilts(update, alpha):
    (X, y), (new, truth) = table(), table(30_000, 1)
    model = sw.MCBoostClassifier(
        score_column="score", auditor="odds", update=update, alpha=alpha
    ).fit(X, y)
    for odds in (np.exp(new.b), np.exp(-new.b), np.exp(new.sex == "f")):
        assert abs(np.average(model.predict_proba(new)[:, 1] - truth, weights=odds)) < 0.03
    assert np.average(new.score - truth, weights=np.exp(-new.b)) > 0.1
    assert abs(model.remaining_bias(new, truth, 1).bias[0]) < 0.06


@pytest.mark.parametrize("auditor", ["auto", "groups", "ridge", "tree", "odds"])
@pytest.mark.parametrize(
    ("rows", "alpha"), [(30, 0.01), (500, 0.02), (3000, 0.002), (9000, 0.0005)]
)
def test_a_stated_alpha_holds_for_every_named_group(auditor, rows, alpha):
    X, y = table(rows, seed=rows)
    options = {"auditor": auditor, "groups": ["ward", "sex"], "alpha": alpha}
    residual = (
        y - sw.MCBoostClassifier(score_column="score", **options).fit(X, y).predict_proba(X)[:, 1]
    )
    assert (
        max((residual.groupby(X[name]).sum() / rows).abs().max() for name in ("ward", "sex"))
        <= alpha
    )


def test_a_stated_alpha_holds_over_the_tilts_or_is_said_not_to():
    X, y = table()
    model = sw.MCBoostClassifier(score_column="score", auditor="odds", strength=0.5, alpha=0.004)
    assert abs(model.fit(X, y).remaining_bias(X, y, 0.5).bias[0]) < 0.0044
    with pytest.warns(sw.ShiftWarning, match="still finds more than alpha"):
        model.set_params(max_iter=1).fit(X, y)


def test_an_adapter_with_the_odds_auditor_is_saved_and_agrees_with_estimate_mean(tmp_path):
    X, y = table()
    source, target = X.drop(columns="score").assign(y=y + np.exp(X.c)), table(500, 1)[0]
    settings = sw.MCBoostRegressor(auditor="odds", alpha=0.002)
    adapter = sw.Adapter(settings).fit(source, outcome="y")
    loaded = sw.Adapter.load(adapter.save(tmp_path / "a.shift"))
    assert adapter.trace_.kept.sum() > 1
    np.testing.assert_array_equal(loaded.predict(target), adapter.predict(target))
    result = sw.estimate_mean(source, target, outcome="y", mcboost=settings)
    ours, theirs = result.remaining_bias(), loaded.remaining_bias(source)
    np.testing.assert_allclose(ours.bias.abs(), theirs.bias.abs(), atol=0.02)
    assert (ours.bias.abs() < 2 * ours.noise).all()


def test_a_strength_is_checked():
    X, y = table(100)
    for options in ({"strength": 1}, {"auditor": "odds", "strength": 0}):
        with pytest.raises(ValueError, match="strength"):
            sw.MCBoostClassifier(**options).fit(X, y)
