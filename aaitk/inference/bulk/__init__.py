"""`aaitk invert` for any number of recordings: finding them, sharing out the work, writing the results."""
