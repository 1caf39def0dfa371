"""Scoring any predictions against any measurements, outside a recipe."""
