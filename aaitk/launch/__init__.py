"""Running jobs locally or on a queue."""
