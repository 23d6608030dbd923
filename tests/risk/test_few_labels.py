"""Label shift without labels, known chances, rows to label, and prediction sets."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit, softmax
from sklearn import metrics

import shiftwidgets as sw
from shiftwidgets.inference.simplex import on_simplex

WHERE = {"population": "side", "target": "new", "outcome": "y"}
NAMES = np.array(["ant", "bee", "cat"])
THREE = {"model": {name: f"p_{name}" for name in NAMES}}


def sides(source, target, labelled=False):
    hidden = target.y.where(np.broadcast_to(labelled, len(target)))
    return pd.concat(
        [source.assign(side="old"), target.assign(side="new", y=hidden)], ignore_index=True
    )


def two_classes(rows, share, apart=2.0, seed=0):
    rng = np.random.default_rng(seed)
    y = 1.0 * (rng.random(rows) < share)
    x = rng.normal(apart * (y - 0.5))
    return pd.DataFrame({"x": x, "z": rng.normal(size=rows), "score": expit(1.5 * x), "y": y})


def three_classes(rows, shares, seed=0):
    rng = np.random.default_rng(seed)
    codes = rng.choice(3, rows, p=shares)
    chances = softmax(2 * rng.normal(1.5 * np.eye(3)[codes]), axis=1)
    return pd.DataFrame(chances, columns=[f"p_{name}" for name in NAMES]).assign(y=NAMES[codes])


def label_shift(table, **options):
    return sw.estimate_risk(table, **WHERE, shift="label", **{"model": "score", **options})


def test_the_posterior_of_shares_is_that_of_sampling():
    rng = np.random.default_rng(0)
    covariance, centre = np.array([[0.01, -0.004], [-0.004, 0.02]]), np.array([0.03, 0.7])
    draws = rng.multivariate_normal(centre, covariance, 400_000)
    draws = draws[(draws.min(axis=1) > 0) & (draws.sum(axis=1) < 1)]
    precision = np.linalg.inv(covariance)
    shares, found = on_simplex(precision, precision @ centre)
    assert_allclose(shares[1:], draws.mean(axis=0), atol=0.003)
    assert_allclose(found, np.cov(draws.T), atol=3e-4)


def test_with_a_yes_or_no_feature_the_share_is_rogan_and_gladens():
    source, target = two_classes(4000, 0.5), two_classes(3000, 0.2, seed=1)
    table = sides(source, target).assign(test=lambda t: t.x > 0)
    found = label_shift(table, model=None, features="test").table().iloc[0]
    rates, seen = (source.x > 0).groupby(source.y), (target.x > 0).mean()
    (false, true), errors = rates.mean(), rates.sem()
    share = (seen - false) / (true - false)
    variance = seen * (1 - seen) / 3000 + errors**2 @ np.array([1 - share, share]) ** 2
    assert found.estimate == pytest.approx(share, abs=0.002)
    assert found.se == pytest.approx(np.sqrt(variance) / (true - false), rel=0.03)


def test_every_loss_follows_the_inferred_shares():
    everyone = two_classes(400_000, 0.1, seed=9)
    table = sides(two_classes(4000, 0.4), two_classes(3000, 0.1, seed=1))
    result = label_shift(table, loss=["mean", "brier", "precision", "auc", "calibration_intercept"])
    found, called = result.table(), everyone.score >= 0.5
    truths = [
        0.1,
        metrics.brier_score_loss(everyone.y, everyone.score),
        everyone.y[called].mean(),
        stats.norm.cdf(np.sqrt(2)),
    ]
    assert (abs(found.estimate[:4] - truths) < 3 * found.se[:4]).all()
    assert found.ci_high[4] < -1
    assert found.se[0] < 0.012
    assert result.class_shares().estimate[0] == pytest.approx(found.estimate[0])
    assert repr(pickle.loads(pickle.dumps(result))) == repr(result)


def test_a_useless_classifier_gives_a_wide_interval_and_labels_narrow_it():
    source, target = two_classes(2000, 0.4, apart=0), two_classes(1000, 0.2, apart=0, seed=1)
    blind = label_shift(sides(source, target), loss="mean").table().iloc[-1]
    assert 0.2 < blind.estimate < 0.8
    assert blind.ci_high - blind.ci_low > 0.8
    alone, shared = (
        label_shift(sides(source, target, target.index < 100), loss="mean").table().itertuples()
    )
    assert shared.estimate == pytest.approx(target.y[:100].mean(), abs=0.02)
    assert shared.se == pytest.approx(alone.se, rel=0.15)


def test_unlabelled_rows_help_a_few_labels():
    source, target = two_classes(4000, 0.4), two_classes(3000, 0.2, seed=1)
    found = label_shift(sides(source, target, target.index < 40), loss="mean").table().iloc[-1]
    dropped = label_shift(sides(source, target[:40], True), loss="mean").table().iloc[-1]
    assert found.se < dropped.se / 4
    assert found.ci_low < 0.2 < found.ci_high


def test_the_features_test_label_shift_with_no_labels():
    source, target = two_classes(3000, 0.4), two_classes(2000, 0.2, seed=1)
    assert label_shift(sides(source, target)).table().p_value[0] > 0.05
    with pytest.warns(sw.ShiftWarning, match="no mix of the sources' classes"):
        moved = label_shift(sides(source, target.assign(z=target.z + 0.3)))
    assert moved.table().p_value[0] < 1e-4
    assert "reject" in moved.summary()


def test_the_shares_of_several_classes():
    truth = [0.7, 0.25, 0.05]
    table = sides(three_classes(4000, [0.3, 0.3, 0.4]), three_classes(3000, truth, 1))
    result = label_shift(table, model=THREE, loss=["mean", "accuracy"])
    shares = result.class_shares()
    assert shares["class"].tolist() == result.table().term[:3].tolist() == NAMES.tolist()
    assert shares.estimate.sum() == pytest.approx(1)
    assert (abs(shares.estimate - truth) < 3 * shares.se).all()
    assert shares.se.max() < 0.02


def test_metrics_of_several_classes_are_scikit_learns():
    table = three_classes(1500, [0.5, 0.3, 0.2])
    chances = table.iloc[:, :3].to_numpy()
    called = NAMES[chances.argmax(axis=1)]
    expected = {
        "macro_precision": metrics.precision_score(table.y, called, average="macro"),
        "balanced_accuracy": metrics.balanced_accuracy_score(table.y, called),
        "macro_auc": metrics.roc_auc_score(table.y, chances, multi_class="ovr"),
        "recall": metrics.recall_score(table.y, called, average=None),
        "observed_expected": table.y.value_counts()[NAMES] / chances.sum(axis=0),
    }
    result = sw.estimate_risk(table, outcome="y", model=THREE, loss=list(expected))
    found = result.table()
    assert_allclose(found.estimate, np.hstack(list(expected.values())))
    assert found.se[1] == pytest.approx(np.linalg.norm(found.se[3:6]) / 3, rel=0.01)
    top, bee = result.calibration(), result.calibration(of="bee")
    assert top.share @ top.observed == pytest.approx(np.mean(called == table.y))
    assert top.share @ top.predicted == pytest.approx(chances.max(axis=1).mean())
    assert bee.share @ bee.observed == pytest.approx(np.mean(table.y == "bee"))
    assert result.calibration_curve(of="bee").observed.is_monotonic_increasing


def judged(rows=6000, seed=0):
    """A judge that is right nine times in ten, and whose disagreements are labelled first."""
    table, rng = two_classes(rows, 0.5, apart=2.4, seed=seed), np.random.default_rng(seed + 1)
    table["judge"] = np.where(rng.random(rows) < 0.9, table.y, 1 - table.y)
    table["pi"] = np.where(table.judge != (table.score >= 0.5), 0.3, 0.03)
    return table, rng.random(rows) < table.pi


def test_known_chances_undo_the_choice_of_rows():
    table, labelled = judged()
    options = {"model": "score", "loss": "accuracy", "label_probability": "pi"}
    alone = sw.estimate_risk(
        table.assign(y=table.y.where(labelled)), outcome="y", **options
    ).table()
    source = two_classes(3000, 0.5, apart=2.4, seed=5)
    both = sw.estimate_risk(
        sides(source, table, labelled), **WHERE, shift="covariate", **options
    ).table()
    for found in (alone, both):
        assert (abs(found.estimate - stats.norm.cdf(1.2)) < 2.5 * found.se).all()
    assert both.se[0] == pytest.approx(alone.se[0], rel=0.1), "only the target has the judge"
    blind = sw.estimate_risk(
        table.assign(y=table.y.where(labelled)), outcome="y", features=[], **options
    )
    assert alone.se[0] < blind.table().se[0]


@pytest.mark.parametrize("is_told", [True, False])
def test_flagged_rows_alone_give_precision_and_no_recall(is_told):
    table = two_classes(4000, 0.15, apart=3)
    flagged = table.score >= 0.5
    shown = table.assign(y=table.y.where(flagged), **({"pi": 1.0 * flagged} if is_told else {}))
    options = {"outcome": "y", "model": "score", "label_probability": "pi" if is_told else None}
    precision, recall = (
        sw.estimate_risk(shown, **options, loss=["precision", "recall"]).table().itertuples()
    )
    rate = table.y[flagged].mean()
    assert precision.estimate == pytest.approx(rate)
    assert precision.se == pytest.approx(np.sqrt(rate * (1 - rate) / flagged.sum()), rel=0.02)
    assert recall.ci_high - recall.ci_low > 0.6
    assert not [n for n in sw.estimate_risk(shown, **options, loss="precision").notes if n.serious]


def test_rows_to_label_follow_the_standard_deviation_of_the_loss():
    source, target = two_classes(4000, 0.5), two_classes(3000, 0.5, seed=1)
    table = sides(source, target).sample(frac=1, random_state=0).rename(index="row {}".format)
    result = sw.estimate_risk(table, **WHERE, model="score", loss="accuracy", shift="covariate")
    plan, is_new = result.rows_to_label(150), table.side == "new"
    assert plan.index.equals(table.index)
    assert plan.chosen.sum() == plan.chosen[is_new].sum() == 150
    assert plan.probability.sum() == pytest.approx(150)
    variances = expit(2 * table.x[is_new]) * expit(-2 * table.x[is_new])
    reached = (variances / plan.probability[is_new]).sum()
    assert reached < 1.05 * np.sqrt(variances).sum() ** 2 / 150
    saving = 1 - reached / (variances.sum() * 3000 / 150)
    assert result.label_plan(150).saving[0] == pytest.approx(saving, abs=0.04)
    with pytest.raises(sw.InputError, match="from 1 to 3,000"):
        result.rows_to_label(3001)


def test_a_second_round_keeps_the_chances_true():
    """Over both rounds, each row's share of the draws that label it is its stated chance."""
    target, counts, stated = two_classes(300, 0.5), 0, 0
    for seed in range(60):
        first = np.random.default_rng(seed + 1).random(300) < 0.2
        shown = target.assign(y=target.y.where(first), pi=0.2)
        options = {"outcome": "y", "model": "score", "features": [], "loss": "accuracy"}
        result = sw.estimate_risk(shown, **options, label_probability="pi", random_state=seed)
        plan = result.rows_to_label(60)
        assert not (plan.chosen & first).any()
        counts, stated = counts + (first | plan.chosen), stated + plan.probability
    bands = pd.qcut(target.x.abs(), 3)
    assert_allclose(
        counts.groupby(bands, observed=True).sum(),
        stated.groupby(bands, observed=True).sum(),
        rtol=0.04,
    )
    assert stated.groupby(bands, observed=True).sum().is_monotonic_decreasing


def noisy(rows, centre, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(centre, size=rows)
    return pd.DataFrame(
        {"x": x, "fit": x, "lo": x - 1, "hi": x + 1, "y": rng.normal(x, np.exp(x / 2))}
    )


@pytest.mark.parametrize(
    "options", [{"model": "fit"}, {"model": ("lo", "hi"), "loss": "miscoverage"}]
)
def test_intervals_cover_in_the_target(options):
    table, fresh = sides(noisy(4000, 0, 0), noisy(2000, 0.7, 1)), noisy(100_000, 0.7, 2)
    result = sw.estimate_risk(table, **WHERE, shift="covariate", features="x", **options)
    sets = result.prediction_sets(0.9, 0.95)
    found = sets.predict(fresh)
    assert 0.9 < fresh.y.between(found.low, found.high).mean() < 0.935
    assert sets.size == pytest.approx((found.high - found.low).mean())
    near = sets.table().iloc[(sets.table().source - 0.9).abs().argmin()]
    assert near.coverage < near.source - 0.05
    assert result.prediction_sets(0.9, 0.6).threshold < sets.threshold


def test_with_one_population_the_threshold_is_the_usual_order_statistic():
    table = noisy(2000, 0, 0)
    sets = sw.estimate_risk(table, outcome="y", model="fit").prediction_sets(0.9, 0.95)
    outside = ((table.y - table.fit).abs() > sets.threshold).sum()
    assert abs(outside - stats.binom.ppf(0.05, 2000, 0.1)) <= 2
    with pytest.warns(sw.ShiftWarning, match="too few"):
        few = sw.estimate_risk(table[:15], outcome="y", model="fit").prediction_sets(0.95)
    assert np.isinf(few.predict(table).to_numpy()).all()


def test_sets_of_classes_cover_under_label_shift(tmp_path):
    shares = [0.1, 0.1, 0.8]
    table, fresh = (
        sides(three_classes(3000, [0.45, 0.45, 0.1]), three_classes(2000, shares, 1)),
        three_classes(50_000, shares, 2),
    )
    result = label_shift(table, model=THREE)
    sets = result.prediction_sets()
    found = sets.predict(fresh.drop(columns="y"))
    assert list(found) == NAMES.tolist()
    assert 0.9 < np.mean((found & pd.get_dummies(fresh.y)).any(axis=1)) < 0.95
    for each in (sets, result):
        assert each.summary()[:20] in each.save_html(tmp_path / "page.html").read_text()
    binary = two_classes(500, 0.5).astype({"y": bool})
    assert list(
        sw.estimate_risk(binary, outcome="y", model="score").prediction_sets().predict(binary)
    ) == [False, True]


@pytest.mark.filterwarnings("ignore")
def test_label_shift_is_as_precise_as_the_labels_that_would_match_its_error():
    table = sw.datasets.cohort(n_target=1500).query("site in ['urban', 'peri-urban']").dropna()
    result = sw.estimate_risk(
        table.assign(hiv=table.hiv.mask(table.site == "peri-urban")),
        population="site",
        target="peri-urban",
        outcome="hiv",
        model="score",
        loss="accuracy",
        shift="label",
    )
    row = result.table().iloc[0]
    assert result.equivalent_rows() == pytest.approx(row.estimate * (1 - row.estimate) / row.se**2)
