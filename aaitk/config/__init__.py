"""Typed settings and the YAML they come from."""
