"""A wheel and a git URL each install outside the checkout, without Node, and run the demo."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
DEMO = """
import IPython, shiftwidgets
shell = IPython.InteractiveShell.instance()
shell.run_line_magic("load_ext", "shiftwidgets")
shell.run_line_magic("shift", "demo -o demo")
shell.user_ns["demo"].save_html("demo.html", max_designs=1)
print(shiftwidgets.__file__, shell.user_ns["demo"].result.table()["shift"].tolist())
"""


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_the_demo_and_hands_out_notebooks(source, tmp_path):
    traps, site = tmp_path / "traps", tmp_path / "site"
    traps.mkdir()
    for program in ("node", "npm", "npx"):
        (traps / program).write_text("#!/bin/sh\nexit 1\n")
        (traps / program).chmod(0o755)
    variables = {"PATH": f"{traps}{os.pathsep}{os.environ['PATH']}", "PYTHONPATH": str(site)}

    def python(*arguments):
        command = [sys.executable, *map(str, arguments)]
        return subprocess.check_output(command, cwd=tmp_path, env=os.environ | variables, text=True)

    package = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        python("-m", "pip", "wheel", "--no-deps", ROOT)
        (package,) = tmp_path.glob("*.whl")
    python("-m", "pip", "install", "--no-deps", "--target", site, package)
    assert f"{site / 'shiftwidgets' / '__init__.py'} ['none', 'covariate']" in python("-c", DEMO)
    assert (tmp_path / "demo.html").stat().st_size > 500_000

    (tmp_path / "class").mkdir()
    (tmp_path / "class/1-tour.ipynb").write_text("my notes")
    python("-m", "shiftwidgets", "notebooks", "class")
    assert (tmp_path / "class/1-tour.ipynb").read_text() == "my notes"
    names = [
        {path.name for path in folder.glob("*.ipynb")}
        for folder in (tmp_path / "class", ROOT / "notebooks")
    ]
    assert names[0] == names[1]
