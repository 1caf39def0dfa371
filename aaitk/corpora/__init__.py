"""One function per corpus, and their way into data directories."""
