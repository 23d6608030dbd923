"""The public function, and the catalogue of scenarios."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from ..data.errors import InputError, check_choice, check_count, check_fraction, listing
from ..learning.folds import as_seed
from ..risk.shift import PRESETS
from ..runtime.parallel import one_thread, stream
from ..runtime.progress import Listener, listening
from . import scenarios
from .adaptability import Adaptability, simulated_survey
from .experiment import Record, RiskExperiment
from .resampling import Universe, resampled
from .result import ReplicatesDone, SimulationResult

# Noise, model quality and violation.
_LETTERS = {
    "concept_A": (1.0, 1.0, 0.0, "The model is the truth, so x says nothing of the loss: no gain."),
    "concept_B": (1.0, 0.9, 0.0, "The model is near the truth: little gain."),
    "concept_C": (0.7, 0.2, 0.0, "The model is poor, so x predicts the loss: large gain."),
    "concept_D": (0.0, 0.2, 0.0, "The model is poor and there is no noise: very large gain."),
    "concept_E": (0.7, 0.2, 0.5, "The assumption is false, as the source's x differs: bias."),
    "covariate_A": (1.0, 1.0, 0.0, "The model is the truth and y is noisy: very large gain."),
    "covariate_B": (1.0, 0.85, 0.0, "The model is good: large gain."),
    "covariate_C": (0.7, 0.2, 0.0, "The model is poor, so x fixes most of the loss: little gain."),
    "covariate_D": (0.0, 0.2, 0.0, "The model is poor and there is no noise: no gain."),
    "covariate_E": (1.0, 0.85, 0.6, "The assumption is false, as the source's y differs: bias."),
    "label": (1.0, 0.8, 0.0, "The event is commoner in the source, and looks the same in both."),
}  # fmt: skip
SCENARIOS = {
    **{name: values[-1] for name, values in _LETTERS.items()},
    "sites": "Every site has an effect of its own, so sharing is only roughly true.",
    "three_blocks": "With sequential regression, one right function in each pair is enough.",
    "adaptability": "Each method's error in the target mean, as the source drifts further away.",
}
_MAX_ROWS = 1_000_000
_BATCH = 10
_RANGES = {"noise": (0, 100), "model_quality": (0, 1), "violation": (-10, 10), "intensity": (0, 5)}
_RANGES["spread"] = (0, 10)
_SETTINGS = ("n_target", "n_source", "replicates", *_RANGES)

Experiment = RiskExperiment | Adaptability


def defaults_of(scenario: str, with_data: bool = False) -> dict[str, Any]:
    """The settings that a scenario takes, with their defaults."""
    if scenario == "adaptability":
        return {"n_target": 1000, "n_source": 1000, "intensity": (0, 0.5, 1, 1.5), "replicates": 10}
    check_choice("scenario", scenario, (*PRESETS, "adaptability") if with_data else SCENARIOS)
    sizes = {"n_target": 50, "n_source": 450}
    if with_data:
        drift = {} if scenario.endswith("concept") else {"intensity": 0.5}
        return {**sizes, "n_source": 1000, **drift, "violation": 0.0, "replicates": 200}
    if scenario == "sites":
        return {**sizes, "n_source": 2000, "spread": 0.2, "violation": 0.0, "replicates": 200}
    if scenario == "three_blocks":
        return {
            "n_target": 200,
            "n_source": 1800,
            "noise": 1.0,
            "violation": 0.0,
            "replicates": 100,
        }
    dials = dict(zip(("noise", "model_quality", "violation"), _LETTERS[scenario], strict=False))
    return {**sizes, **dials, "replicates": 200}


def simulate(
    scenario: str | None = None,
    *,
    data: Any = None,
    n_target: int | None = None,
    n_source: int | None = None,
    noise: float | None = None,
    model_quality: float | None = None,
    violation: float | None = None,
    spread: float | None = None,
    intensity: float | Sequence[float] | None = None,
    replicates: int | None = None,
    level: float = 0.95,
    random_state: Any = 0,
    n_jobs: int | None = None,
    progress: bool | Listener | None = None,
    **arguments: Any,
) -> SimulationResult:
    """Run the estimators on many draws from a population whose truth is known.

    Parameters
    ----------
    scenario
        "concept_A" to "concept_E", "covariate_A" to "covariate_E", "label", "sites",
        "three_blocks" or "adaptability"; by default "covariate_B". With `data`: a preset (by
        default "covariate") or "adaptability".
    data, **arguments
        A table to treat as the target population, and its `outcome`, `features`, `model`, `loss`,
        `loss_column`, `positive`, `missing` and `threshold`. Targets and shifted sources are drawn
        from it.
    n_target, n_source
        The rows in each draw.
    noise, model_quality, violation
        The outcome's noise; 1 for a model that is the truth, down to 0; and how false the
        assumption is. Each replaces the scenario's own value.
    spread
        For "sites": the standard deviation of the sites' effects, where the noise's is 1.
    intensity
        How far resampled sources are shifted; several values for "adaptability".
    replicates
        The number of draws. The first draws are the same for any number, and any `n_jobs`.

    Examples
    --------
    >>> simulate("covariate_A", replicates=5).table()["method"].tolist()[:3]
    ['target only', 'plug-in', 'efficient']
    """
    given = {name: value for name, value in locals().items() if name in _SETTINGS}
    scenario = scenario or ("covariate_B" if data is None else "covariate")
    settings = _settings(scenario, data is not None, given)
    if data is None and arguments:
        raise InputError(f"{listing(arguments)} can be used only with data=.")
    level, seed = check_fraction("level", level), as_seed(random_state)
    with one_thread():
        experiment = _experiment(scenario, data, arguments, settings)
    description = _description(scenario, settings, with_data=data is not None)
    known = experiment.truth, experiment.predicted_gain
    result = SimulationResult(scenario, description, settings, *known, level, seed, ())
    total = settings["replicates"] * experiment.cells
    size = _BATCH if experiment.cells == 1 and scenario != "three_blocks" else 2
    batches = [range(start, min(start + size, total)) for start in range(0, total, size)]
    run = partial(_run_batch, experiment, seed, level)
    with listening(progress) as listener:
        outputs = stream(run, batches, n_jobs, prefer="processes", worthwhile=len(batches) > 10)
        for batch, records in zip(batches, outputs, strict=True):
            result = replace(result, records=(*result.records, *records))
            listener(ReplicatesDone("replicates", batch.stop, total, result))
    return result


def _settings(scenario: str, with_data: bool, given: dict[str, Any]) -> dict[str, Any]:
    defaults = defaults_of(scenario, with_data)
    given = {name: value for name, value in given.items() if value is not None}
    if unused := [name for name in given if name not in defaults]:
        raise InputError(f'Scenario "{scenario}" takes {listing(defaults)}, not {listing(unused)}.')
    settings = defaults | given
    check_count("n_target", settings["n_target"], 5, _MAX_ROWS)
    check_count("n_source", settings["n_source"], 20, _MAX_ROWS)
    check_count("replicates", settings["replicates"], 1, 100_000)
    for name, (low, high) in _RANGES.items():
        value = settings.get(name, low)
        values = np.ravel(value).tolist() if scenario == "adaptability" else [value]
        if not values or not all(isinstance(v, Real) and low <= float(v) <= high for v in values):
            raise InputError(f"{name} must be a number from {low} to {high}; got {value!r}.")
    return settings


def _description(scenario: str, settings: dict[str, Any], with_data: bool) -> str:
    """A scenario's own words hold only while its dials are where it put them."""
    if with_data:
        return "Resampled from the given table."
    own = defaults_of(scenario)
    moved = [
        f"{name.replace('_', ' ')} {settings[name]:g}"
        for name in ("noise", "model_quality", "violation", "spread")
        if settings.get(name) != own.get(name)
    ]
    if moved:
        return f"Simulated: {scenario.replace('_', ' ')}, but with {', '.join(moved)}."
    return f"Simulated. {SCENARIOS[scenario]}"


def _experiment(
    scenario: str, data: Any, arguments: dict[str, Any], settings: dict[str, Any]
) -> Experiment:
    dials = {name: value for name, value in settings.items() if name != "replicates"}
    if scenario == "adaptability":
        if unused := set(arguments) - {"outcome", "features", "positive", "missing"}:
            raise InputError(f'"adaptability" estimates a mean, and cannot use {listing(unused)}.')
        universe = simulated_survey() if data is None else Universe(data, loss="mean", **arguments)
        return Adaptability(universe, **dials)
    if data is not None:
        return resampled(Universe(data, **arguments), scenario, **{"intensity": 0.0, **dials})
    if scenario == "three_blocks":
        return scenarios.three_blocks(**dials)
    if scenario == "sites":
        return scenarios.sites(**dials)
    if scenario == "label":
        return scenarios.label_shift(**dials)
    return scenarios.regression(scenario.startswith("concept"), **dials)


def _run_batch(experiment: Experiment, seed: int, level: float, tasks: range) -> list[Record]:
    records = []
    for task in tasks:
        replicate, cell = divmod(task, experiment.cells)
        found = experiment.run(np.random.default_rng([seed, task]), cell, level)
        records += [{"replicate": replicate + 1, **record} for record in found]
    return records
