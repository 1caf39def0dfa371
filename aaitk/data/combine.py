"""Joining data directories."""

import logging
from collections.abc import Sequence
from pathlib import Path

from aaitk.data.directory import DataDir
from aaitk.data.entries import UNKNOWN_CORPUS
from aaitk.data.tables import Table
from aaitk.errors import AaitkError

logger = logging.getLogger(__name__)


def combine(dirs: Sequence[DataDir | Path]) -> DataDir:
    """Every table of every directory. They may overlap, as long as they agree."""
    parts = [part if isinstance(part, DataDir) else DataDir.load(part) for part in dirs]
    parts = [part for part in parts if part.utterances]
    names = {name for part in parts for name in part.tables} - {"spk2utt"}
    for name in sorted(names & {"wav.scp", "ema.scp", "feats.scp"}):
        if lacking := next((part for part in parts if name not in part.tables), None):
            if name != "feats.scp":
                raise AaitkError(f"{lacking.where()} has no {name} but another set has; add it, or leave that set out")
            logger.warning("Left out feats.scp, since %s has none; compute the features again", lacking.where())
            names.remove(name)
    return DataDir({"utt2spk": {}, **{name: _merge(name, parts) for name in sorted(names)}})


def _merge(name: str, parts: Sequence[DataDir]) -> Table:
    merged: Table = {}
    for part in parts:
        for key, value in (part.tables.get(name) or _implied(name, part)).items():
            if merged.setdefault(key, value) != value:
                raise AaitkError(
                    f"{part.where(name)} gives {key} as {value[:80]!r}, but an earlier set gives {merged[key][:80]!r}; "
                    "rename one of the two, or make them agree"
                )
    if name == "frame_shift" and len(merged) > 1:
        raise AaitkError(f"the sets have frame shifts of {' and '.join(merged)} s; compute their features alike")
    return merged


def _implied(name: str, part: DataDir) -> Table:
    """What a directory means by not having this table."""
    if name == "segments":
        return {utterance: f"{utterance} 0 -1" for utterance in part.utterances}
    return dict.fromkeys(part.spk2utt, UNKNOWN_CORPUS) if name == "spk2corpus" else {}
