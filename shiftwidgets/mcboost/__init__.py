"""Multicalibration: the estimators, their loop, and the audit of any scores."""
