"""Set up a private environment in .venv, then open JupyterLab or run the tests.

python run.py lab     JupyterLab, on the tour
python run.py test    the tests; further arguments go to pytest
"""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
PYTHON = ROOT / ".venv" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
IS_ROOT = hasattr(os, "geteuid") and os.geteuid() == 0


def module(*arguments: str) -> None:
    subprocess.run([PYTHON, "-m", *arguments], cwd=ROOT, check=True)


def install(requirement: str) -> None:
    if not PYTHON.exists():
        venv.create(ROOT / ".venv", with_pip=True, symlinks=os.name != "nt")
    print("Installing into .venv; the first time takes a few minutes.", flush=True)
    module("pip", "install", "--quiet", "--editable", requirement)


def install_chromium() -> None:
    if any(map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))):
        return
    if IS_ROOT and shutil.which("apt-get"):
        subprocess.run(["apt-get", "update", "-qq"], check=True)
        subprocess.run(["apt-get", "install", "-y", "-qq", "chromium"], check=True)
    else:
        module("playwright", "install", "chromium")


def main() -> None:
    command, *rest = sys.argv[1:] or [""]
    if command == "lab":
        install(".")
        module("jupyterlab", "notebooks/1-tour.ipynb", *["--allow-root"] * IS_ROOT, *rest)
    elif command == "test":
        install(".[test]")
        install_chromium()
        module("pytest", *rest)
    else:
        sys.exit(__doc__)


if __name__ == "__main__":
    try:
        main()
    except subprocess.CalledProcessError as error:
        sys.exit(error.returncode)
    except KeyboardInterrupt:
        sys.exit(130)
