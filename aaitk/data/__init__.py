"""Recordings: finding, naming and pairing their files; and Kaldi's data directories."""
