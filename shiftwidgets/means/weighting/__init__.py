"""Weights that make a source resemble a target."""
