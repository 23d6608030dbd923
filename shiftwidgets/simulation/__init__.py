"""Scenarios with a known truth, and the sampling distributions of the estimators in them."""

from .api import SCENARIOS, defaults_of, simulate
from .result import ReplicatesDone, SimulationResult

__all__ = ["SCENARIOS", "ReplicatesDone", "SimulationResult", "defaults_of", "simulate"]
