"""Real servers on loopback and a real Chromium that can reach nothing else."""

import ast
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from secrets import token_hex
from urllib.parse import urlsplit

import nbformat
from jupyter_client import BlockingKernelClient
from playwright.sync_api import expect, sync_playwright

TIMEOUT_SECONDS = int(os.environ.get("BROWSER_TIMEOUT", "90"))
TOKEN = token_hex(16)
LAB_SETTINGS = {
    "@jupyterlab/apputils-extension/notification": {"fetchNews": "false"},
    "@jupyter-widgets/jupyterlab-manager/plugin": {"saveState": True},
}
expect.set_options(timeout=TIMEOUT_SECONDS * 1000)


@contextmanager
def chromium():
    names = ("chromium", "chromium-browser", "google-chrome")
    # With none on PATH, Playwright uses the one from `playwright install chromium`.
    found = next(filter(None, map(shutil.which, names)), None)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=found)
        yield browser
        browser.close()


@contextmanager
def offline_page(browser, **options):
    """A page whose `.blocked` lists the outside requests it tried, and `.errors` its exceptions."""
    context = browser.new_context(**{"viewport": {"width": 1250, "height": 1300}, **options})
    context.set_default_timeout(TIMEOUT_SECONDS * 1000)
    page = context.new_page()
    page.blocked, page.errors = [], []

    def is_outside(url):
        return urlsplit(url).scheme in ("http", "https") and urlsplit(url).hostname != "127.0.0.1"

    def block(route):
        page.blocked.append(route.request.url)
        route.abort()

    context.route(is_outside, block)
    page.on("pageerror", lambda error: page.errors.append(error.stack or error.message))
    yield page
    context.close()


def environment(folder, **more):
    """Keeps a server's settings, trust and kernels apart from the developer's own."""
    names = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    names += ("XDG_CONFIG_HOME", "XDG_STATE_HOME")
    return {**os.environ, **{name: str(folder / f".{name.lower()}") for name in names}, **more}


@contextmanager
def serve(folder, *arguments, **variables):
    """Run `python -m <arguments> --port <free port>` in `folder`, and yield its address."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    log = Path(folder) / f"server-{port}.log"
    with log.open("w") as output:
        server = subprocess.Popen(
            [sys.executable, "-m", *arguments, "--port", str(port)],
            cwd=folder,
            env=environment(folder, **variables),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
    try:
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not _is_listening(port):
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        yield f"http://127.0.0.1:{port}"
    finally:
        server.terminate()
        server.wait(TIMEOUT_SECONDS)


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def jupyter(folder):
    """One server for both JupyterLab (/lab) and Notebook 7 (/notebooks)."""
    for name, settings in LAB_SETTINGS.items():
        path = folder / ".jupyter_config_dir/lab/user-settings" / f"{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(settings))
    with serve(
        folder,
        "jupyterlab",
        "--no-browser",
        "--allow-root",
        "--ip=127.0.0.1",
        f"--IdentityProvider.token={TOKEN}",
        "--LabApp.expose_app_in_browser=True",
        "--JupyterNotebookApp.expose_app_in_browser=True",
        "--LabApp.extension_manager=readonly",
        "--LabApp.news_url=",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ) as address:
        yield Server(address, folder)


def write_notebook(path, cells, kernel="python3"):
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
    notebook.metadata.kernelspec = {"name": kernel, "display_name": kernel, "language": "python"}
    nbformat.write(notebook, path)


class Server:
    def __init__(self, address, folder):
        self.address, self.folder = address, folder

    def url(self, name, host="lab"):
        route = f"lab/workspaces/{token_hex(4)}/tree" if host == "lab" else "notebooks"
        return f"{self.address}/{route}/{name}?token={TOKEN}"

    @contextmanager
    def notebook(self, page, host="lab", kernel="python3"):
        """A new, empty notebook with a running kernel."""
        name = f"{token_hex(4)}.ipynb"
        write_notebook(self.folder / name, [""], kernel)
        page.goto(self.url(name, host))
        notebook = Notebook(page, self.folder / name)
        yield notebook
        notebook.shut_down()


PANEL = "window.jupyterapp?.shell.currentWidget"


class Notebook:
    """A notebook open in the browser. `.widget` locates the first explorer in it."""

    def __init__(self, page, path):
        self.page, self.path = page, path
        self.widget = page.locator(".sw").first
        self.wait_for_kernel()
        kernel = page.evaluate(f"{PANEL}.sessionContext.session.kernel.id")
        self._client = BlockingKernelClient()
        self._client.load_connection_file(
            str(path.parent / ".jupyter_runtime_dir" / f"kernel-{kernel}.json")
        )
        self._client.start_channels(iopub=False, stdin=False, hb=False, control=False)
        if "/lab/" in page.url:
            page.evaluate("window.jupyterapp.shell.collapseLeft()")

    def wait_for_kernel(self):
        self.page.wait_for_function(f"{PANEL}?.sessionContext?.session?.kernel?.status === 'idle'")

    def command(self, name, **arguments):
        script = "async ([n, a]) => { await window.jupyterapp.commands.execute(n, a) }"
        self.page.evaluate(script, [name, arguments])

    def start(self, *cells):
        """Replace the notebook's cells and Run All, without waiting."""
        self.page.evaluate(
            f"""sources => {{
                const cells = {PANEL}.model.sharedModel, old = cells.cells.length;
                cells.insertCells(0, sources.map(
                    source => ({{cell_type: 'code', source, metadata: {{trusted: true}}}})));
                cells.deleteCellRange(sources.length, sources.length + old);
                window.running = window.jupyterapp.commands.execute('notebook:run-all-cells');
            }}""",
            list(cells),
        )

    def wait(self):
        self.page.evaluate("async () => { await window.running.catch(() => {}) }")

    def run(self, *cells):
        """Replace the notebook's cells, Run All, and fail on any error output."""
        self.start(*cells)
        self.wait()
        errors = [out for out in self.outputs() if out["output_type"] == "error"]
        assert not errors, "\n".join(errors[0]["traceback"])
        return self.widget

    def outputs(self):
        cells = self.page.evaluate(f"{PANEL}.model.toJSON().cells")
        return [output for cell in cells for output in cell.get("outputs", [])]

    def python(self, expression="None", before=""):
        """Run `before` in the kernel, and return the value of `expression`, a Python literal."""
        reply = self._client.execute(
            before,
            silent=True,
            user_expressions={"value": f"repr({expression})"},
            reply=True,
            timeout=TIMEOUT_SECONDS,
        )["content"]
        answer = reply.get("user_expressions", {}).get("value", reply)
        assert answer["status"] == "ok", "\n".join(answer.get("traceback", [str(answer)]))
        return ast.literal_eval(ast.literal_eval(answer["data"]["text/plain"]))

    def settle(self):
        """Wait until the first explorer is at rest."""
        expect(self.widget).to_have_attribute("data-busy", "false")

    def open_tab(self, name):
        """Click a tab, and return its panel once the content is there."""
        return open_tab(self.widget, name)

    def set_theme(self, theme):
        self.command("apputils:change-theme", theme=f"JupyterLab {theme.title()}")
        expect(self.page.locator("body")).to_have_attribute(
            "data-jp-theme-light", str(theme == "light").lower()
        )
        expect(self.page.locator("#jupyterlab-splash")).to_have_count(0)

    def shut_down(self):
        self._client.stop_channels()
        self.page.evaluate(f"async () => {{ await {PANEL}.sessionContext.shutdown() }}")


def tab_names(widget):
    sections = widget.locator(".sw-tabs [role=tab]").all()
    return [x for s in sections for x in (s.get_attribute("title") or s.inner_text()).split(", ")]


def open_tab(widget, name):
    expect(widget.get_by_role("tab").first).to_be_visible()
    if not widget.get_by_role("tab", name=name, exact=True).count():
        holds = re.compile(rf"\b{name}\b")
        tab = widget.get_by_role("tab")
        tab.and_(widget.get_by_title(holds)).or_(tab.get_by_text(name, exact=True)).first.click()
    widget.get_by_role("tab", name=name, exact=True).click()
    panel = widget.get_by_role("tabpanel", name=name, exact=True)
    expect(panel).to_be_visible()
    expect(panel).not_to_have_text("Computing…")
    expect(panel).to_have_attribute("aria-busy", "false")
    expect(panel.locator(".sw-drawing:visible:not(:has(svg))")).to_have_count(0)
    return panel


def record(page, selector, attribute=None):
    """Start noting each new text (or attribute) of `selector`; returns a function to read them."""
    page.evaluate(
        """([selector, attribute]) => {
            const seen = (window.recorded ??= {})[selector] = [];
            new MutationObserver(() => {
                const found = document.querySelector(selector);
                const now = attribute ? found?.getAttribute(attribute) : found?.textContent;
                if (now && now !== seen.at(-1)) seen.push(now);
            }).observe(document.body, {
                subtree: true, childList: true, attributes: true, characterData: true});
        }""",
        [selector, attribute],
    )
    return lambda: page.evaluate("selector => window.recorded[selector]", selector)
