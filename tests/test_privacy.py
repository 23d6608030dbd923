"""No file or page gives one person's outcome away."""

import base64
import gzip
import re

import numpy as np
import pandas as pd
import pytest

import shiftwidgets as sw

from .risk.tables import clinic, fit


def study(rows):
    rng = np.random.default_rng(rows)
    table = pd.DataFrame(
        {
            "age": rng.normal(50, 10, rows),
            "bmi": rng.normal(25, 3, rows),
            "g": rng.choice(list("uvw"), rows),
            "sex": rng.choice(["f", "m"], rows),
            "ward": rng.choice([f"w{at}" for at in range(30)], rows) if rows > 500 else "w",
            "w": 1.0,
        }
    )
    table.loc[table.g == "w", "sex"] = "f"
    return table.assign(y=300 * table.age + 2000 * (table.g == "w") + rng.normal(0, 3000, rows))


ALONE_IN = {
    "nothing": {},
    "a missing number": {"bmi": np.nan},
    "a missing level": {"g": None},
    "a level": {"g": "rare"},
    "one of many levels": {"ward": "rare"},
    "a pair of levels": {"g": "w", "sex": "m"},
    "an extreme": {"age": 120},
    "two extremes": {"age": 85, "bmi": 38},
    "a heavy weight": {"w": 300.0},
}


@pytest.mark.parametrize("rows", [150, 600, 15_000])
@pytest.mark.parametrize("kind", ALONE_IN)
def test_one_persons_outcome_hardly_moves_what_the_file_says_of_them(tmp_path, rows, kind):
    table, said = study(rows), []
    for name, value in ALONE_IN[kind].items():
        table.loc[0, name] = value
    for outcome in (15_000, 40_000, 250_000):
        table.loc[0, "y"] = outcome
        path = sw.Adapter().fit(table, outcome="y", weights="w").save(tmp_path / "a.shift")
        said.append(sw.Adapter.load(path).predict(table[:1])[0])
    assert max(np.abs(np.diff(said)) / [25_000, 210_000]) < 0.25


def test_a_file_with_too_few_rows_for_its_terms_is_refused(tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 25))).rename(columns={0: "y"})
    with pytest.raises(sw.InputError, match="give single rows away"):
        sw.Adapter().fit(table, outcome="y").save(tmp_path / "a.shift")


def page_of(part, folder):
    text = part.save_html(folder / "page.html", max_designs=3).read_text("utf-8")
    packed = re.search(r'type="text/plain">(.*?)</script>', text)[1]
    pictures = re.findall(r"data:image/svg\+xml;base64,([^\"]+)\"", text.partition("<script id")[0])
    decoded = [gzip.decompress(base64.b64decode(packed)), *map(base64.b64decode, pictures)]
    return text.partition("<script id")[0] + b"".join(decoded).decode()


def test_a_page_withholds_small_groups_and_what_would_give_them_away(tmp_path):
    data = clinic()
    data.loc[[0, 500], ["area", "cost"]] = "lone", 4.321
    data.loc[data.index % 12 == 5, "area"] = "smallest"
    source, target = data[data.site != "town"], data[data.site == "town"]
    options = {"outcome": "cost", "features": ["age"], "by": "area"}
    question = {"population": "site", "target": "town", "shift": "covariate"}
    for part in (
        fit(data, **options, model=None),
        sw.RiskExplorer(data, **options, **question),
        sw.estimate_mean(source, target, **options),
        sw.AdaptExplorer(source, target, **options),
    ):
        assert "area=lone" in getattr(part, "result", part).table().group.tolist()
        page = page_of(part, tmp_path)
        assert "area=east" in page
        assert "Groups withheld" in page
        assert not re.search(r"\b4\.32\d*\b[\",<]|area=smallest|area is lone", page)
