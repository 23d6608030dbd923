"""Scenarios with a known truth, and how the estimators fall around it."""
