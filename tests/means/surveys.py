"""The built-in survey under made-up designs, as R's survey package is given it too."""

import numpy as np
import pandas as pd
from scipy.linalg import hadamard

import shiftwidgets as sw

SIZE = 1_000_000
SHARES = {
    "gender": {"female": 0.52, "male": 0.48},
    "region": {"midwest": 0.2, "northeast": 0.25, "south": 0.3, "west": 0.25},
    "band": {"middle": 0.4, "old": 0.3, "young": 0.3},
}
CELLS = pd.DataFrame(
    {
        "gender": np.repeat(["female", "male"], 3),
        "band": ["middle", "old", "young"] * 2,
        "people": [200_000, 170_000, 150_000, 190_000, 130_000, 160_000],
    }
)
REPLICATES = {
    "jk": sw.Replicates("jk", method="jackknife"),
    "brr": sw.Replicates("brr", method="brr"),
    "fay": sw.Replicates("fay", method="brr", fay=0.3),
    "boot": sw.Replicates("boot", method="bootstrap"),
    "sdr": sw.Replicates([f"sdr{r}" for r in range(1, 65)], scale=4 / 64),
}


def survey():
    """60 strata of two clusters each, which follow the region and age a little."""
    table = sw.datasets.health_insurance()
    rng, rows = np.random.RandomState(0), np.arange(len(table))
    key = table.age + 30 * (table.region == "south") + rng.normal(0, 25, len(table))
    psu = np.argsort(np.argsort(key.to_numpy())) * 120 // len(table)
    table = table.assign(
        y=1 * (table.insurance == "yes"),
        score=(0.5 + table.age / 150).round(3),
        band=np.array(["young", "middle", "old"])[np.digitize(table.age, [33, 48])],
        w=20 * (1 + table.family.clip(upper=4)) + 30 * (rows % 3),
        psu=psu,
        stratum=psu // 2,
        psus=3 + psu // 2 % 5,
    )
    signs = hadamard(64)[1:]
    half = signs[psu // 2] * (2 * (psu % 2) - 1)[:, None]
    factors = {
        "jk": (psu[:, None] % 60 != np.arange(60)) * 60 / 59,
        "brr": 1 + half,
        "fay": 1 + 0.7 * half,
        "boot": rng.multinomial(119, np.full(120, 1 / 120), 100).T[psu] * 120 / 119,
        "sdr": 1 + (signs[psu % 63] - signs[(psu + 1) % 63]) / 2**1.5,
    }
    replicates = {
        f"{name}{r + 1}": table.w * each[:, r]
        for name, each in factors.items()
        for r in range(each.shape[1])
    }
    return pd.concat([table, pd.DataFrame(replicates)], axis=1)
