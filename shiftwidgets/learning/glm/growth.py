"""The search for hinges, steps and products that a fit still lacks."""

from collections.abc import Sequence
from itertools import repeat

import numpy as np

from ...data.arrays import BoolArray, FloatArray, IntArray, chunks
from .basis import ABOVE, BELOW, STEP, Factor, Term, evaluate
from .ridge import Ridge

_QUANTILES = np.array([0.04, 0.15, 0.3, 0.5, 0.7, 0.85, 0.96])
_BENT_COLUMNS = 12
_PARENTS = 14
# Of more columns than this, only the strongest are tried against all the others.
_PAIRED = 256
_SHORTLIST = 24
_MAX_FACTORS = 3


def _evidence(left: FloatArray, right: FloatArray) -> FloatArray:
    """The squared score statistic of each product of a left row and a right row."""
    # A slice at a time, so that the squares stay in the processor's cache and take no memory.
    parts = chunks(left.shape[1], len(left) + len(right), 512)
    sums, noise = np.zeros((2, len(left), len(right)), dtype=np.float32)
    for ours, theirs in ((left[:, rows], right[:, rows]) for rows in parts):
        sums += ours @ theirs.T
        noise += ours**2 @ (theirs**2).T
    return sums**2 / (noise + 1e-12)


def _largest(values: FloatArray, count: int, floor: float = -1.0) -> IntArray:
    best = np.argsort(-values, kind="stable")[:count]
    return best[values[best] > floor]


def _cuts(ordered: FloatArray) -> FloatArray:
    """Between distinct values, near some quantiles; none for a column of two values."""
    edges = np.flatnonzero(ordered[1:] - ordered[:-1] > 1e-4)
    if len(edges) < 2:
        return ordered[:0]
    nearest = edges.searchsorted(_QUANTILES * len(ordered)).tolist()
    edges = edges[sorted({min(at, len(edges) - 1) for at in nearest})]
    return (ordered[edges] + ordered[edges + 1]) / 2


class Search:
    """Scores every candidate term against a fit's residuals with two matrix products."""

    def __init__(self, fit: Ridge, is_bent: BoolArray) -> None:
        """`is_bent` says of each number whether it may get hinges and steps."""
        self._matrix = fit.design
        single = fit.design.astype(np.float32)
        importance = self._importance(fit, single)
        self._main = [Factor(int(row) + 1) for row in _largest(importance, _PARENTS)]
        self._factors = [Factor(row) for row in range(1, len(single))]
        bent = _largest(np.where(is_bent, importance[: len(is_bent)], -np.inf), _BENT_COLUMNS) + 1
        cuts = {int(row): _cuts(np.sort(fit.design[row, :2000])) for row in bent}
        count = len(single) - 1 + 2 * sum(map(len, cuts.values()))
        self._values, self._novelty = np.empty((count, len(fit.y)), np.float32), np.zeros(count)
        self._values[: len(single) - 1] = single[1:]
        for row in (row for row in cuts if len(cuts[row])):
            self._add_bends(single[row], row, cuts[row])
        # Thresholds that noise seldom passes, given how many columns and pairs compete.
        self._bar_alone = 2 * np.log(max(int(is_bent.sum()), 2)) + 6
        self._bar_product = 4 * np.log(len(single)) + 7

    @staticmethod
    def _importance(fit: Ridge, single: FloatArray) -> FloatArray:
        importance = (fit.coef**2 / fit.posterior_variance)[1:]
        # Models of one outcome are near copies: all stay as lines, and only the strongest bends.
        rivals = np.array(fit.favoured, dtype=int) - 1
        importance[rivals[_largest(importance[rivals], len(rivals))[1:]]] = -np.inf
        if np.isfinite(importance).sum() <= _BENT_COLUMNS:
            return importance
        linear, leading = single[1:], _largest(importance, _PAIRED, -np.inf)
        pairs = _evidence(linear[leading] * fit.working()[0].astype(np.float32), linear)
        in_pairs = pairs.max(axis=0)
        in_pairs[leading] = pairs.max(axis=1)
        in_pairs -= 2 * np.log(len(linear))
        return np.where(np.isfinite(importance), np.maximum(importance, in_pairs), importance)

    def _add_bends(self, values: FloatArray, row: int, cuts: FloatArray) -> None:
        """A column's centred hinges and steps, with the share of each that a line cannot fit."""
        places = slice(len(self._factors), len(self._factors) + 2 * len(cuts))
        bent, below = self._values[places], int(cuts.searchsorted(0))
        hinges, steps = bent[: len(cuts)], bent[len(cuts) :]
        np.subtract(values, cuts.astype(np.float32)[:, None], out=hinges)
        np.greater(hinges, 0, out=steps)
        hinges[:below] *= -1
        np.maximum(hinges, 0, out=hinges)
        centres = bent.sum(axis=1) / len(values)
        bent -= centres[:, None]
        fitted = (bent @ values) ** 2 / (values @ values)
        self._novelty[places] = 1 - fitted / (np.vecdot(bent, bent) + 1e-12)
        shapes = [BELOW] * below + [ABOVE] * (len(cuts) - below) + [STEP] * len(cuts)
        self._factors += map(Factor, repeat(row), shapes, 2 * cuts.tolist(), centres.tolist())

    def next_terms(self, fit: Ridge, grown: Sequence[Term]) -> tuple[list[Term], FloatArray]:
        """The terms worth adding, and their values."""
        candidates = self._shortlist(fit, grown)
        values = evaluate(candidates, self._matrix)
        if not candidates:
            return [], values
        bars = np.array([self._bar_product if term[1:] else self._bar_alone for term in candidates])
        chosen = _forward_selection(fit, values, bars)
        return [candidates[at] for at in chosen], values[chosen]

    def _shortlist(self, fit: Ridge, grown: Sequence[Term]) -> list[Term]:
        strength = (fit.coef**2 / fit.posterior_variance)[len(self._matrix) :]
        strongest = [grown[at] for at in _largest(strength, _PARENTS)]
        parts = [*self._main, *(*term for term in strongest)]
        whole = [term for term in strongest if len(term) < _MAX_FACTORS]
        parents = list(dict.fromkeys([*((factor,) for factor in parts), *whole]))
        left = np.concatenate([self._matrix[:1], evaluate(parents, self._matrix)], dtype=np.float32)
        left *= fit.working()[0].astype(np.float32)
        evidence = _evidence(left, self._values)
        alone = np.where(self._novelty > 1e-3, evidence[0] / self._novelty.clip(1e-3), 0)
        terms: list[Term] = [
            (self._factors[at],) for at in _largest(alone, _SHORTLIST, 0.7 * self._bar_alone)
        ]
        # Neighbouring cuts say the same thing; two of each family leave room for the others.
        taken: dict[frozenset[int], int] = {}
        limit = len(terms) + _SHORTLIST
        for at in _largest(evidence[1:].ravel(), 20 * _SHORTLIST, 0.6 * self._bar_product).tolist():
            parent, factor = parents[at // len(alone)], self._factors[at % len(alone)]
            term = tuple(sorted((*parent, factor)))
            family = frozenset(part.row for part in term)
            repeats = len(family) < len(term) and any(part.shape for part in term)
            if not repeats and term not in terms and taken.get(family, 0) < 2:
                taken[family] = taken.get(family, 0) + 1
                terms.append(term)
                if len(terms) == limit:
                    break
        return [term for term in terms if term not in grown]


def _forward_selection(fit: Ridge, values: FloatArray, bars: FloatArray) -> list[int]:
    """Pick candidates one by one, each by its score test given the fit and the earlier picks."""
    score, curvature = fit.working()
    weighted = values * curvature
    shared = weighted @ fit.design.T
    raw = weighted @ values.T
    information = raw - fit.explained(shared) / fit.dispersion
    # Where residuals are larger than the model expects, so is the noise in a score.
    noise = np.maximum(values**2 @ score**2 / (raw.diagonal() + 1e-12), fit.dispersion)
    gradient = values @ score
    floor = 1e-4 * raw.diagonal() + fit.dispersion
    chosen: list[int] = []
    for _ in range(len(values)):
        remaining = information.diagonal().clip(0) + floor
        excess = gradient**2 / (remaining * noise) - bars
        excess[chosen] = -1
        best = int(excess.argmax())
        if excess[best] <= 0:
            break
        chosen.append(best)
        slope = information[best] / remaining[best]
        gradient = gradient - slope * gradient[best]
        information = information - np.outer(slope, information[best])
    return chosen
