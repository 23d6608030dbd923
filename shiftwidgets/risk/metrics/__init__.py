"""Losses and metrics, each as a function of target means."""
