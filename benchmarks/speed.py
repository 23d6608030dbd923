"""Every speed and memory benchmark, through the functions and through the browser.

python benchmarks/speed.py [--full] [--released CHECKOUT]

Run it on a quiet machine. `--full` adds the largest tables, and takes several times as long.
"""

import argparse
import compileall
import subprocess
import sys
from pathlib import Path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true")
    parser.add_argument("--released", help="an earlier checkout, to time simulate against")
    full, released = vars(parser.parse_args()).values()
    # As an installation would.
    compileall.compile_dir(Path(__file__).parents[1] / "shiftwidgets", quiet=1)
    rows = ["--rows", "1000", "10000", "100000", *["1000000"] * full]
    for script, *options in (
        ["risk_speed.py", *["--largest", "100000"] * (not full)],
        ["around_a_fit.py", *["--released", released] * bool(released)],
        ["means_speed.py", *["--full"] * full],
        ["browser_speed.py", *rows, *["--edits", "500"] * full],
        ["browser_speed.py", *rows[:4], "--features", "200"],
        ["browser_speed.py", *rows[:4], "--levels", "100"],
        *[["means_dask.py"]] * full,
    ):
        print(f"\n== {script} {' '.join(options)}", flush=True)
        subprocess.run([sys.executable, Path(__file__).with_name(script), *options], check=True)


if __name__ == "__main__":
    main()
