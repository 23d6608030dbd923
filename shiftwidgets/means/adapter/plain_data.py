"""An adapter as JSON values, and back. Every key is spelled out: this is the file format."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...data.arrays import FloatArray, IntArray
from ...data.errors import InputError
from ...data.schema import Field
from ...inference.spread import Spread
from ...learning.glm.basis import Basis, Factor, Term
from ...learning.glm.model import Model
from ...learning.support import Support
from ...learning.trees.conditions import Condition
from ...learning.trees.tree import Tree
from ...mcboost.rounds import Correction, Round
from ...mcboost.updates import UPDATES, Update
from ..outcome.closing_audit import ClosingAudit, LevelTable, Terms
from ..outcome.model import OutcomeModel
from ..site_spread import SiteSpread
from ..source import Description

_MAX_TERMS = 4000
_MAX_SPLITS = 255
_BASIS_NUMBERS = ("centre", "scale", "low", "high")
_SUPPORT_NUMBERS = ("low", "high", "allowed", "centre", "scale")
_TABLE_NUMBERS = ("effects", "variances", "shares")
_SPREAD_NUMBERS = ("tau", "weights", "shift", "variance")
Plain = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Contents:
    """All that an adapter knows."""

    source: Description
    support: Support
    model: OutcomeModel
    seed: int


def to_plain(contents: Contents) -> Plain:
    source, support, model = contents.source, contents.support, contents.model
    audit = model.audit
    assert isinstance(model.initial, Model)
    return {
        "seed": contents.seed,
        "source": {
            "outcome": _plain_name(source.outcome),
            "classes": list(source.classes),
            "bounds": [bound if math.isfinite(bound) else None for bound in source.bounds],
            "rows": source.rows,
            "mean": source.mean,
            "spread": source.spread,
            "words": list(source.words),
            "missing": [
                [_plain_name(name), list(keys)] for name, keys in source.non_answers.items()
            ],
        },
        "features": [
            {
                "name": _plain_name(f.name),
                "levels": None if f.levels is None else list(f.levels),
                "optional": f.is_optional,
            }
            for f in source.fields
        ],
        "support": _lists(support, *_SUPPORT_NUMBERS, "continuous")
        | {
            "precision": _triangle(support.precision),
            "holes": [[at, ends.tolist()] for at, ends in support.holes.items()],
        },
        "sites": source.sites and _plain_sites(source.sites),
        "start": _plain_model(model.initial),
        "update": model.update.name,
        "rounds": [
            {"step": fitted.step, "corrections": list(map(_plain_correction, fitted.corrections))}
            for fitted in model.rounds
        ],
        "audit": {
            **_plain_terms(audit.terms.basis, audit.terms.grown),
            **_lists(audit.terms, "tails", "bent", "pairs"),
            "coef": audit.coef.tolist(),
            "covariance": _triangle(audit.covariance),
            "tables": [_lists(table, *_TABLE_NUMBERS) for table in audit.tables],
            "noise": audit.noise,
            "df": audit.df,
            "most_jump": audit.most_jump,
        },
    }


def _plain_sites(sites: SiteSpread) -> Plain:
    return {
        "count": sites.count,
        "p_value": None if math.isnan(sites.p_value) else sites.p_value,
        "rate": sites.rate,
        "spread": sites.spread and _lists(sites.spread, *_SPREAD_NUMBERS),
    }


def _sites(plain: Plain) -> SiteSpread:
    spread, p_value, rate = None, _optional(plain["p_value"]), _optional(plain["rate"])
    if plain["spread"] is not None:
        tau, weights, shift, variance = np.array(
            [_numbers(plain["spread"][name]) for name in _SPREAD_NUMBERS]
        )
        if min(*tau, *weights, *variance) < 0 or abs(weights.sum() - 1) > 1e-6:
            raise ValueError("its spread is no distribution")
        spread = Spread(tau, weights, shift, variance)
    if rate is not None and not 0 < rate < 1:
        raise ValueError("its rate is no probability")
    return SiteSpread(spread, int(plain["count"]), math.nan if p_value is None else p_value, rate)


def _plain_name(name: Any) -> Any:
    name = name.item() if isinstance(name, np.generic) else name
    if not isinstance(name, str | int | float):
        raise InputError(f"Column {name!r} cannot be saved under that name. Rename it as text.")
    return name


def _lists(holder: Any, *names: str) -> Plain:
    return {name: getattr(holder, name).tolist() for name in names}


def _triangle(matrix: FloatArray) -> list[float]:
    return matrix[np.tril_indices(len(matrix))].tolist()


def _plain_terms(basis: Basis, terms: tuple[Term, ...]) -> Plain:
    return {
        "basis": _lists(basis, "numeric", *_BASIS_NUMBERS, "indicators", "share", "tabled"),
        "terms": [[[f.row, f.shape, f.cut, f.centre] for f in term] for term in terms],
    }


def _plain_model(model: Model) -> Plain:
    return _plain_terms(model.basis, model.terms) | {
        "coef": model.coef.tolist(),
        "tables": [table.tolist() for table in model.tables],
        "logistic": model.logistic,
    }


def _plain_correction(correction: Correction) -> Plain:
    trees = [
        {
            "splits": [
                [parent, c.feature, c.threshold, list(c.levels), c.missing, c.negated]
                for parent, c in zip(tree.parents, tree.conditions, strict=True)
            ],
            "values": tree.values.tolist(),
        }
        for tree in correction.trees
    ]
    model = None if correction.model is None else _plain_model(correction.model)
    return {"low": correction.low, "high": correction.high, "model": model, "trees": trees}


def from_version_1(body: Plain) -> Plain:
    """Version 1 lacks these keys, and these values leave its answers as they were."""
    return body | {
        "sites": None,
        "source": {**body["source"], "words": [], "missing": []},
        "features": [{**feature, "optional": False} for feature in body["features"]],
        "support": {**body["support"], "holes": []},
        "audit": {**body["audit"], "most_jump": 1.0},
    }


def from_plain(body: Plain) -> Contents:
    """Raises a built-in error where a value has the wrong kind or size."""
    about, support, audit = body["source"], body["support"], body["audit"]
    fields = tuple(
        Field(
            _plain_name(f["name"]),
            None if f["levels"] is None else tuple(map(str, f["levels"])),
            is_optional=bool(f["optional"]),
        )
        for f in body["features"]
    )
    low, high = map(_optional, about["bounds"])
    source = Description(
        _plain_name(about["outcome"]),
        tuple(map(str, about["classes"])),
        (-math.inf if low is None else low, math.inf if high is None else high),
        fields,
        int(about["rows"]),
        float(about["mean"]),
        float(about["spread"]),
        tuple(map(str, about["words"])),
        {_plain_name(name): tuple(map(str, keys)) for name, keys in about["missing"]},
        sites=None if body["sites"] is None else _sites(body["sites"]),
    )
    if body["update"] not in UPDATES:
        raise ValueError("its update is unknown")
    basis, grown = _terms(audit)
    tails = np.reshape(
        [_numbers(row) for row in audit["tails"]], (-1, 1 + basis.width + len(grown))
    )
    terms = Terms(
        basis, grown, tails, _indices(audit["bent"]), _indices(audit["pairs"]).reshape(-1, 2)
    )
    linear = ClosingAudit(
        terms,
        _numbers(audit["coef"]),
        _symmetric(audit["covariance"], terms.width),
        tuple(LevelTable(*(_numbers(t[name]) for name in _TABLE_NUMBERS)) for t in audit["tables"]),
        float(audit["noise"]),
        float(audit["df"]),
        float(audit["most_jump"]),
    )
    rounds = tuple(
        Round(tuple(map(_correction, fitted["corrections"])), float(fitted["step"]))
        for fitted in body["rounds"]
    )
    update = Update(body["update"], source.binary)
    continuous = _indices(support["continuous"])
    return Contents(
        source,
        Support(
            **{name: _numbers(support[name]) for name in _SUPPORT_NUMBERS},
            continuous=continuous,
            precision=_symmetric(support["precision"], len(continuous)),
            rows=source.rows,
            holes={int(at): _numbers(ends) for at, ends in support["holes"]},
        ),
        OutcomeModel(_model(body["start"]), update, rounds, linear, corrects=True),
        int(body["seed"]),
    )


def _optional(value: Any) -> float | None:
    return None if value is None else float(value)


def _numbers(values: Any) -> FloatArray:
    array = np.array(values, dtype=float)
    if array.ndim != 1 or not np.isfinite(array).all():
        raise ValueError("a list of numbers holds something else")
    return array


def _indices(values: Any) -> IntArray:
    return np.array(list(values), dtype=np.intp)


def _symmetric(triangle: Any, size: int) -> FloatArray:
    if size > _MAX_TERMS or len(triangle) != size * (size + 1) // 2:
        raise ValueError("a matrix has the wrong size")
    matrix, (rows, columns) = np.empty((size, size)), np.tril_indices(size)
    matrix[rows, columns] = matrix[columns, rows] = _numbers(triangle)
    return matrix


def _terms(holder: Plain) -> tuple[Basis, tuple[Term, ...]]:
    plain = holder["basis"]
    basis = Basis(
        **{name: _numbers(plain[name]) for name in (*_BASIS_NUMBERS, "share")},
        numeric=_indices(plain["numeric"]),
        indicators=_indices(plain["indicators"]).reshape(-1, 2),
        tabled=_indices(plain["tabled"]),
    )
    terms = tuple(
        tuple(Factor(int(row), int(shape), float(cut), float(mid)) for row, shape, cut, mid in term)
        for term in holder["terms"]
    )
    if basis.width + len(terms) > _MAX_TERMS:
        raise ValueError(f"a model has more than {_MAX_TERMS:,} terms")
    return basis, terms


def _model(plain: Plain) -> Model:
    tables = tuple(map(_numbers, plain["tables"]))
    return Model(*_terms(plain), _numbers(plain["coef"]), tables, bool(plain["logistic"]))


def _tree(plain: Plain) -> Tree:
    splits, values = plain["splits"], _numbers(plain["values"])
    parents = tuple(int(split[0]) for split in splits)
    is_sound = all(0 <= parent <= at for at, parent in enumerate(parents))
    if not is_sound or not len(splits) == len(values) - 1 <= _MAX_SPLITS:
        raise ValueError("a tree is malformed")
    conditions = tuple(
        Condition(int(at), _optional(cut), tuple(map(float, levels)), bool(missing), bool(negated))
        for _, at, cut, levels, missing, negated in splits
    )
    return Tree(parents, conditions, values)


def _correction(plain: Plain) -> Correction:
    return Correction(
        model=None if plain["model"] is None else _model(plain["model"]),
        trees=tuple(map(_tree, plain["trees"])),
        low=_optional(plain["low"]),
        high=_optional(plain["high"]),
    )
