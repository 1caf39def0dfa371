"""Copies a trained model, adding the outline of its graph, with which it runs without torch.

ready_model.py exp/general/model.safetensors ../../aaitk/ready/general.safetensors
"""

import sys
from pathlib import Path

from aaitk.inference.model import TrainedModel

trained, ready = map(Path, sys.argv[1:])
TrainedModel.load(trained).freed_of_torch().save(ready)
