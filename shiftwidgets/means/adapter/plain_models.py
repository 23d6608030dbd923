"""Fitted models as JSON values, and back. Every key is spelled out: this is the file format."""

import numpy as np

from ...data.calendar import PARTS
from ...learning.glm.basis import Basis, Factor, Term
from ...learning.glm.flexible import layer_width
from ...learning.glm.model import Model
from ...learning.glm.partitions import Boxes, Layer, Partition, Patches, Shells
from ...learning.glm.views import VALUE, Codes, Rescaled, View
from ...learning.trees.conditions import Condition
from ...learning.trees.tree import Tree
from ...mcboost.rounds import Correction
from .plain_values import MAX_TERMS, Plain, as_indices, as_numbers, lists_of, optional

_MAX_SPLITS = 255
_BASIS_NUMBERS = ("centre", "scale", "low", "high")
_RESCALED_NUMBERS = ("blanks", "knots", "scores")


def plain_part(part: View | Partition) -> Plain:
    match part:
        case Rescaled():
            return {"kind": "rescaled", "feature": part.at} | lists_of(part, *_RESCALED_NUMBERS)
        case Codes():
            calendar = {"part": part.part, "zone": part.zone, "units_a_day": part.units_a_day}
            return {"kind": "codes", "feature": part.at, **calendar} | lists_of(part, "listed")
        case Boxes():
            return {"kind": "boxes", "pieces": part.pieces} | lists_of(part, "rows")
        case Shells():
            return {"kind": "shells", "centre": part.centre, "scale": part.scale} | lists_of(
                part, "rows"
            )
        case Patches():
            return {"kind": "patches"} | lists_of(part, "rows", "centres")


def _view(plain: Plain) -> View:
    if plain["kind"] == "rescaled":
        return Rescaled(int(plain["feature"]), *(as_numbers(plain[n]) for n in _RESCALED_NUMBERS))
    return _codes(plain)


def _codes(plain: Plain) -> Codes:
    if plain["kind"] != "codes" or plain["part"] not in (VALUE, *PARTS):
        raise ValueError("a view is of an unknown kind")
    calendar = plain["part"], str(plain["zone"]), float(plain["units_a_day"])
    return Codes(int(plain["feature"]), as_numbers(plain["listed"]), *calendar)


def _layer(plain: Plain) -> Layer:
    rows = as_indices(plain["rows"])
    match plain["kind"]:
        case "boxes" if len(rows) <= 3 and 0 < int(plain["pieces"]) ** len(rows) <= MAX_TERMS:
            return Boxes(rows, int(plain["pieces"]))
        case "shells":
            return Shells(rows, float(plain["centre"]), float(plain["scale"]))
        case "patches":
            return Patches(rows, np.array([as_numbers(centre) for centre in plain["centres"]]))
    raise ValueError("a layer is of an unknown kind")


def read_partition(plain: Plain) -> Partition:
    return _codes(plain) if plain["kind"] == "codes" else _layer(plain)


def plain_terms(basis: Basis, terms: tuple[Term, ...], layers: tuple[Layer, ...]) -> Plain:
    return {
        "basis": lists_of(basis, "numeric", *_BASIS_NUMBERS, "indicators", "share", "tabled"),
        "views": list(map(plain_part, basis.views)),
        "terms": [[[f.row, f.shape, f.cut, f.centre] for f in term] for term in terms],
        "layers": list(map(plain_part, layers)),
    }


def read_terms(holder: Plain) -> tuple[Basis, tuple[Term, ...], tuple[Layer, ...]]:
    plain = holder["basis"]
    basis = Basis(
        **{name: as_numbers(plain[name]) for name in (*_BASIS_NUMBERS, "share")},
        numeric=as_indices(plain["numeric"]),
        indicators=as_indices(plain["indicators"]).reshape(-1, 2),
        tabled=as_indices(plain["tabled"]),
        views=tuple(map(_view, holder["views"])),
        smooth=(),
    )
    terms = tuple(
        tuple(Factor(int(row), int(shape), float(cut), float(mid)) for row, shape, cut, mid in term)
        for term in holder["terms"]
    )
    layers = tuple(map(_layer, holder["layers"]))
    if basis.width + len(terms) + layer_width(layers) > MAX_TERMS:
        raise ValueError(f"a model has more than {MAX_TERMS:,} terms")
    return basis, terms, layers


def plain_model(model: Model) -> Plain:
    return plain_terms(model.basis, model.terms, model.layers) | {
        "coef": model.coef.tolist(),
        "tables": [table.tolist() for table in model.tables],
        "logistic": model.logistic,
    }


def read_model(plain: Plain) -> Model:
    tables = tuple(map(as_numbers, plain["tables"]))
    return Model(*read_terms(plain), as_numbers(plain["coef"]), tables, bool(plain["logistic"]))


def plain_correction(correction: Correction) -> Plain:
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
    model = None if correction.model is None else plain_model(correction.model)
    return {
        "low": correction.low,
        "high": correction.high,
        "model": model,
        "trees": trees,
        "tilt": correction.tilt,
    }


def _tree(plain: Plain) -> Tree:
    splits, values = plain["splits"], as_numbers(plain["values"])
    parents = tuple(int(split[0]) for split in splits)
    is_sound = all(0 <= parent <= at for at, parent in enumerate(parents))
    if not is_sound or not len(splits) == len(values) - 1 <= _MAX_SPLITS:
        raise ValueError("a tree is malformed")
    conditions = tuple(
        Condition(int(at), optional(cut), tuple(map(float, levels)), bool(missing), bool(negated))
        for _, at, cut, levels, missing, negated in splits
    )
    return Tree(parents, conditions, values)


def read_correction(plain: Plain) -> Correction:
    return Correction(
        model=None if plain["model"] is None else read_model(plain["model"]),
        trees=tuple(map(_tree, plain["trees"])),
        low=optional(plain["low"]),
        high=optional(plain["high"]),
        tilt=optional(plain["tilt"]),
    )
