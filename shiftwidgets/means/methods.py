"""The methods of `estimate_mean`, and which options each of them can use."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

from ..data.errors import InputError, check_count, check_fraction, listing
from ..data.table import as_list
from ..learning.learners import check_learner

METHODS = (
    "naive",
    "ipsw",
    "ipsw_trimmed",
    "ipsw_subgroup",
    "subclassification",
    "kernel",
    "chen_li_wu",
    "doubly_robust",
    "imputation",
    "hybrid",
    "mcboost",
)
_SCORED = ("ipsw", "ipsw_trimmed", "ipsw_subgroup", "subclassification", "kernel", "hybrid")
_MODELLED = ("chen_li_wu", "imputation", "hybrid")
USERS_OF = {
    "outcome_learner": (*_MODELLED, "doubly_robust", "mcboost"),
    "propensity_learner": (*_SCORED, "doubly_robust"),
    "auditor": ("mcboost",),
    "trim": ("ipsw_trimmed",),
    "classes": ("subclassification",),
    "bandwidth": ("kernel",),
    "folds": ("doubly_robust", "mcboost"),
}


def check_methods(method: Any) -> list[str]:
    methods = as_list(METHODS if isinstance(method, str) and method == "all" else method)
    unknown = [name for name in methods if name not in METHODS]
    if unknown or not methods:
        raise InputError(f'method must be "all" or among {listing(METHODS, 11)}; got {method!r}.')
    return list(dict.fromkeys(methods))


def idle_options(methods: list[str], options: Mapping[str, Any]) -> list[str]:
    """The options that are given, and that none of `methods` would use."""
    users = dict(USERS_OF)
    if options.get("outcome_learner") is not None:
        users["folds"] += _MODELLED
    if options.get("propensity_learner") is not None:
        users["folds"] += _SCORED
    return [
        name
        for name, able in users.items()
        if options.get(name) is not None and not set(able) & set(methods)
    ]


def check_options(methods: list[str], options: Mapping[str, Any]) -> None:
    for name in idle_options(methods, options):
        raise InputError(
            f"{name} has no effect on {listing(methods, 11)}. Leave it out, or add one of the "
            f"methods that use it: {listing(USERS_OF[name], 11)}."
        )
    for name in ("outcome_learner", "propensity_learner"):
        check_learner(options[name], name)
    if options["trim"] is not None:
        check_fraction("trim", options["trim"])
    if options["classes"] is not None:
        check_count("classes", options["classes"], 2, 100)
    width = options["bandwidth"]
    if width is not None and not (isinstance(width, Real) and 0 < float(width) < float("inf")):
        raise InputError(f"bandwidth must be a number above 0; got {width!r}.")
