"""Where files are kept, and how they are written without loss. Nothing here knows a file's format."""
