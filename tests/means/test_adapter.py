import hashlib
import json
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.tree import DecisionTreeRegressor

import shiftwidgets as sw
from shiftwidgets.means.adapter.file import MAX_BYTES

from .tables import STUDY, figures, people, true_mean

VERSION_1 = Path(__file__).with_name("version_1.shift")


def intricate(rows, seed=0):
    """A table that needs trees, a table of many levels, gaps and grown terms."""
    rng = np.random.default_rng(seed)
    ward, x, z = rng.integers(30, size=rows), rng.normal(size=rows), rng.uniform(size=rows)
    y = np.sin(9 * z) + x * (ward % 2) + 2 * (ward % 3 == 0) * (z > 0.5) + rng.normal(0, 0.5, rows)
    gappy = np.where(rng.random(rows) < 0.1, np.nan, x)
    return pd.DataFrame({"ward": [f"w{at}" for at in ward], "x": gappy, "z": z, "y": y})


def numbers_in(value):
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return [number for item in items for number in numbers_in(item)]
    return [value] if isinstance(value, float) else []


def test_an_adapter_gives_estimate_means_answer_without_the_source(source, target, tmp_path):
    path = sw.Adapter().fit(source, **STUDY, by="sex").save(tmp_path / "study.shift")
    loaded = sw.Adapter.load(str(path))
    result = loaded.estimate({"north": target}, by=["sex"], weights="weight")
    direct = sw.estimate_mean(source, {"north": target}, **STUDY, by="sex", target_weights="weight")
    pd.testing.assert_frame_equal(result.table(), direct.table())
    row = result.table().iloc[0]
    assert row.ci_low < true_mean(6) < row.ci_high
    assert np.average(loaded.predict(target), weights=target.weight) == pytest.approx(
        row.estimate, abs=1e-4
    )
    assert os.listdir(tmp_path) == ["study.shift"]


def test_the_interval_is_that_of_least_squares_where_a_line_is_right():
    rng = np.random.default_rng(0)
    source, target = (
        pd.DataFrame(rng.normal(mean, size=(4000, 2)), columns=["a", "b"]) for mean in (0, 0.5)
    )
    source["y"] = source.a - source.b / 2 + rng.normal(0, 3, 4000)
    design = np.column_stack([np.ones(4000), source[["a", "b"]]])
    centre = np.append(1, target.mean())
    variance = 9 * centre @ np.linalg.inv(design.T @ design) @ centre + 1.25 / 4000
    row = sw.Adapter().fit(source, outcome="y").estimate(target).table().iloc[0]
    assert row.se == pytest.approx(np.sqrt(variance), rel=0.06)
    # Hinges in the tails cost a little: about as many rows as the true weights would keep.
    assert row.effective_n == pytest.approx(4000 / np.exp(0.5), rel=0.1)


def test_a_target_in_one_of_many_levels_gets_that_levels_uncertainty():
    rng = np.random.default_rng(0)
    ward = np.arange(4000) % 100
    source = pd.DataFrame(
        {"ward": [f"w{at}" for at in ward], "y": np.sin(ward) + rng.normal(size=4000)}
    )
    row = sw.Adapter().fit(source, outcome="y").estimate(source[ward == 55]).table().iloc[0]
    assert row.se == pytest.approx(40**-0.5, rel=0.15)
    # The levels have the variance 1/2, and one level's mean 1/40.
    assert row.estimate == pytest.approx(row.observed * 20 / 21, abs=0.03)


@pytest.mark.parametrize(
    "options", [{}, {"auditor": "tree", "buckets": 3}, {"auditor": "ridge", "buckets": 3}]
)
def test_every_kind_of_round_survives_the_file(tmp_path, options):
    adapter = sw.Adapter(**options).fit(intricate(4000), outcome="y")
    loaded = sw.Adapter.load(adapter.save(tmp_path / "a.shift"))
    target = intricate(500, seed=1)
    assert adapter.trace_.kept.sum() > 1
    assert_allclose(loaded.predict(target), adapter.predict(target), rtol=1e-12)
    assert_allclose(
        figures(loaded.estimate(target, by="ward")), figures(adapter.estimate(target, by="ward"))
    )
    assert_allclose(pickle.loads(pickle.dumps(adapter)).predict(target), adapter.predict(target))


@pytest.mark.parametrize(
    ("version", "answer"),
    [(1, [0.5575878, 0.1434811]), (2, [0.7244663, 0.1447307]), (3, [0.7550378, 0.1290009])],
)
def test_an_older_file_still_gives_its_answer_without_scikit_learn(version, answer):
    """Each was fitted on an `intricate` table by the code of its day, which gave this answer."""
    path = VERSION_1.with_name(f"version_{version}.shift")
    target = {
        "ward": ["w3", "w10", "w29"] * 20,
        "x": [0.5, None] * 30,
        "z": [z / 60 for z in range(60)],
    }
    script = (
        "import sys, pandas as pd, shiftwidgets as sw\n"
        f"table = sw.Adapter.load({str(path)!r}).estimate(pd.DataFrame({target})).table()\n"
        "print(table.estimate[0], table.se[0], int('sklearn' in sys.modules))"
    )
    printed = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert_allclose(np.array(printed.stdout.split(), dtype=float), [*answer, 0], atol=1e-6)


@pytest.mark.parametrize("rows", [250, 4000])
def test_the_file_holds_no_ones_values(tmp_path, rows):
    source = intricate(rows).assign(name=[f"Person {at}" for at in range(rows)], lone=0.0)
    source.loc[0, ["ward", "lone", "z"]] = "Secret clinic", 987.654, 55.5555
    adapter = sw.Adapter().fit(source, outcome="y", features=source.columns.drop("y"))
    text = adapter.save(tmp_path / "a.shift").read_text()
    assert "Person" not in text
    assert "Secret" not in text
    stored = np.array(numbers_in(json.loads(text)))
    own = source[["x", "z", "y"]].to_numpy().ravel()
    assert not np.isin(stored.round(10), own.round(10)).any()
    assert not np.isclose(abs(stored)[:, None], 987.654 * np.array([0.5, 1, 1.5]), rtol=1e-3).any()


def test_the_file_does_not_grow_with_the_source(tmp_path):
    small, large = (
        sw.Adapter().fit(people(rows), **STUDY).save(tmp_path / str(rows)).stat().st_size
        for rows in (500, 50_000)
    )
    assert large < 1.5 * small < 30_000


def test_a_foreign_model_estimates_but_is_refused_at_save(tmp_path):
    source = intricate(2000)
    for options in ({"outcome_learner": Ridge()}, {"auditor": DecisionTreeRegressor(max_depth=4)}):
        adapter = sw.Adapter(**options).fit(source, outcome="y")
        assert abs(adapter.estimate(source).table().error[0]) < 0.05
        with pytest.raises(ValueError, match=f"cannot be saved: its {next(iter(options))}"):
            adapter.save(tmp_path / "a.shift")
    assert not os.listdir(tmp_path)


def test_a_failed_save_leaves_the_old_file(source, tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError("No space left on device")

    path = tmp_path / "a.shift"
    path.write_text("old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        sw.Adapter().fit(source, **STUDY).save(path)
    assert (path.read_text(), os.listdir(tmp_path)) == ("old", ["a.shift"])


def resealed(change):
    """The version 1 file with a fault that its checksum does not betray."""
    document = json.loads(VERSION_1.read_text())
    change(document["adapter"])
    document["sha256"] = hashlib.sha256(
        json.dumps(document["adapter"], sort_keys=True).encode()
    ).hexdigest()
    return json.dumps(document).encode()


def first_split(body):
    trees = [tree for fitted in body["rounds"] for tree in fitted["corrections"][0]["trees"]]
    return trees[0]["splits"][0]


FAULTS = {
    "empty": lambda data: b"",
    "cut short": lambda data: data[: len(data) // 2],
    "one digit": lambda data: data.replace(b"0.1", b"0.2", 1),
    "a pickle": lambda data: pickle.dumps({"format": "shiftwidgets-adapter"}),
    "a list": lambda data: b"[1, 2]",
    "other JSON": lambda data: b'{"format": "other", "version": 1}',
    "deep nesting": lambda data: b"[" * 100_000,
    "no audit": lambda data: resealed(lambda body: body.pop("audit")),
    "short covariance": lambda data: resealed(lambda body: body["audit"]["covariance"].pop()),
    "short coefficients": lambda data: resealed(lambda body: body["start"]["coef"].pop()),
    "short table": lambda data: resealed(lambda body: body["audit"]["tables"][0]["shares"].pop()),
    "a lost feature": lambda data: resealed(lambda body: body["features"].pop()),
    "a stray split": lambda data: resealed(lambda body: first_split(body).__setitem__(1, 99)),
    "a looping tree": lambda data: resealed(lambda body: first_split(body).__setitem__(0, 5)),
    "text for a number": lambda data: resealed(lambda body: body["audit"].update(noise="x")),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_damaged_file_gets_a_clear_error(tmp_path, fault):
    (tmp_path / "a.shift").write_bytes(FAULTS[fault](VERSION_1.read_bytes()))
    with pytest.raises(sw.InputError, match="is damaged, or is not an adapter file"):
        sw.Adapter.load(tmp_path / "a.shift")


def test_newer_and_oversized_files_are_refused(tmp_path):
    path = tmp_path / "a.shift"
    path.write_text(VERSION_1.read_text().replace('"version":1', '"version":5'))
    with pytest.raises(ValueError, match=r"version 5.*Upgrade"):
        sw.Adapter.load(path)
    os.truncate(path, MAX_BYTES + 1)
    with pytest.raises(ValueError, match="too large"):
        sw.Adapter.load(path)


def test_an_adapter_refuses_what_it_cannot_know(source, target):
    with pytest.raises(ValueError, match="not fitted"):
        sw.Adapter().estimate(target)
    adapter = sw.Adapter().fit(source, outcome="died", features=["age", "sex"])
    with pytest.raises(ValueError, match='not fitted on "place"'):
        adapter.estimate(target, by="place")
    with pytest.raises(ValueError, match="source rows"):
        adapter.estimate(target).balance()
    with pytest.warns(sw.ShiftWarning, match='beyond the source\'s range of "age"'):
        assert adapter.estimate(target.assign(age=target.age + 30)).table().effective_n[0] < 5


def test_a_combination_that_the_source_lacks_widens_the_interval():
    source, target = people(5000), people(2000, seed=1)
    is_new = [(table.sex == "male") & (table.place == "rural") for table in (source, target)]
    adapter = sw.Adapter().fit(source[~is_new[0]], **STUDY)
    with pytest.warns(sw.ShiftWarning, match="few source rows"):
        assert adapter.estimate(target[is_new[1]]).table().se[0] > 0.1
    assert adapter.estimate(target[~is_new[1]]).table().se[0] < 0.01


def test_an_adapter_can_be_cloned_and_reconfigured(source):
    fitted = sw.Adapter(outcome_learner=Ridge(2), eta=0.5).fit(source, **STUDY)
    copy = clone(fitted).set_params(max_iter=2)
    assert (copy.eta, copy.max_iter, copy.outcome_learner.alpha) == (0.5, 2, 2)
    assert copy.outcome_learner is not fitted.outcome_learner
    with pytest.raises(sw.InputError, match="not fitted"):
        copy.predict(source)
