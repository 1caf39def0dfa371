"""The kinds of feature. `features.type` names a module here, or a user's own.

Each has `compute(levelled, warp)`: from 16 kHz samples at the standard level, and the talker's VTLN warp, to
(frames, dim) float32 on the toolkit's clock. The front end adds the deltas and CMVN.
For `Model.to_module`, a new one also needs `compute_tensor(levelled, warp)`, which does the same in torch.
"""
