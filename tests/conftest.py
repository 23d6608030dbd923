import pytest

from .means.tables import people


@pytest.fixture
def source():
    return people(1500)


@pytest.fixture
def target():
    return people(600, older=6, seed=1).drop(columns="died")
