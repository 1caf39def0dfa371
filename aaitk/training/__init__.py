"""The trainer and the stages that feed it."""
