"""Kaldi's CMVN statistics for the features in an archive. A plain file name holds one set for all utterances."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from aaitk.errors import AaitkError, option
from aaitk.features import cmvn
from aaitk.io.ark import MatrixWriter, load_matrix, read_matrices
from aaitk.io.streams import open_output
from aaitk.io.table import read_table

EVERYONE = "all utterances"


def is_keyed(stats: str) -> bool:
    return bool(re.match(r"(\w+,)*(ark|scp)(,\w+)*:", stats))


def compute_stats(features: str, stats: str, spk2utt: Path | None = None) -> None:
    speakers = {each: name for name, own in read_table(spk2utt).items() for each in own.split()} if spk2utt else {}
    totals: dict[str, np.ndarray] = {}
    for utterance, owner, matrix in _owned(features, stats, spk2utt, speakers):
        if len(matrix):
            own = cmvn.accumulate(matrix)
            total = totals.setdefault(owner, np.zeros_like(own))
            if total.shape != own.shape:
                raise AaitkError(f"{features}: {utterance} differs in width from earlier entries; extract all alike")
            total += own
    if not totals:
        raise AaitkError(f"{features} holds no frames; check the step that made it")
    if is_keyed(stats):
        with MatrixWriter(stats) as writer:
            for key, total in totals.items():
                writer.write(key, total)
    else:
        with open_output(stats) as stream:
            np.savetxt(stream, totals[EVERYONE], header="[", footer="]", comments="")


def apply_stats(stats: str, features: str, output: str, utt2spk: Path | None = None, scale: bool = False) -> None:
    totals = dict(read_matrices(stats)) if is_keyed(stats) else {EVERYONE: load_matrix(stats)}
    normalise = cmvn.standardise if scale else cmvn.subtract_mean
    with MatrixWriter(output) as writer:
        for utterance, owner, matrix in _owned(features, stats, utt2spk, read_table(utt2spk) if utt2spk else {}):
            if len(matrix) and owner not in totals:
                raise AaitkError(f"{stats} has no entry for {owner}; if it is per speaker, give {option('utt2spk')}")
            if len(matrix) and not cmvn.fits(totals[owner], matrix):
                raise AaitkError(f"{stats}: the statistics for {owner} do not fit {utterance}; compute them again")
            writer.write(utterance, normalise(matrix, totals[owner]) if len(matrix) else matrix)


def _owned(
    features: str, stats: str, table: Path | None, speakers: Mapping[str, str]
) -> Iterator[tuple[str, str, np.ndarray]]:
    """Each utterance, the key of its statistics, and its (frames, dim) features."""
    if table and not is_keyed(stats):
        raise AaitkError(f"{stats} can hold only one set of statistics; write ark:{stats} for one a speaker")
    for utterance, matrix in read_matrices(features):
        if matrix.ndim != 2 or not np.isfinite(matrix).all():
            raise AaitkError(f"{features}: {utterance} is not a matrix of finite numbers; extract it again")
        if table and len(matrix) and utterance not in speakers:
            raise AaitkError(f"{table} gives no speaker for {utterance}; add it there")
        yield utterance, speakers.get(utterance, utterance) if is_keyed(stats) else EVERYONE, matrix
