"""Sensor positions: reading them, holding the head still, and making training targets."""
