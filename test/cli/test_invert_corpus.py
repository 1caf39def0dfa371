"""`aaitk invert` on Kaldi data directories: in one process, in jobs, and after a break."""

import os
import signal
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import soundfile
from launching import eventually
from tiny_models import CHANNELS, recordings, save_tiny_model, tiny_model, transcript

from aaitk import Trajectories
from aaitk.audio.reading import read_audio
from aaitk.inference.bulk.parts import Parts
from aaitk.io.ark import read_matrices
from aaitk.io.table import read_table, write_table

TAKES = {
    f"{talker}-{number}": path
    for talker, speaker in (("anna", "small"), ("ben", "large"))
    for number, path in enumerate(recordings(speaker), 1)
}
ARK = Path("out/trajectories.ark")


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch):
    """Each talker has one long recording. Ben speaks on the second channel, and Anna on the first of both."""
    monkeypatch.chdir(tmp_path)
    segments, joined = {}, {}
    for key, path in TAKES.items():
        before = joined.get(talker := key.partition("-")[0], np.empty(0, np.float32))
        joined[talker] = np.concatenate([before, read_audio(path)])
        segments[key] = f"{talker}_session {len(before) / 16000} {len(joined[talker]) / 16000}"
    soundfile.write("anna.wav", joined["anna"], 16000, "FLOAT")
    soundfile.write(
        "ben.wav", np.column_stack([np.resize(joined["anna"], len(joined["ben"])), joined["ben"]]), 16000, "FLOAT"
    )
    tables = {
        "wav.scp": {"anna_session": "anna.wav", "ben_session": "cat ben.wav |"},
        "reco2audio_channel": {"ben_session": "2"},
        "segments": segments,
        "utt2spk": {key: key.partition("-")[0] for key in TAKES},
        "text": {key: transcript(path) for key, path in TAKES.items()},
    }
    for name, table in tables.items():
        write_table(Path("data", name), table)


@pytest.fixture
def invert(tmp_path, run_main):
    def run(*options, model="tcn", code=0, out="out", audio="data"):
        path = save_tiny_model(tmp_path, model)
        return run_main("invert", path, audio, "--out", out, "--format", "ark", *options, code=code)

    return run


@pytest.fixture
def made(monkeypatch):
    """Parts are one utterance each. Lists those that are made; Ctrl-C comes after `made.limit` of them."""

    class Made(list):
        limit = None

    def make(self, part):
        if len(parts) == parts.limit:
            parts.limit = None
            parts.clear()
            raise KeyboardInterrupt
        parts.extend([*TAKES].index(each.name) if each.name in TAKES else each.name for each in part)
        return original(self, part)

    parts, original = Made(), Parts.make
    monkeypatch.setattr("aaitk.inference.bulk.parts.PART_SECONDS", 0.1)
    monkeypatch.setattr(Parts, "make", make)
    return parts


def archive(folder="out"):
    return dict(read_matrices(f"scp:{folder}/trajectories.scp"))


def edit(name, **changes):
    table = read_table(Path("data", name)) | {key.replace("__", "-"): value for key, value in changes.items()}
    write_table(Path("data", name), {key: value for key, value in table.items() if value is not None})


def alone(key, model):
    """What the utterance's own file gives."""
    model, samples = tiny_model(model), read_audio(TAKES[key])
    talker = model.enrol(path for each, path in TAKES.items() if each[0] == key[0])
    phones = model.align(samples, transcript(TAKES[key])) if model.card.system.needs_transcripts else None
    return model.invert(samples, 16000, speaker=talker, phones=phones).values


@pytest.mark.parametrize("model", ["tcn", "phones"])
def test_segments_channels_talkers_and_text_are_followed(invert, model):
    invert("--table", "all.csv", model=model)
    assert list(archive()) == list(TAKES)
    for key, values in archive().items():
        np.testing.assert_allclose(values, alone(key, model), atol=1e-3)
    assert Path("all.csv").read_text().splitlines()[-1].startswith("ben-3,ben,")
    assert not list(Path("out").glob(".aaitk-parts*"))


def test_what_the_tables_leave_out_is_named(invert):
    edit("wav.scp", spare="anna.wav")
    edit("utt2spk", anna__2=None, lost="anna")
    edit("text", ben__1=None)
    said = invert(model="phones", code=1)
    assert "Passing over spare" in said
    assert "Passing over lost" in said
    assert "data/utt2spk gives it no talker; add the line `anna-2 TALKER`" in said
    assert "data/text has nothing for ben-1" in said
    assert archive().keys() == TAKES.keys() - {"anna-2", "ben-1"}


def test_a_folder_of_recordings_stays_one_beside_a_lone_wav_scp(invert):
    Path("wav.scp").write_text("unwanted touch run |\n")
    invert("--channel", 1, audio=".")
    assert list(archive()) == ["anna", "ben"]
    assert not Path("run").exists()


def test_a_broken_run_goes_on_to_the_same_archive(invert, made):
    invert("--error-bars", "--speaker", "small", model="ensemble", out="unbroken")
    made.clear()
    made.limit = 4
    invert("--error-bars", "--speaker", "small", model="ensemble", code=130)
    assert not ARK.exists()
    assert "finished 4 of the 6 parts" in invert("--error-bars", "--speaker", "small", model="ensemble")
    assert made == [4, 5]
    assert ARK.read_bytes() == Path("unbroken/trajectories.ark").read_bytes()
    assert not list(Path("out").glob(".aaitk-parts*"))


def record_again():
    """With the same size and date."""
    before = Path("anna.wav").stat()
    soundfile.write("anna.wav", read_audio("anna.wav")[::-1], 16000, "FLOAT")
    os.utime("anna.wav", ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize(
    ("change", "options", "model", "again"),
    [
        (None, [], "dnn", range(6)),
        (None, ["--mouth", "large"], "phones", range(6)),
        (record_again, [], "phones", [0, 1, 2, 5]),
        (lambda: edit("text", ben__1=transcript(TAKES["ben-2"])), [], "phones", [3, 5]),
        (lambda: edit("reco2audio_channel", ben_session="1"), [], "phones", [3, 4, 5]),
        # The last utterance was not reached, but Ben's voice is judged from it too.
        (lambda: edit("segments", ben__3="ben_session 0 1"), [], "phones", [3, 4, 5]),
        (lambda: edit("utt2spk", ben__3="carl"), [], "phones", [3, 4, 5]),
    ],
)
def test_only_what_a_change_touches_is_made_again(invert, made, change, options, model, again):
    made.limit = 5
    invert(model="phones", code=130)
    if change:
        change()
    invert(*options, model=model)
    assert made == list(again)


def test_a_second_try_makes_only_what_failed_and_repeats_the_warnings(invert, made):
    soundfile.write("silence.wav", np.zeros(16000), 16000)
    Path("list.scp").write_text("good anna.wav\nquiet silence.wav\nlate test -e up && cat anna.wav |\n")
    assert "keeps the finished parts" in invert(audio="list.scp", code=1)
    made.clear()
    Path("up").mkdir()
    assert "silence.wav seems to hold no speech" in invert(audio="list.scp")
    assert made == ["late"]
    assert archive().keys() == {"good", "quiet", "late"}


def test_a_users_file_stops_it_before_any_job(invert):
    ARK.parent.mkdir()
    ARK.write_text("mine")
    assert "--overwrite" in invert("--nj", 2, code=1)
    assert list(Path("out").iterdir()) == [ARK]
    assert "1 or more" in invert("--nj", 0, code=1)
    os.mkfifo("pipe.wav")
    assert "pipe.wav is a pipe" in invert("--nj", 2, audio="pipe.wav", out="other", code=1)


def test_a_job_on_cuda_asks_the_queue_for_a_gpu(invert):
    Path("queue.sh").write_text('#!/bin/sh\necho "$@" >asked\necho no room in the queue\nexit 1\n')
    Path("queue.sh").chmod(0o755)
    for device, start in (("cpu", "--mem 2G JOB=1:3 "), ("cuda", "--mem 2G --gpu 1 JOB=1:3 ")):
        assert "no room in the queue" in invert("--cmd", "./queue.sh --mem 2G", "--nj", 3, "--device", device, code=1)
        assert Path("asked").read_text().startswith(start)


def test_memory_does_not_grow_with_the_corpus(invert, monkeypatch):
    monkeypatch.setattr("aaitk.inference.bulk.parts.PART_SECONDS", 20)

    def peak(count):
        write_table(Path(f"data{count}/wav.scp"), {f"take{number}": "anna.wav" for number in range(count)})
        tracemalloc.start()
        try:
            invert("--speaker", "small", model="causal", audio=f"data{count}", out=f"out{count}")
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(4)  # imports
    few, many = peak(10), peak(70)
    assert many - few < Path("out70/trajectories.ark").stat().st_size / 2


def test_killed_on_slurm_it_goes_on_to_the_same_archive(slurm, kaldi, invert, tmp_path):
    # Ben's recording is held back until the gate is there, and each reading of Anna's is counted.
    Path("gate").mkdir()
    edit(
        "wav.scp",
        anna_session="echo >>readings$SLURM_JOB_ID; cat anna.wav |",
        ben_session="until [ -e gate ]; do sleep 0.1; done; cat ben.wav |",
    )
    edit("segments", **{f"{each}__{n}": f"{each}_session {n - 1} {n}" for each in ("anna", "ben") for n in (1, 2, 3)})
    invert("--nj", 2, model="causal", out="unbroken")
    Path("gate").rmdir()

    queue = "--nj", "2", "--cmd", "aaitk run --backend slurm --mem 1G"
    command = [sys.executable, "-m", "aaitk", "invert", "causal.safetensors", "data", "--out", "out", "--format", "ark"]
    with subprocess.Popen([*command, *queue]) as running:
        try:
            eventually(lambda: list(Path("out").glob(".aaitk-parts*/*.part")), 90)
        finally:
            running.send_signal(signal.SIGKILL)
    eventually(lambda: not subprocess.run(["squeue", "--noheader"], capture_output=True, check=True).stdout, 60)
    assert not ARK.exists()
    readings = sorted(Path().glob("readings*"))

    Path("gate").mkdir()
    assert "finished 1 of the 2 parts" in invert(*queue, model="causal")
    assert sorted(Path().glob("readings*")) == readings
    assert ARK.read_bytes() == Path("unbroken/trajectories.ark").read_bytes()
    assert all("as Slurm job" in log.read_text() for log in Path("out/log").iterdir())
    assert kaldi("feat-to-len scp:out/trajectories.scp ark,t:-").split() == [
        word for key in TAKES for word in (key.encode(), b"98")
    ]
    assert int(kaldi(f"feat-to-dim ark:{ARK} -")) == len(CHANNELS)


def test_kaldi_takes_the_folder_as_features(invert, kaldi):
    invert()
    assert kaldi("feat-to-len scp:out/feats.scp ark,t:-").split() == Path("out/utt2num_frames").read_bytes().split()
    kaldi("LC_ALL=C sort -c out/feats.scp && compute-cmvn-stats --spk2utt=ark:out/spk2utt scp:out/feats.scp ark:cmvn")
    assert list(dict(read_matrices("ark:cmvn"))) == ["anna", "ben"]
    before = Path("data/utt2spk").read_bytes()
    for _ in range(2):
        invert(out="data")
    assert list(read_table(Path("data/feats.scp"))) == sorted(TAKES) and Path("data/utt2spk").read_bytes() == before


@pytest.mark.parametrize(
    ("samples", "rate", "frames"), [(240000, 100, 1500), (240079, 100, 1500), (240080, 100, 1501), (240000, 50, 750)]
)
def test_frames_that_cover_the_audio_are_counted_as_by_kaldi(invert, kaldi, samples, rate, frames):
    soundfile.write("take.wav", np.resize(read_audio(Path("anna.wav")), samples), 16000)
    invert("--frame-rate", rate, audio="take.wav")
    mfcc = f"compute-mfcc-feats --snip-edges=false --frame-shift={1000 // rate} 'scp:echo take take.wav|' ark:-"
    assert kaldi(f"{mfcc} | feat-to-len ark:- ark,t:-").split() == [b"take", b"%d" % frames]
    track, usual = Trajectories.load(ARK), tiny_model().invert("take.wav")
    assert (len(track.values), track.rate, track.start) == (frames, rate, 0.5 / rate) and np.isfinite(
        track.values
    ).all()
    np.testing.assert_allclose(track.values[1:-2], usual.at(track.times[1:-2]), atol=1e-4)
