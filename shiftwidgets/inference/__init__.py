"""Estimates with their influence values: variances, intervals and contrasts."""
