"""Acoustic-to-articulatory inversion: speech in; tongue, lip and jaw trajectories out."""
