"""No result moves unless a change means it to."""

import json

import pytest
from numpy.testing import assert_allclose

from .calls import CALLS, RESULTS, figures_of


@pytest.mark.parametrize("name", CALLS)
def test_a_result_is_as_pinned(name):
    pinned, found = json.loads(RESULTS.read_text())[name], figures_of(name)
    assert list(found) == list(pinned)
    for column, values in pinned.items():
        assert_allclose(found[column], values, rtol=1e-5, atol=1e-8, err_msg=column)
