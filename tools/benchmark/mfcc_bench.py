"""An hour of 16 kHz wavs to an ark of MFCCs with deltas: `aaitk mfcc` against Kaldi's pipe, start-up included."""

import os
import shutil
from pathlib import Path

import numpy as np
from measure import AAITK, Comparison, Options, Unavailable, compare, measure_command
from recordings import write_wavs

from aaitk.errors import AaitkError
from aaitk.io.ark import read_matrices
from aaitk.io.table import write_table

SECONDS = 3600
KALDI_PIPE = '"$1" --window-type=hamming --dither=0 "scp:$3" ark:- | "$2" ark:- "ark:$4"'
TOLERANCE = 1e-3  # of each feature's standard deviation


def kaldi_program(name: str) -> str:
    program = shutil.which(name) or shutil.which(name, path=os.environ.get("AAITK_KALDI_BIN", ""))
    if not program:
        raise Unavailable(f"Kaldi's {name} is neither on the PATH nor in AAITK_KALDI_BIN")
    return program


def check_agreement(ours: Path, kaldis: Path) -> None:
    for (key, features), (_, expected) in zip(
        read_matrices(f"ark:{ours}"), read_matrices(f"ark:{kaldis}"), strict=True
    ):
        if not np.all(np.abs(features - expected) <= TOLERANCE * expected.std(axis=0)):
            raise AaitkError(f"the features of recording {key} differ from Kaldi's")


def run(options: Options) -> list[Comparison]:
    programs = kaldi_program("compute-mfcc-feats"), kaldi_program("add-deltas")
    wav_scp = options.scratch / "wav.scp"
    write_table(wav_scp, {path.stem: str(path) for path in write_wavs(options, SECONDS)})
    ours, kaldis = options.scratch / "aaitk.ark", options.scratch / "kaldi.ark"
    arguments = ["--deltas", f"--num-threads={options.threads}", f"scp:{wav_scp}", f"ark:{ours}"]
    comparison = compare(
        f"MFCCs with deltas, {SECONDS / 60:g} minutes of wavs to ark",
        "`compute-mfcc-feats | add-deltas`",
        lambda: measure_command(["bash", "-o", "pipefail", "-c", KALDI_PIPE, "bash", *programs, wav_scp, kaldis]),
        lambda: measure_command([*AAITK, "mfcc", *arguments]),
        options.repeats,
    )
    check_agreement(ours, kaldis)
    return [comparison]
