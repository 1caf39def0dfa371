"""One file for each corpus. `catalogue` says what such a file holds."""
