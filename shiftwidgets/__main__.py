"""The command line: `shiftwidgets notebooks FOLDER`."""

import argparse
from importlib.resources import files
from pathlib import Path


def copy_notebooks(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for notebook in sorted(files("shiftwidgets_notebooks").iterdir(), key=lambda each: each.name):
        if notebook.name.endswith(".ipynb"):
            try:
                with (folder / notebook.name).open("xb") as copy:
                    copy.write(notebook.read_bytes())
                print(f"copied {folder / notebook.name}")
            except FileExistsError:
                print(f"kept your {folder / notebook.name}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="shiftwidgets")
    commands = parser.add_subparsers(dest="command", required=True)
    copy = commands.add_parser(
        "notebooks", help="copy the lessons into a folder; overwrites nothing"
    )
    copy.add_argument("folder", nargs="?", default=".", type=Path)
    try:
        copy_notebooks(parser.parse_args().folder)
    except OSError as error:
        parser.exit(1, f"shiftwidgets: {error}\n")


if __name__ == "__main__":
    main()
