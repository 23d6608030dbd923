"""Means of unlabelled targets."""
