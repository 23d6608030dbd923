"""An adapter on 20 million simulated Parquet rows, with two Dask workers capped at 1 GB each.

    python benchmarks/means_dask.py [--rows 20000000]

The files go to a temporary folder (about 1.5 GB). The cluster listens on loopback only.
"""

import argparse
import resource
import sys
import tempfile
from pathlib import Path

import dask.dataframe as dd
from distributed import Client, LocalCluster
from means_data import simulated_table
from timing import timed

import shiftwidgets as sw

PARTITION_ROWS = 250_000


def peak_megabytes() -> float:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 2**20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=20_000_000)
    parts = parser.parse_args().rows // PARTITION_ROWS
    adapter = sw.Adapter().fit(simulated_table(50_000), outcome="y")
    with tempfile.TemporaryDirectory() as folder:
        census, size = Path(folder) / "census", 0
        census.mkdir()
        for part in range(parts):
            table = simulated_table(PARTITION_ROWS, seed=part + 1)
            # Keeping more of the rows high in x0 shifts the census.
            table["weight"] = 1.0 + (table.x0 > 0)
            table.to_parquet(census / f"{part}.parquet")
            size += table.memory_usage(deep=True).sum()
        settings = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": folder}
        with (
            LocalCluster(
                n_workers=2, threads_per_worker=1, memory_limit="1GB", **settings
            ) as cluster,
            Client(cluster) as client,
        ):
            workers, table = set(client.nthreads()), dd.read_parquet(census)
            elapsed, result = timed(lambda: adapter.estimate(table, by="site", weights="weight"))
            peaks = client.run(peak_megabytes)
    print(result)
    print(f"{parts * PARTITION_ROWS:,} rows ({size / 1e9:.1f} GB in memory) in {elapsed:.0f} s")
    restarted = len(workers - set(peaks))
    print(f"Peak worker memory {max(peaks.values()):.0f} MB; workers restarted: {restarted}")


if __name__ == "__main__":
    main()
