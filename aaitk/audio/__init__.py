"""From any recording to one channel of 16 kHz samples."""
