import io
import subprocess
import sys
import threading

import numpy as np
import pytest
import soundfile
import soxr
from causal_models import causal_model
from tiny_models import recordings, save_tiny_model

from aaitk.__main__ import main
from aaitk.audio.live import LiveAudio
from aaitk.io.trajectory_files import read_csv

PCM = soundfile.read(recordings("medium")[0], dtype="int16")[0]


def as_file(samples, kind="WAV", rate=16000, **options):
    soundfile.write(file := io.BytesIO(), samples, rate, format=kind, **options)
    return file.getvalue()


class Trickle(io.BytesIO):
    """Gives an odd number of bytes at a time, as a pipe may."""

    def read1(self, size):
        return super().read1(min(size, 777))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("stream") / "model.safetensors"
    causal_model().save(path)
    return path


@pytest.fixture
def stream(monkeypatch, capsys):
    def run(data, *arguments):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(Trickle(data)))
        return main(["stream", *map(str, arguments)]), *capsys.readouterr()

    return run


@pytest.mark.parametrize(
    ("rate", "options", "tolerance"),
    [(16000, [], 1e-3), (16000, ["--speaker=large", "--mouth=small", "--error-bars"], 1e-3), (48000, [], 0.02)],
)
def test_the_rows_are_those_of_invert(stream, model, tmp_path, rate, options, tolerance):
    pcm = soxr.resample(PCM, 16000, rate) if rate != 16000 else PCM
    soundfile.write(tmp_path / "take.wav", pcm, rate)
    assert main(["invert", str(model), str(tmp_path / "take.wav"), "--out", str(tmp_path / "out"), *options]) == 0
    status, rows, _ = stream(pcm.tobytes(), model, "--rate", rate, *options)
    (tmp_path / "live.csv").write_text(rows)
    live, offline = read_csv(tmp_path / "live.csv"), read_csv(tmp_path / "out" / "take.csv")
    assert (status, live[2]) == (0, offline[2])
    np.testing.assert_array_equal(live[0], offline[0])
    np.testing.assert_allclose(live[1], offline[1], atol=tolerance, rtol=1e-4)


def test_rows_arrive_while_the_input_is_open_without_torch_and_the_reader_may_leave(model, tmp_path):
    command = [sys.executable, "-E", "-X", "importtime", "-m", "aaitk", "stream", model]  # -E: no PYTHONUNBUFFERED
    with (
        (tmp_path / "log").open("w") as log,
        subprocess.Popen(command, bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log) as process,
    ):
        watchdog = threading.Timer(60, process.kill)
        watchdog.start()
        process.stdin.write(PCM[:880].tobytes())
        header, row = process.stdout.readline(), process.stdout.readline()
        watchdog.cancel()
        process.stdout.close()
        process.stdin.write(PCM[880:4000].tobytes())
    assert (header[:12], row[:9], process.returncode) == (b"time_s,TT_x,", b"0.012500,", 0)
    imports = (tmp_path / "log").read_text()
    assert "numpy" in imports and "torch" not in imports and "Broken" not in imports


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (b"", [], "less than one 25 ms frame"),
        (as_file(np.c_[PCM, PCM]), [], "a wav of 2 x 16 bits"),
        (as_file(PCM, subtype="FLOAT"), [], "a wav of 1 x 32 bits"),
        (as_file(PCM), ["--rate", "8000"], "a wav at 16000 Hz"),
        (np.c_[PCM, PCM].tobytes(), [], "two channels"),
        (np.c_[PCM, PCM[::-1]].tobytes(), [], "two channels"),
        ((PCM / np.float32(2**15)).tobytes(), [], "32-bit floats"),
        (as_file(PCM, "MP3"), [], "not raw PCM"),
        (b"\0\0\0\x1cftypM4A " + bytes(4000), [], "not raw PCM"),
        (b"ID3\4" + bytes(4000), [], "not raw PCM"),
        (bytes(4000), ["--error-bars"], "no error bars"),
        (bytes(4000), ["--rate", "44"], "44 Hz"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_mistakes_get_one_line(stream, model, data, options, message):
    status, _, errors = stream(data, model, *options)
    assert status == 1 and message in errors.splitlines()[-1]


def test_a_wav_gives_the_rows_of_its_samples_at_its_rate(stream, model):
    wav = as_file(PCM, rate=22050) + b"LIST\0\4\0\0" + bytes(1024)
    rows = (stream(*given)[1].splitlines()[1:] for given in ([wav, model], [PCM.tobytes(), model, "--rate=22050"]))
    np.testing.assert_allclose(*(np.loadtxt(each, delimiter=",") for each in rows), atol=1e-3)


@pytest.mark.parametrize("rate", [8000, 16000, 48000])
@pytest.mark.parametrize(("gain", "offset"), [(1, 0), (30, 0), (0.1, 13000)])
def test_real_speech_is_never_taken_for_another_encoding(real_data, rate, gain, offset):
    for path in sorted((real_data / "librispeech").rglob("*.flac"))[:5]:
        samples = soxr.resample(soundfile.read(path, 64000)[0], 16000, rate) * gain * 2**15 + offset
        pcm = samples.clip(-(2**15), 2**15 - 1).astype("<i2")
        np.testing.assert_array_equal(np.concatenate(list(LiveAudio(io.BytesIO(pcm), "it"))), pcm)


def test_a_first_sample_that_looks_like_an_mp3_frame_is_audio(stream, model):
    assert stream(b"\xff\xfb" + PCM.tobytes(), model)[0] == 0


def test_a_model_that_looks_ahead_is_named(stream, tmp_path):
    status, rows, errors = stream(PCM.tobytes(), save_tiny_model(tmp_path))
    assert (status, rows) == (1, "")
    assert "tcn.safetensors: this model cannot stream" in errors


def test_half_a_sample_at_the_end_is_reported(stream, model, caplog):
    status, rows, _ = stream(bytes(801), model)
    assert (status, len(rows.splitlines())) == (0, 2)
    assert "middle of a sample" in caplog.text
