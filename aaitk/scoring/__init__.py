"""Metrics and scoring protocols."""
