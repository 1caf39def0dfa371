"""One file for each corpus, and their way into data directories. `catalogue` says what such a file holds."""
