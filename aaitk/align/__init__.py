"""Phone labels, lexicons and HMM alignment."""
