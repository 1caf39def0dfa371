"""The libraries that a plain install leaves out, and the one line that says how to get them."""

import sys
from importlib.util import find_spec

from aaitk.errors import AaitkError

# The modules that each extra of setup.py adds.
EXTRAS = {
    "kaldi": ("kaldiio",),
    "tables": ("pyarrow",),
    "train": ("torch", "kaldiio", "onnxscript", "requests", "sentencepiece", "tensorboardX"),
}


def require_extra(extra: str, work: str) -> None:
    """Imports nothing. pip takes the extra's list from the aaitk that is installed."""
    if missing := next((module for module in EXTRAS[extra] if not find_spec(module)), None):
        command = f'{sys.executable} -m pip install "aaitk[{extra}]"'
        raise AaitkError(f"{work} needs {missing}, which a plain install leaves out; run: {command}")
