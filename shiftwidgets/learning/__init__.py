"""Fitting a conditional mean: folds, the default learner, users' learners, and support."""
