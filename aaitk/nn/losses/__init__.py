"""Losses of the trajectories. `loss.type` names a module here, or a user's own.

Each has `loss(settings, predicted, target, mask, layout)`, for (total frames, channels) of a packed batch. It gives a
sum and a count, so that batches of any size add up.
"""
