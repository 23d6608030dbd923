import os
from pathlib import Path

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import shiftwidgets as sw

from .tables import STUDY, people


@pytest.fixture(scope="module")
def adapter():
    return sw.Adapter().fit(people(2000), **STUDY)


@pytest.fixture(scope="module")
def census():
    """Sorted, so that groups, gaps and zero weights fill some partitions and miss others."""
    table = people(4000, 5, 1).sort_values(["place", "sex"], ascending=False, ignore_index=True)
    table.loc[:99, "place"] = "island"
    table.loc[500:999, "age"] = np.nan
    table.loc[3500:, "weight"] = 0
    return table.assign(layer=table.index % 4, unit=table.index % 28)


@pytest.mark.parametrize(
    "design", [{}, {"strata": "layer"}, {"strata": "layer", "cluster": "unit"}], ids=str
)
def test_partitions_add_up_to_the_whole_table(adapter, census, design):
    options = {"by": ["place", "sex"], "weights": "weight", **design}
    parts = dd.from_pandas(census, npartitions=20)
    found = adapter.estimate(parts, **options)
    whole = adapter.estimate(census, **options)
    pd.testing.assert_frame_equal(found.table(), whole.table())
    assert found.notes == whole.notes


def test_empty_partitions_are_passed_over_and_faults_are_named(adapter, census):
    parts = dd.from_pandas(census, npartitions=8)
    pd.testing.assert_frame_equal(
        adapter.estimate(parts[parts.place == "town"]).table(),
        adapter.estimate(census[census.place == "town"]).table(),
    )
    with pytest.raises(ValueError, match='no column "age"'):
        adapter.estimate(parts.drop(columns="age"))
    with pytest.raises(ValueError, match="at least 2 rows"):
        adapter.estimate(parts[parts.place == "nowhere"])


def test_a_cluster_gives_the_local_answer_though_a_worker_is_lost(adapter, census, tmp_path):
    dd.from_pandas(census, npartitions=12).to_parquet(tmp_path / "census")
    marker = str(tmp_path / "lost")

    def die_once(part):
        if part.index[0] >= 2000 and not Path(marker).exists():
            Path(marker).touch()
            os._exit(1)
        return part

    table = dd.read_parquet(tmp_path / "census")
    with dask.config.set(scheduler="synchronous"):
        local = adapter.estimate(table, by="sex", weights="weight").table()
    settings = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        LocalCluster(n_workers=2, local_directory=tmp_path, **settings) as cluster,
        Client(cluster),
    ):
        failing = table.map_partitions(die_once, meta=table._meta)
        found = adapter.estimate(failing, by="sex", weights="weight").table()
    assert Path(marker).exists()
    pd.testing.assert_frame_equal(found, local, check_exact=True)
