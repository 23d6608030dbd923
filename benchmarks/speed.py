"""Every speed and memory benchmark, through the functions and through the browser.

python benchmarks/speed.py [--full]

Run it on a quiet machine. `--full` adds the largest tables, and takes several times as long.
"""

import argparse
import subprocess
import sys
from pathlib import Path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true")
    full = parser.parse_args().full
    rows = ["--rows", "1000", "10000", "100000", *["1000000"] * full]
    for script, *options in (
        ["risk_speed.py", *["--largest", "100000"] * (not full)],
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
