"""Results as cell outputs and saved pages."""
