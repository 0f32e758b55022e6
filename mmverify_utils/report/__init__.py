"""Metrics, claims, plots and viewers."""
