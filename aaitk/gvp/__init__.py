"""The generalised variable parameter HMM."""
