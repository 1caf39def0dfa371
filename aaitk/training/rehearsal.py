"""Rehearsal: a network that is tuned on a few speakers keeps what its start knew of all others.

It goes on learning its start's own output for some of the speech, which it hears as that of an unknown talker.
"""

from collections.abc import Sequence

import numpy as np
import torch

from aaitk.errors import AaitkError
from aaitk.inference.model import TrainedModel
from aaitk.training.batches import Example, load_batches, ordered_batches

UNKNOWN_TALKER = np.array([0])
BATCH_SIZE = 8


@torch.no_grad()
def recalled(
    start: TrainedModel, examples: Sequence[Example], channels: Sequence[str], device: torch.device
) -> list[Example]:
    """The streams to replace in each example. The targets are NaN in a channel that `start` lacks."""
    if start.card.system.needs_transcripts or start.card.system.output.kind != "trajectories":
        raise AaitkError("only a model that needs audio alone, and is no mdn, can be rehearsed; take rehearse out")
    network = start.with_card(encoder=None).untrained_network()  # the features are already encoded
    network.load_weights({name: array for name, array in start.weights.items() if not name.startswith("encoder.")})
    network.to(device).eval()
    columns = [start.channels.index(name) if name in start.channels else -1 for name in channels]
    streams = []
    for batch in load_batches(examples, ordered_batches(len(examples), BATCH_SIZE), device):
        heard = batch.streams | {"speakers": torch.zeros_like(batch.streams["speakers"])}
        z = torch.nn.functional.pad(network(heard, batch.layout)["trajectories"], (0, 1), value=np.nan)[:, columns]
        streams += [
            {"targets": each.numpy(), "speakers": UNKNOWN_TALKER} for each in z.cpu().split(batch.layout.lengths)
        ]
    return streams
