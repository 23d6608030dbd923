"""Run by .ci/firefox. Playwright drives only its own build of Firefox, so this uses Selenium."""

import os

import pytest
from selenium import webdriver
from selenium.common import StaleElementReferenceException
from selenium.webdriver import Keys
from selenium.webdriver.support.wait import WebDriverWait

import shiftwidgets as sw

from .harness import PANEL, TIMEOUT_SECONDS, write_notebook
from .scenes import COHORT

URBAN = '[role=gridcell][aria-label^="urban, outcome"]'


@pytest.fixture(scope="module")
def firefox():
    options = webdriver.FirefoxOptions()
    options.binary_location = os.environ["FIREFOX"]
    options.add_argument("-headless")
    options.set_preference("network.dns.disabled", True)
    service = webdriver.FirefoxService(os.environ["GECKODRIVER"])
    with webdriver.Firefox(options, service) as driver:
        driver.set_window_size(1300, 3600)
        yield driver


def wait(firefox, condition):
    patience = WebDriverWait(firefox, TIMEOUT_SECONDS, 0.1, [StaleElementReferenceException])
    return patience.until(lambda _: condition())


def part(firefox, widget, selector, text=""):
    """The first match with this text in the nth widget, once there is one."""

    def found():
        widgets = firefox.find_elements("css selector", ".sw")[widget : widget + 1]
        parts = (x for each in widgets for x in each.find_elements("css selector", selector))
        return next((x for x in parts if text in x.get_attribute("textContent")), None)

    return wait(firefox, found)


def expected_figure():
    result = sw.estimate_risk(
        sw.datasets.cohort(),
        population="site",
        target="peri-urban",
        outcome="hiv",
        model="score",
        shift=sw.datasets.cohort_shift(),
    )
    other = result.under(sw.datasets.cohort_shift().toggle("urban", "outcome"))
    return result, f"{other.table().estimate.iloc[-1]:.3f}"


def test_the_three_explorers(firefox, server):
    cells = [COHORT, "sw.AdaptExplorer.demo()", "sw.SimulationExplorer(replicates=5)"]
    write_notebook(server.folder / "firefox.ipynb", cells)
    firefox.get(server.url("firefox.ipynb"))
    status = f"return {PANEL}?.sessionContext?.session?.kernel?.status"
    wait(firefox, lambda: firefox.execute_script(status) == "idle")
    firefox.execute_script("window.jupyterapp.commands.execute('notebook:run-all-cells')")
    part(firefox, 2, ".sw-tiles", "of 5 intervals")
    part(firefox, 0, URBAN).click()
    figure = expected_figure()[1]
    part(firefox, 0, "tr[aria-current]", figure)
    assert part(firefox, 0, "svg", figure).size["width"] > 400
    part(firefox, 1, "svg", "younger")
    part(firefox, 1, "[role=tab]", "Code").click()
    part(firefox, 1, "pre", "estimate_mean")
    slider = part(firefox, 2, ".sw-range", "Replicates").find_element("tag name", "input")
    slider.send_keys(Keys.ARROW_RIGHT)
    part(firefox, 2, ".sw-tiles", "of 10 intervals")


def test_a_saved_page(firefox, tmp_path):
    result, figure = expected_figure()
    firefox.get(result.save_html(tmp_path / "page.html").as_uri())
    part(firefox, 0, URBAN).click()
    part(firefox, 0, "tr[aria-current]", figure)
    part(firefox, 0, "[role=tab]", "The assumption").click()
    assert part(firefox, 0, "svg", "test statistic").size["width"] > 400
