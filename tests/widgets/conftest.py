import json

import pytest

import shiftwidgets as sw

COHORT = {"population": "site", "target": "peri-urban", "outcome": "hiv", "model": "score"}


@pytest.fixture
def cohort():
    return sw.datasets.cohort().iloc[::3].reset_index(drop=True)


@pytest.fixture
def explorer(cohort):
    explorer = sw.RiskExplorer(cohort, **COHORT, shift=sw.datasets.cohort_shift())
    assert explorer.result is not None
    yield explorer
    explorer.close()


@pytest.fixture
def send():
    """Sends a command as the browser would, waits, and returns the widget's message."""

    def send(explorer, type, wait=True, **fields):
        explorer._handle_custom_msg({"type": type, **fields}, [])
        if wait:
            explorer._runner.wait()
        json.dumps(explorer.get_state(), allow_nan=False)
        return explorer._status["message"]

    return send
