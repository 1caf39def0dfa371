"""The layers between the dense layers and the read-out. `network.type` names a module here, or a user's own.

Each has `build(settings, in_dim, layers)`, which gives a module with `forward(x, layout=None)` and its output's width.
"""
