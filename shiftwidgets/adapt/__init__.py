"""Means of unlabelled targets: MCBoost, propensity weighting and the adapter."""
