"""Cross-fit, multiply robust risk estimation."""
