"""A lab's own recordings, described by one YAML file."""
