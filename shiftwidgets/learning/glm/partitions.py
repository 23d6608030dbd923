"""Ways to cut the rows into cells, by their place in the standardised matrix."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
lazy from scipy import sparse

from ...data.arrays import FloatArray, IntArray, chunks
from ...data.columns import Column
from ...data.groups import MIN_CELL
from .term_values import Sparse, one_a_row
from .views import Codes, Rows

_REACH = 2.0
_COMPONENTS = 40
_FAR_SEEDS = 0.25
_ROWS_A_CENTRE = 40


def lattice(values: FloatArray, pieces: int) -> IntArray:
    """Equal pieces from -2 to 2, with the outer ones open."""
    places = values + _REACH
    places *= pieces / (2 * _REACH)
    return places.clip(0, pieces - 1, out=places).astype(np.int16)


@dataclass(frozen=True, eq=False)
class Boxes:
    """Each of some `rows` of the matrix cut into `pieces`, and crossed."""

    rows: IntArray
    pieces: int

    @property
    def size(self) -> int:
        return self.pieces ** len(self.rows)

    def slots(self, columns: Sequence[Column], rows: Rows, matrix: FloatArray) -> IntArray:
        return self.pieces ** np.arange(len(self.rows)) @ lattice(matrix[self.rows], self.pieces)

    def of(self, matrix: FloatArray) -> Sparse:
        """An indicator of each box."""
        return one_a_row(np.ones(matrix.shape[1]), self.slots((), slice(None), matrix), self.size)


@dataclass(frozen=True, eq=False)
class Shells:
    """The distance from the centre, over some `rows` of the matrix, standardised."""

    rows: IntArray
    centre: float
    scale: float
    size = 6

    @classmethod
    def around(cls, matrix: FloatArray, rows: IntArray) -> Shells:
        distance = _lengths(matrix[rows])
        return cls(rows, float(distance.mean()), float(distance.std()) or 1.0)

    def _radius(self, matrix: FloatArray) -> FloatArray:
        return ((_lengths(matrix[self.rows]) - self.centre) / self.scale).clip(-4, 4)

    def of(self, matrix: FloatArray) -> Sparse:
        return one_a_row(self._radius(matrix), np.zeros(matrix.shape[1], dtype=int), 1)

    def slots(self, columns: Sequence[Column], rows: Rows, matrix: FloatArray) -> IntArray:
        return lattice(self._radius(matrix), self.size)


def _lengths(points: FloatArray) -> FloatArray:
    return np.sqrt(np.einsum("ij,ij->j", points, points))


@dataclass(frozen=True, eq=False)
class Patches:
    """The neighbourhoods of some `centres`, over some `rows` of the matrix.

    As terms they overlap. With squared distances D, and E that of the sixth nearest centre, a
    row belongs to each nearer one in proportion to (E - D)^2. That is continuous, and needs no
    bandwidth where rows crowd or thin out.
    """

    rows: IntArray
    centres: FloatArray

    @classmethod
    def among(cls, matrix: FloatArray, rows: IntArray, count: int, steps: int) -> Patches:
        """Centres by k-means, each a mean of several rows. The matrix's order must be random."""
        points: FloatArray = matrix[rows, : _ROWS_A_CENTRE * count].T.astype(np.float32)
        axes = (
            _main_axes(points) if len(rows) > _COMPONENTS else np.eye(len(rows), dtype=np.float32)
        )
        points = points @ axes
        late = int(_FAR_SEEDS * count) if steps > 1 else 0
        centres = points[: count - late]
        for step in range(steps):
            distances = _distances(points, centres)
            nearest = distances.argmin(axis=1)
            sizes = np.bincount(nearest, minlength=len(centres))
            sums = np.eye(len(centres), dtype=np.float32)[nearest].T @ points
            kept = sizes >= min(MIN_CELL if step >= steps - 2 else 1, int(sizes.max()))
            centres = sums[kept] / sizes[kept, None].astype(np.float32)
            if late and not step:
                # A cluster with no seed is far from every centre.
                apart = distances.min(axis=1) + np.einsum("ij,ij->i", points, points)
                centres = np.concatenate([centres, points[apart > np.quantile(apart, 0.85)][:late]])
        return cls(rows, (centres @ axes.T).astype(float).round(3))

    @property
    def size(self) -> int:
        return len(self.centres)

    def slots(self, columns: Sequence[Column], rows: Rows, matrix: FloatArray) -> IntArray:
        points = matrix[self.rows].T.astype(np.float32)
        return _distances(points, self.centres.astype(np.float32)).argmin(axis=1)

    def of(self, matrix: FloatArray) -> Sparse:
        points, centres = matrix[self.rows].T.astype(np.float32), self.centres.astype(np.float32)
        outer, places, gaps = min(2 * len(self.rows) + 1, 5, self.size - 1), [], []
        for part in chunks(len(points), 2 * self.size, 256):
            distances = _distances(points[part], centres)
            edge = np.partition(distances, outer, axis=1)[:, outer]
            inside = np.flatnonzero(distances < edge[:, None])
            gaps.append(edge[inside // self.size] - distances.ravel()[inside])
            places.append(inside + part.start * self.size)
        rows, patches = np.divmod(np.concatenate(places), self.size)
        shares = np.square(np.concatenate(gaps), dtype=float)
        shares /= np.bincount(rows, shares)[rows] + 1e-20
        starts = np.append(0, np.bincount(rows, minlength=len(points)).cumsum())
        return sparse.csr_array((shares, patches, starts), (len(points), self.size))


def _distances(points: FloatArray, centres: FloatArray) -> FloatArray:
    """Squared distances, less each point's own squared length."""
    distances = points @ (-2 * centres.T)
    distances += np.einsum("ij,ij->i", centres, centres)
    return distances


def _main_axes(points: FloatArray) -> FloatArray:
    """In hundreds of dimensions a row is nearest to any mean that it is part of; here it is not."""
    axes = points[:_COMPONENTS].T
    for _ in range(2):
        axes = np.linalg.qr(points.T @ (points @ axes))[0]
    return axes


Layer = Boxes | Shells | Patches
Partition = Layer | Codes
