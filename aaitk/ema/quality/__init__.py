"""The quality check of EMA recordings, with their audio and labels."""
