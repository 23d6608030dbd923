"""An adapter as JSON values, and back. Every key is spelled out: this is the file format."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...data.errors import InputError
from ...data.schema import Field
from ...inference.spread import Spread
from ...learning.glm.flexible import layer_width
from ...learning.glm.model import Model
from ...learning.misfit import CellMeans
from ...learning.support import Support
from ...mcboost.rounds import Round
from ...mcboost.updates import UPDATES, Update
from ..outcome.closing_audit import ClosingAudit
from ..outcome.model import OutcomeModel
from ..outcome.tables import LevelTable, ResidualCheck
from ..outcome.terms import Terms
from ..site_spread import SiteSpread
from ..source import Description
from .plain_models import (
    plain_correction,
    plain_model,
    plain_part,
    plain_terms,
    read_correction,
    read_model,
    read_partition,
    read_terms,
)
from .plain_values import (
    Plain,
    as_indices,
    as_numbers,
    as_symmetric,
    lists_of,
    optional,
    triangle_of,
)

_SUPPORT_NUMBERS = ("low", "high", "allowed", "centre", "scale")
_TABLE_NUMBERS = ("effects", "variances", "shares", "pooling", "pooled_variances")
_SPREAD_NUMBERS = ("tau", "weights", "shift", "variance")


@dataclass(frozen=True, eq=False)
class Contents:
    """All that an adapter knows. `is_list` says that its outcomes were given as one."""

    parts: Sequence[Part]
    is_list: bool
    seed: int

    @property
    def keys(self) -> tuple[str, ...]:
        """The columns that tell its models apart in a table."""
        has_levels = any(part.source.level is not None for part in self.parts)
        return ("outcome",) * self.is_list + ("level",) * has_levels


@dataclass(frozen=True, eq=False)
class Part:
    """The model of one outcome, or of one of its classes."""

    source: Description
    support: Support
    model: OutcomeModel


def to_plain(contents: Contents) -> Plain:
    parts = list(map(_plain_outcome, contents.parts))
    return {"seed": contents.seed, "listed": contents.is_list, "outcomes": parts}


def from_plain(body: Plain) -> Contents:
    """Raises a built-in error where a value has the wrong kind or size."""
    parts = list(map(_outcome, body["outcomes"]))
    names = {tuple(field.name for field in part.source.fields) for part in parts}
    if len(names) != 1 or len({part.source.sites is None for part in parts}) != 1:
        raise ValueError("its outcomes do not belong together")
    return Contents(parts, bool(body["listed"]), int(body["seed"]))


def _plain_outcome(part: Part) -> Plain:
    source, support, model = part.source, part.support, part.model
    audit = model.audit
    assert isinstance(model.initial, Model)
    return {
        "source": {
            "outcome": _plain_name(source.outcome),
            "classes": list(source.classes),
            "bounds": [bound if math.isfinite(bound) else None for bound in source.bounds],
            "rows": source.rows,
            "mean": source.mean,
            "spread": source.spread,
            "words": list(source.words),
            "events": source.events,
            "level": source.level,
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
        "support": lists_of(support, *_SUPPORT_NUMBERS, "continuous")
        | {
            "precision": triangle_of(support.precision),
            "holes": [[at, ends.tolist()] for at, ends in support.holes.items()],
        },
        "sites": source.sites and _plain_sites(source.sites),
        "start": plain_model(model.initial),
        "update": model.update.name,
        "rounds": [
            {"step": fitted.step, "corrections": list(map(plain_correction, fitted.corrections))}
            for fitted in model.rounds
        ],
        "audit": {
            **plain_terms(audit.terms.basis, audit.terms.grown, audit.terms.layers),
            **lists_of(audit.terms, "tails", "bent", "pairs"),
            "coef": audit.coef.tolist(),
            "covariance": triangle_of(audit.covariance),
            "tables": [lists_of(table, *_TABLE_NUMBERS, "explained") for table in audit.tables],
            "checks": list(map(_plain_check, audit.checks)),
            "noise": audit.noise,
            "df": audit.df,
            "most_jump": audit.most_jump,
        },
    }


def _table(plain: Plain) -> LevelTable:
    effects, variances, shares, pooling, pooled = np.array(
        [as_numbers(plain[name]) for name in _TABLE_NUMBERS]
    )
    explained = np.reshape([as_numbers(row) for row in plain["explained"]], (-1, len(effects)))
    if min(variances.min(), pooled.min()) < 0:
        raise ValueError("a variance is negative")
    return LevelTable(effects, variances, shares, explained, pooling, pooled)


def _plain_check(check: ResidualCheck) -> Plain:
    figures = lists_of(check.cells, "means", "variances") | lists_of(check, "shares")
    return {"partition": plain_part(check.partition), **figures}


def _check(plain: Plain) -> ResidualCheck:
    partition = read_partition(plain["partition"])
    means, variances, shares = (as_numbers(plain[n]) for n in ("means", "variances", "shares"))
    if not len(means) == len(variances) == len(shares) == partition.size:
        raise ValueError("a check does not fit its cells")
    return ResidualCheck(partition, CellMeans(means, variances), shares)


def _plain_sites(sites: SiteSpread) -> Plain:
    return {
        "count": sites.count,
        "p_value": None if math.isnan(sites.p_value) else sites.p_value,
        "rate": sites.rate,
        "spread": sites.spread and lists_of(sites.spread, *_SPREAD_NUMBERS),
    }


def _sites(plain: Plain) -> SiteSpread:
    spread, p_value, rate = None, optional(plain["p_value"]), optional(plain["rate"])
    if plain["spread"] is not None:
        tau, weights, shift, variance = np.array(
            [as_numbers(plain["spread"][name]) for name in _SPREAD_NUMBERS]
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


def _outcome(body: Plain) -> Part:
    about, support, audit = body["source"], body["support"], body["audit"]
    fields = tuple(
        Field(
            _plain_name(f["name"]),
            None if f["levels"] is None else tuple(map(str, f["levels"])),
            is_optional=bool(f["optional"]),
        )
        for f in body["features"]
    )
    low, high = map(optional, about["bounds"])
    source = Description(
        outcome=_plain_name(about["outcome"]),
        classes=tuple(map(str, about["classes"])),
        bounds=(-math.inf if low is None else low, math.inf if high is None else high),
        fields=fields,
        rows=int(about["rows"]),
        mean=float(about["mean"]),
        spread=float(about["spread"]),
        words=tuple(map(str, about["words"])),
        events=int(about["events"]),
        level=None if about["level"] is None else str(about["level"]),
        non_answers={_plain_name(name): tuple(map(str, keys)) for name, keys in about["missing"]},
        sites=None if body["sites"] is None else _sites(body["sites"]),
    )
    if body["update"] not in UPDATES:
        raise ValueError("its update is unknown")
    basis, grown, layers = read_terms(audit)
    tails = np.reshape(
        [as_numbers(row) for row in audit["tails"]],
        (-1, 1 + basis.width + len(grown) + layer_width(layers)),
    )
    terms = Terms(
        basis,
        grown,
        layers,
        tails,
        as_indices(audit["bent"]),
        as_indices(audit["pairs"]).reshape(-1, 2),
    )
    linear = ClosingAudit(
        terms,
        as_numbers(audit["coef"]),
        as_symmetric(audit["covariance"], terms.width),
        tuple(map(_table, audit["tables"])),
        float(audit["noise"]),
        float(audit["df"]),
        float(audit["most_jump"]),
        checks=tuple(map(_check, audit["checks"])),
    )
    rounds = tuple(
        Round(tuple(map(read_correction, fitted["corrections"])), float(fitted["step"]))
        for fitted in body["rounds"]
    )
    update = Update(body["update"], source.binary)
    continuous = as_indices(support["continuous"])
    return Part(
        source,
        Support(
            **{name: as_numbers(support[name]) for name in _SUPPORT_NUMBERS},
            continuous=continuous,
            precision=as_symmetric(support["precision"], len(continuous)),
            rows=source.rows,
            holes={int(at): as_numbers(ends) for at, ends in support["holes"]},
        ),
        OutcomeModel(read_model(body["start"]), update, rounds, linear, corrects=True),
    )
