"""Times the explorers in real JupyterLab, from a click until the figures and chart are painted.

    python benchmarks/browser_speed.py [--rows 1000 10000 100000 1000000] [--features 10]

Needs the test extra. The data are simulated.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "browser"))
import harness

SETUP = """
import numpy as np, pandas as pd, psutil, shiftwidgets as sw
from timing import timed
from ipywidgets import Widget

def table(rows, features, seed=0, sites=7):
    rng = np.random.default_rng(seed)
    site = np.arange(rows) % sites
    x = rng.normal(size=(rows, features)) + 0.05 * site[:, None]
    data = pd.DataFrame(x).add_prefix("x")
    if LEVELS:
        names = np.array([f"level {at}" for at in range(LEVELS)])
        data[data.columns[-1]] = names[rng.integers(LEVELS, size=rows)]
    data["score"] = 1 / (1 + np.exp(-x[:, 0] - 0.5 * x[:, 1]))
    data["y"] = rng.random(rows) < 1 / (1 + np.exp(-x[:, 0] - x[:, 1] * x[:, 2] / 2))
    data["site"] = pd.Categorical.from_codes(site, [f"s{k}" for k in range(sites)])
    return data

def seconds(function, *arguments, **keywords):
    return timed(lambda: function(*arguments, **keywords))[0]

RISK = dict(population="site", target="s0", outcome="y", model="score")
"""

# Milliseconds from an action until the frame after both the table and the chart have changed.
TIME_ACTION = """async ([selector, value]) => {
    const root = document.querySelector('.sw'), element = root.querySelector(selector);
    const figures = () => root.querySelector('tr[aria-current]')?.textContent
        + root.querySelector('table').textContent;
    const before = figures(), chart = root.querySelector('.sw-drawing svg');
    const painted = () => new Promise(done => requestAnimationFrame(() => setTimeout(done)));
    const when = test => new Promise(done => {
        const observer = new MutationObserver(() => {
            if (root.dataset.busy === 'false' && test()) { observer.disconnect(); done(); }
        });
        observer.observe(root, {subtree: true, childList: true, attributes: true,
                                characterData: true});
    }).then(painted).then(() => performance.now() - began);
    const waits = [when(() => figures() !== before),
                   when(() => root.querySelector('.sw-drawing svg') !== chart)];
    const began = performance.now();
    if (value === null) element.click();
    else {
        element.value = value;
        for (const type of ['input', 'change']) element.dispatchEvent(new Event(type));
    }
    return Math.max(...await Promise.all(waits));
}"""

WATCH_FOR_TABLE = """() => {
    const began = performance.now();
    window.elapsed = () => (performance.now() - began) / 1000;
    window.tablePainted = new Promise(done => new MutationObserver(() => {
        if (!document.querySelector('.sw table')) return;
        requestAnimationFrame(() => done(window.elapsed()));
    }).observe(document.body, {subtree: true, childList: true}));
}"""


def act(notebook: harness.Notebook, selector: str, value: str | None = None) -> float:
    # The static copy is redrawn a second after each result; that is not to be timed with the next.
    notebook.page.wait_for_timeout(1200)
    return notebook.page.evaluate(TIME_ACTION, [selector, value])


def first_paint(notebook: harness.Notebook, code: str) -> float:
    began = notebook.page.evaluate("performance.now()")
    notebook.start(code)
    notebook.widget.get_by_role("table").first.wait_for(timeout=0)
    notebook.widget.locator("svg").first.wait_for()
    taken = notebook.page.evaluate("performance.now()") - began
    notebook.wait()
    return taken


def first_cell(notebook: harness.Notebook) -> tuple[float, float]:
    """Seconds until the estimate is painted and until the cell ends, in a kernel that is new."""
    notebook.run("%load_ext shiftwidgets")
    notebook.page.wait_for_timeout(2000)
    notebook.page.evaluate(WATCH_FOR_TABLE)
    notebook.start("%shift demo")
    ended = notebook.page.evaluate("window.running.then(window.elapsed)")
    return notebook.page.evaluate("window.tablePainted"), ended


def show(*cells: str | float) -> None:
    texts = (cell if isinstance(cell, str) else f"{cell:,.0f}" for cell in cells)
    print(f"| {' | '.join(texts)} |", flush=True)


def heading(title: str, *columns: str) -> None:
    print(f"\n{title}\n")
    show(*columns)
    show(*["---"] * len(columns))


def risk(notebook: harness.Notebook, rows: int, features: int) -> None:
    notebook.python(before=f"Widget.close_all(); data = table({rows}, {features})")
    first = first_paint(notebook, "w = sw.RiskExplorer(data, **RISK, shift='covariate'); w")
    refits, backs, alone = [], [], []
    for source in ("s1", "s2", "s3"):
        cell = f'[aria-label^="{source}, outcome"]'
        refits.append(act(notebook, cell))
        notebook.python(before="grid = w.shift")
        backs.append(act(notebook, cell))
        call = "seconds(sw.estimate_risk, data, **RISK, shift=grid, progress=False)"
        alone.append(1000 * notebook.python(call))
    refit, back, fit = map(median, (refits, backs, alone))
    show(rows, first, fit, refit, f"{refit / fit:.2f}", back, f"{refit / back:.1f}")


def adapt(notebook: harness.Notebook, rows: int, features: int) -> None:
    tables = f"source, *targets = (table({rows}, {features}, seed) for seed in range(3))"
    notebook.python(before=f"Widget.close_all(); {tables}")
    arguments = "source, dict(zip('ab', targets)), outcome='y', features=list(source)[:-3]"
    first = first_paint(notebook, f"sw.AdaptExplorer({arguments}, method='mcboost')")
    notebook.widget.get_by_role("button", name="Targets:").click()
    switched = act(notebook, "input[type=checkbox]")
    call = f"seconds(sw.estimate_mean, {arguments}, progress=False)"
    show(rows, first, 1000 * notebook.python(call), switched)


def simulation(notebook: harness.Notebook) -> None:
    notebook.python(before="Widget.close_all()")
    first = first_paint(notebook, "w = sw.SimulationExplorer(replicates=50); w")
    moved = act(notebook, '[aria-label="Noise"]', "5")
    call = "seconds(sw.simulate, replicates=50, noise=0.5, progress=False)"
    show(50, first, moved, 1000 * notebook.python(call))


def memory(notebook: harness.Notebook, edits: int) -> None:
    notebook.run("w = sw.RiskExplorer(table(3000, 5, sites=30), **RISK, folds=2); w")
    notebook.python(before="rng = np.random.default_rng(0)")
    edit = "w.shift = w.shift.toggle(f's{rng.integers(1, 30)}', 'outcome').replace(name='custom')"
    sizes = []
    for count in (1, *[edits // 4] * 4):
        notebook.python(before=f"for _ in range({count}): {edit}")
        sizes.append(notebook.python("psutil.Process().memory_info().rss") / 2**20)
    show(*sizes)


def import_seconds(statement: str) -> float:
    script = (
        "import time, IPython; shell = IPython.InteractiveShell(); began = time.perf_counter();"
        f"shell.run_cell({statement!r}); print(time.perf_counter() - began)"
    )
    return min(float(subprocess.check_output([sys.executable, "-c", script])) for _ in range(2))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[1000, 10_000, 100_000])
    parser.add_argument("--features", type=int, default=10)
    parser.add_argument("--levels", type=int, default=0, help="make one feature a string of these")
    parser.add_argument("--edits", type=int, default=0, help="also track memory over this many")
    options = parser.parse_args()
    harness.TIMEOUT_SECONDS = 3600
    ours, theirs = map(import_seconds, ("%load_ext shiftwidgets", "import pandas, anywidget"))
    print(f"%load_ext takes {ours / theirs:.3f} of the time of importing pandas and anywidget.")
    with (
        tempfile.TemporaryDirectory() as folder,
        harness.chromium() as browser,
        harness.jupyter(Path(folder)) as server,
        harness.offline_page(browser) as page,
        server.notebook(page) as notebook,
    ):
        painted, ended = first_cell(notebook)
        print(
            f"The first %shift demo is painted after {painted:.2f} s and ends after {ended:.2f} s: "
            f"{painted / theirs:.1f} and {ended / theirs:.1f} times that import."
        )
        here = f"import sys; sys.path.append({str(Path(__file__).parent)!r})"
        notebook.python(before=f"{here}; LEVELS = {options.levels}{SETUP}")
        if options.edits:
            steps = (f"{options.edits * quarter // 4} edits" for quarter in range(5))
            heading("The kernel's memory, MiB", *steps)
            memory(notebook, options.edits)
        heading(
            "RiskExplorer: ms until the table and chart are painted, medians of three",
            *("rows", "first paint", "fit alone", "refit click", "refit / fit alone"),
            *("click back", "refit / click back"),
        )
        for rows in options.rows:
            risk(notebook, rows, options.features)
        heading("AdaptExplorer, ms", "rows", "first paint", "fit alone", "change of targets")
        for rows in options.rows:
            adapt(notebook, rows, options.features)
        heading("SimulationExplorer, ms", "replicates", "first paint", "slider to end", "run alone")
        simulation(notebook)


if __name__ == "__main__":
    main()
