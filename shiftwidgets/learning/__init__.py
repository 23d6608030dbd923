"""Nuisance learners, folds, the cache and progress events."""
