"""The fast path: the same layers and parameters, computed with less work when training in float32 on a CPU."""
