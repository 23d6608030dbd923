"""How a study's rows are split into folds."""

from collections.abc import Hashable
from numbers import Integral
from typing import Any

import numpy as np

from ..crossfit.layout import Layout
from ..data.arrays import BoolArray, IntArray
from ..data.errors import InputError, check_count
from ..data.labels import read_labels
from ..data.notes import Note, Topic
from ..data.table import find_column
from ..learning.folds import assign_folds, shuffled_order
from .sample import PooledSample

MAX_FOLDS = 100
MAX_REPEATS = 100


class Splitter:
    """`count` folds, `repeats` times over; or the folds that a column gives."""

    def __init__(self, sample: PooledSample, folds: Any, repeats: int, seed: int) -> None:
        self.sample, self.seed = sample, seed
        self.repeats = check_count("repeats", repeats, 1, MAX_REPEATS)
        self.notes: list[Note] = []
        self._given: IntArray | None = None
        if isinstance(folds, Integral | float):
            self.count = check_count("folds", folds, 2, MAX_FOLDS)
        else:
            self._given = self._read(find_column(sample.frame, folds, "folds"))
            self.count = int(self._given.max()) + 1

    def _read(self, column: Hashable) -> IntArray:
        sample = self.sample
        sample.roles.setdefault(column, "folds")
        labels = read_labels(sample.frame[column], MAX_FOLDS, "folds")
        if self.repeats > 1:
            raise InputError("repeats draws new folds, so it cannot be used with a fold column.")
        if (labels.codes < 0).any() or len(labels.names) < 2:
            raise InputError(f'folds: column "{column}" must give every row one of 2 or more ids.')
        if sample.clusters is not None:
            of_cluster = np.zeros(sample.clusters.max() + 1, dtype=int)
            of_cluster[sample.clusters] = labels.codes
            if (of_cluster[sample.clusters] != labels.codes).any():
                raise InputError(f'folds: column "{column}" splits a cluster. Keep each whole.')
        return labels.codes

    def fit_to_target(self, labelled: BoolArray) -> None:
        """Use no more folds than the target can fill."""
        target = self.sample.in_target
        units = self.sample.count_units(target & labelled) or self.sample.count_units(target)
        if self._given is None and units < self.count:
            text = f"The target can fill only {units} folds, so {units} are used, not {self.count}."
            self.notes.append(Note(Topic.FOLDS, text))
            self.count = units

    def splits(
        self, design: Layout, labelled: BoolArray, last: list[Any]
    ) -> list[tuple[IntArray, IntArray]]:
        """For each repeat, the rows in random order and each row's fold.

        `last` holds further columns that tell otherwise equal rows apart.
        """
        sample = self.sample
        values = [column.values for columns in design.columns for column in columns]
        values += [*last, sample.weights]
        # The target's rows come first, so that a cluster with any of them is dealt as theirs.
        strata = np.where(sample.in_target, 0, sample.population + 1) * 2 + ~labelled
        splits = []
        for repeat in range(self.repeats):
            order = shuffled_order(values, len(sample), self.seed + repeat, sample.partitions)
            folds = self._given
            if folds is None:
                folds = assign_folds(order, self.count, strata, sample.clusters)
            splits.append((order, folds))
        return splits
