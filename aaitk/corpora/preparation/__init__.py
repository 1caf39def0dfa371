"""Stages 0 and 1: downloading corpora, and making data directories of them."""
