"""Takes the pictures in docs/images, in real JupyterLab.

    python benchmarks/screenshots.py

Needs the test extra.
"""

import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "tests" / "browser"))
import harness  # noqa: E402

IMAGES = ROOT / "docs" / "images"
COHORT = """
sw.RiskExplorer(sw.datasets.cohort(), population="site", target="peri-urban", outcome="hiv",
                model={"the risk model": "score"},
                shift=["covariate", sw.datasets.cohort_shift()])"""
POLL = """
people = sw.datasets.electorate()
census = sw.Margins([people[name].value_counts(sort=False) for name in list(people)[:4]])
sw.AdaptExplorer(sw.datasets.poll(), {"the electorate": census}, outcome="vote",
                 method=["naive", "raking"])"""


def photograph(notebook: harness.Notebook, name: str) -> None:
    notebook.settle()
    notebook.widget.locator("svg").first.wait_for()
    notebook.page.mouse.move(0, 0)
    notebook.page.evaluate("document.activeElement.blur()")
    notebook.page.wait_for_timeout(500)
    notebook.widget.screenshot(path=IMAGES / f"{name}.png")
    print(IMAGES.relative_to(ROOT) / f"{name}.png")


def main() -> None:
    IMAGES.mkdir(parents=True, exist_ok=True)
    window = {"viewport": {"width": 1250, "height": 1700}, "device_scale_factor": 1.5}
    with (
        tempfile.TemporaryDirectory() as folder,
        harness.chromium() as browser,
        harness.jupyter(Path(folder)) as server,
        harness.offline_page(browser, **window) as page,
        server.notebook(page) as notebook,
    ):
        notebook.python(before="%load_ext shiftwidgets\nimport shiftwidgets as sw")
        notebook.run(COHORT)
        photograph(notebook, "risk-explorer")
        notebook.run("%shift adapt")
        notebook.open_tab("MCBoost")
        photograph(notebook, "adapt-explorer")
        notebook.run(POLL)
        photograph(notebook, "margins")
        notebook.run("%shift simulate")
        photograph(notebook, "simulation-explorer")
        notebook.set_theme("dark")
        notebook.run("%shift demo")
        notebook.open_tab("Sensitivity").get_by_role("slider").fill("8")
        photograph(notebook, "risk-explorer-dark")


if __name__ == "__main__":
    main()
