"""The examples in the manual run, and its links lead somewhere."""

import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_runs_and_links(page, tmp_path, monkeypatch):
    text = page.read_text(encoding="utf-8")
    for link, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / link if link else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for code in re.findall(r"^```python\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
        exec(compile(code, page.name, "exec"), names)


def test_the_magics_run_as_pasted_in_a_fresh_kernel(tmp_path):
    text = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    blocks = re.findall(r"^```text\n(%.*?)^```", text, re.MULTILINE | re.DOTALL)
    assert len(blocks) > 1
    for code in blocks:
        notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)])
        NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
        assert "<table" in str(notebook.cells[0].outputs)
        assert "UsageError" not in str(notebook.cells[0].outputs)


def printed(*cells):
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    NotebookClient(notebook).execute()
    streams = ([x for x in cell.outputs if x.get("name") == "stdout"] for cell in notebook.cells)
    return ["".join(stream.text for stream in own) for own in streams]


@pytest.mark.parametrize("command", ["demo", "adapt", "simulate --replicates 5"])
def test_a_demo_s_code_gives_its_result_in_a_fresh_kernel(command):
    *_, code, table = printed(
        f"%load_ext shiftwidgets\n%shift {command} -o w",
        "print(w._code(w._history.present))",
        "print(w.result.table().to_csv())",
    )
    assert "estimate" in table or "coverage" in table
    assert printed(code, "print(result.table().to_csv())")[-1] == table
