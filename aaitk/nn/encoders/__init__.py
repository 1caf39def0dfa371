"""Pretrained speech encoders, on the toolkit's clock."""
