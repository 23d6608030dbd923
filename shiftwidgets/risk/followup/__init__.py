"""The analyses that follow an estimate."""
