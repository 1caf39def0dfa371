import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
from kaldi_agreement import assert_same_features

from aaitk.__main__ import main
from aaitk.audio.reading import read_audio
from aaitk.io.ark import read_matrices

KALDI_MFCC = "compute-mfcc-feats --window-type=hamming --dither=0"


def write_wavs(waveforms):
    for key, waveform in waveforms.items():
        soundfile.write(f"{key} take.wav", waveform, 16000, "PCM_16")
    Path("wav.scp").write_text("".join(f"{key} {key} take.wav\n" for key in waveforms))


@pytest.fixture(autouse=True)
def recordings(tmp_path, monkeypatch, demo_corpus):
    monkeypatch.chdir(tmp_path)
    speech = read_audio(min((demo_corpus / "small").glob("*.flac")))[:48000]
    quiet = np.zeros(8000, np.float32)
    write_wavs(
        {
            "speech": speech,
            "padded": np.concatenate([quiet, speech, quiet]),
            "offset": np.concatenate([quiet, speech / 50]) + 0.25,
            "clipped": np.clip(20 * speech, -1, 1),
            **{f"frames{count}": speech[8000:][: 240 + 160 * count] for count in (1, 2, 5)},
        }
    )


@pytest.mark.parametrize("warp", [0.8, 0.93, 1.0, 1.1, 1.2])
def test_mfccs_agree_with_kaldi(kaldi, warp):
    kaldi(f"{KALDI_MFCC} --vtln-warp={warp} scp:wav.scp ark:kaldi.ark")
    assert main(["mfcc", f"--vtln-warp={warp}", "scp:wav.scp", "ark:ours.ark"]) == 0
    assert_same_features("ours.ark", "kaldi.ark")


def test_deltas_agree_with_kaldi_and_kaldi_reads_them(kaldi):
    kaldi(f"{KALDI_MFCC} scp:wav.scp ark:- | add-deltas ark:- ark:kaldi.ark")
    assert main(["mfcc", "--deltas", "scp:wav.scp", "ark,scp:ours.ark,ours.scp"]) == 0
    kaldi("copy-feats scp:ours.scp ark:copied.ark")
    assert_same_features("copied.ark", "kaldi.ark")


def test_real_speech_agrees_with_kaldi(kaldi, real_data):
    write_wavs({path.stem: read_audio(path) for path in sorted((real_data / "stem_e2va/wavfiles").glob("*.wav"))[::15]})
    kaldi(f"{KALDI_MFCC} --vtln-warp=0.88 scp:wav.scp ark:- | add-deltas ark:- ark:kaldi.ark")
    assert main(["mfcc", "--deltas", "--vtln-warp=0.88", "scp:wav.scp", "ark:ours.ark"]) == 0
    assert_same_features("ours.ark", "kaldi.ark")


def test_segments_of_a_pipe_agree_with_kaldi(kaldi):
    Path("wav.scp").write_text("a cat 'speech take.wav' |\n")
    Path("segments").write_text("a-1 a 0.25 1.5\na-2 a 1 -1\n")
    kaldi(f"extract-segments scp:wav.scp segments ark:- | {KALDI_MFCC} ark:- ark:kaldi.ark")
    assert main(["mfcc", "--segments", "segments", "scp:wav.scp", "ark:ours.ark"]) == 0
    assert_same_features("ours.ark", "kaldi.ark")


def test_threads_and_standard_streams_change_no_byte_and_start_up_is_light():
    assert main(["mfcc", "--num-threads=1", "scp:wav.scp", "ark:one.ark"]) == 0
    command = [sys.executable, "-X", "importtime", "-m", "aaitk", "mfcc", "--num-threads=3", "scp:-", "ark:-"]
    done = subprocess.run(command, input=Path("wav.scp").read_bytes(), capture_output=True, check=True)
    assert done.stdout == Path("one.ark").read_bytes()
    imported = {line.split()[-1] for line in done.stderr.decode().splitlines()}
    assert "numpy" in imported and not imported & {"torch", "scipy", "pydantic"}


def test_less_than_a_frame_gives_an_empty_matrix_as_in_kaldi(caplog):
    write_wavs({"blip": np.ones(399) / 2})
    assert main(["mfcc", "--deltas", "scp:wav.scp", "ark:ours.ark"]) == 0
    assert [(key, len(features)) for key, features in read_matrices("ark:ours.ark")] == [("blip", 0)]
    assert "blip is shorter than one 25 ms frame" in caplog.text


@pytest.mark.parametrize(
    ("line", "cause"),
    [("bad cut.wav", "truncated"), ("bad no.wav", "no.wav"), ("bad echo oh >&2; false |", "oh"), ("bad", "no audio")],
)
def test_one_bad_recording_is_named_and_nothing_is_written(capsys, line, cause):
    Path("cut.wav").write_bytes(Path("speech take.wav").read_bytes()[:5000])
    Path("wav.scp").write_text(f"{Path('wav.scp').read_text()}{line}\n")
    assert main(["mfcc", "scp:wav.scp", "ark,scp:out/feats.ark,out/feats.scp"]) == 1
    (message,) = capsys.readouterr().err.splitlines()
    assert "error: bad: " in message and cause in message
    assert not list(Path("out").glob("*"))


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [
        (["--vtln-warp=nan", "scp:wav.scp"], "from 0.5 to 2"),
        (["--num-threads=0", "scp:wav.scp"], "1 or more"),
        (["ark:wav.ark"], "write scp:FILE"),
        (["scp:/dev/null"], "is empty"),
    ],
)
def test_mistakes_get_a_remedy(capsys, arguments, remedy):
    assert main(["mfcc", *arguments, "ark:ours.ark"]) == 1
    assert remedy in capsys.readouterr().err
    assert not Path("ours.ark").exists()
