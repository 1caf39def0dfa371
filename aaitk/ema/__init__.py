"""Sensor positions: reading them, holding the head still, checking them, and making training targets."""
