"""The one clock and the one memory gauge of the benchmarks."""

import time
import tracemalloc
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd


def timed(job: Callable[[], Any], repeats: int = 1, budget: float = 3.0) -> tuple[float, Any]:
    """The median seconds of up to `repeats` runs, fewer once `budget` is spent; and the output."""
    seconds: list[float] = []
    while not seconds or (len(seconds) < repeats and sum(seconds) < budget):
        began = time.perf_counter()
        output = job()
        seconds.append(time.perf_counter() - began)
    return float(np.median(seconds)), output


def peak_bytes(job: Callable[[], Any]) -> int:
    """The most that Python and NumPy held at once, above what they held before."""
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def show(title: str, rows: Iterable[dict[str, Any]]) -> None:
    table = pd.DataFrame(rows).to_string(index=False, float_format="{:.3g}".format)
    print(f"\n{title}\n{table}", flush=True)
