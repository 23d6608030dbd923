import pytest

from .means.tables import people


@pytest.fixture
def source():
    return people(1500)


@pytest.fixture
def target():
    return people(600, older=6, seed=1).drop(columns="died")


# The pinned results reach every entry point; the rest compare with formulas and other programs.
QUICK = ("data/", "inference/", "pinned/", "test_agreement", "learning/test_learner")
QUICK += ("mcboost/test_audit", "means/test_against_r", "means/test_survey_design")
QUICK += tuple(f"risk/test_{name}" for name in ("reference", "metrics", "edges", "inputs"))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.nodeid.removeprefix("tests/").startswith(QUICK) and item.nodeid.startswith("tests"):
            item.add_marker("quick")
