"""From measured sensor positions to training targets."""
