"""The one trainer, what it is fed, and adapting a model to a new speaker."""
