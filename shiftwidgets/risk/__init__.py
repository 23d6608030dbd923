"""A model's risk in a target, under a grid of assumptions."""
