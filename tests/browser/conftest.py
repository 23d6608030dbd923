"""One browser, one server and one kernel serve most tests, since starting them is the slow part."""

import pytest

from . import harness


@pytest.fixture(scope="session")
def browser():
    with harness.chromium() as browser:
        yield browser


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with harness.jupyter(tmp_path_factory.mktemp("jupyter")) as server:
        yield server


@pytest.fixture(scope="session")
def shared_notebook(browser, server):
    with harness.offline_page(browser) as page, server.notebook(page) as notebook:
        notebook.python(before="%load_ext shiftwidgets\nimport shiftwidgets as sw")
        yield notebook


@pytest.fixture
def notebook(shared_notebook):
    """A JupyterLab notebook in which `sw` and `%shift` are ready."""
    page = shared_notebook.page
    page.blocked.clear()
    page.errors.clear()
    yield shared_notebook
    errors = list(page.errors)
    shared_notebook.run("")
    shared_notebook.python(before="import ipywidgets; ipywidgets.Widget.close_all()")
    assert not page.blocked
    assert not [error for error in errors if "blob:" in error]


@pytest.fixture
def page(browser):
    """An empty tab, for saved pages and other hosts."""
    with harness.offline_page(browser) as page:
        yield page
