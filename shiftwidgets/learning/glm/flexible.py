"""The flexible layer: terms and tables for the structure that the screen finds in a fit."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
lazy from scipy import sparse

from ...data.arrays import FloatArray, IntArray
from ...data.columns import Column
from .basis import Basis, Term
from .partitions import Boxes, Layer, Patches, Shells
from .ridge import LevelEffects, Ridge
from .screen import SCREEN_ROWS, Lead, Screen, Signal
from .term_values import Sparse
from .views import VALUE, Codes

MIN_ROWS_TO_SCREEN = 200
# The rate of false leads, and the bar for codes. A model that stands alone must be keener than one
# of a pair, each of which makes up for what the other misses.
_ALONE, _PAIRED = (0.01, 0.75), (0.003, 2.5)
_TREND, _MANY_CODES, _CODE_VARIANCE = 3.5, 16, 0.02
_PAIR_BONUS = 1.2
_MOST_REMEDIES, _MOST_PATCHES = 8, 2
_ROWS_A_PATCH, _MOST_CENTRES, _CENTRES_ON_A_LINE = 10, 200, 32
_FINER_MAP = 1.4
# A patch is a small part of the rows, so it needs a wider prior than a standardised column.
_LAYER_SCALE = 7.0


def layer_terms(layers: Sequence[Layer], matrix: FloatArray) -> Sparse:
    terms = [each.of(matrix) * (1 if isinstance(each, Shells) else _LAYER_SCALE) for each in layers]
    return sparse.hstack(terms) if terms[1:] else terms[0]


def layer_width(layers: Sequence[Layer]) -> int:
    return sum(1 if isinstance(layer, Shells) else layer.size for layer in layers)


@dataclass(frozen=True, eq=False)
class Training:
    """All the rows of a fit, of which the search sees those at `searched`."""

    columns: Sequence[Column]
    rows: IntArray
    weights: FloatArray
    clusters: IntArray | None
    searched: IntArray
    publishable: bool

    def listed(self, codes: Codes) -> Codes:
        codes = codes.listing(self.columns, self.rows)
        return (
            codes.without_rare(self.columns, self.rows, self.weights) if self.publishable else codes
        )


def add_structure(
    fit: Ridge, basis: Basis, terms: Sequence[Term], training: Training, stands_alone: bool
) -> tuple[Basis, tuple[Layer, ...]]:
    """Extend the fit by the strongest lead, and again by each that still stands after that."""
    columns, rows = training.columns, training.rows[training.searched]
    matrix, seen = fit.design[: basis.width + 1], slice(SCREEN_ROWS)
    clusters = None if training.clusters is None else training.clusters[training.searched][seen]

    def signal() -> Signal:
        score, curvature = fit.working()
        return Signal(score[seen], (curvature * fit.weights)[seen], clusters)

    trends = (np.abs(fit.coef) / np.sqrt(fit.posterior_variance))[: len(matrix)]
    # The columns that the fit has leant on are the likeliest to hold more.
    hints = np.minimum(trends, 4) / 2
    hints[[factor.row for term in terms for factor in term]] += 2
    quantities = set(basis.owners[trends > _TREND].tolist())

    def is_mere_code(codes: Codes) -> bool:
        """With no trend, a number's order means nothing, and it is read as text would be."""
        is_many = codes.part == VALUE and len(codes.listed) >= _MANY_CODES
        return stands_alone and is_many and codes.at not in quantities

    false_rate, code_bar = _ALONE if stands_alone else _PAIRED
    screen = Screen(basis, columns, rows[seen], matrix[:, seen], signal(), hints)
    leads = screen.leads(false_rate, lambda codes: -1.0 if is_mere_code(codes) else code_bar)
    layers: list[Layer] = []
    for _ in range(_MOST_REMEDIES):
        if not leads:
            break
        found, *leads = sorted(leads, key=_priority, reverse=True)
        if isinstance(found.partition, Codes):
            codes = training.listed(found.partition)
            basis = basis.with_table(codes)
            least = _CODE_VARIANCE if is_mere_code(codes) else 0.0
            fit.tables.append(LevelEffects(codes.slots(columns, rows), codes.size, least))
        else:
            layers.append(_layer_for(found.partition, matrix, stands_alone))
            fit.add_layer(
                layer_terms(layers[-1:], matrix), shares_prior=not isinstance(layers[-1], Shells)
            )
        fit.solve()
        if (
            sum(isinstance(layer, Patches) and len(layer.rows) > 1 for layer in layers)
            >= _MOST_PATCHES
        ):
            leads = [lead for lead in leads if isinstance(lead.partition, Codes | Shells)]
        left = signal()
        leads = [
            lead._replace(evidence=left.evidence(lead.slots, lead.partition.size, lead.bar))
            for lead in leads
        ]
        leads = [lead for lead in leads if lead.evidence > lead.bar]
    return basis, tuple(layers)


def _priority(lead: Lead) -> float:
    """A map shows in each of its axes and among other columns, but is fitted best as a pair."""
    is_pair = isinstance(lead.partition, Boxes) and len(lead.partition.rows) == 2
    return lead.evidence + _PAIR_BONUS * is_pair


def _layer_for(partition: Layer, matrix: FloatArray, stands_alone: bool) -> Layer:
    if isinstance(partition, Shells) or (isinstance(partition, Boxes) and partition.pieces == 2):
        return partition
    most = _MOST_CENTRES if len(partition.rows) > 1 else _CENTRES_ON_A_LINE
    count = min(matrix.shape[1] // _ROWS_A_PATCH, most)
    count = int(count * _FINER_MAP) if stands_alone and len(partition.rows) == 2 else count
    return Patches.among(matrix, partition.rows, count, steps=4)
