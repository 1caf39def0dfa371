import shlex

import numpy as np
import pytest
import soundfile

from aaitk.__main__ import main
from aaitk.data.directory import DataDir
from aaitk.io.interval import Interval
from aaitk.io.kaldi_labels import read_ctm
from aaitk.io.textgrid import write_textgrid

CTM = "a 1 0.000 0.400 sil\na 1 0.400 0.600 m\nb 1 0.000 1.000 ā\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.ctm").write_text(CTM, "utf-8")
    soundfile.write("a.wav", np.full(16000, 0.1), 16000)
    tables = {"utt2spk": {"s-a": "s", "t-a": "t"}, "wav.scp": {"s-a": "a.wav", "t-a": "a.wav"}}
    DataDir(tables).save("data")
    return tmp_path


def labels(arguments):
    return main(["labels", *shlex.split(arguments)])


def test_through_every_format_and_back(folder):
    assert labels("in.ctm 'my grids'") == 0
    assert labels("'my grids' frames.txt --to frames") == 0
    assert labels("frames.txt out.ctm --from frames") == 0
    assert (folder / "out.ctm").read_text("utf-8") == CTM


def test_a_textgrid_is_never_replaced(tmp_path, capsys):
    (tmp_path / "a.ctm").write_text("u1 1 0 1 a\nu2 1 0 1 b\n")
    (tmp_path / "u2.TextGrid").write_text("corrected in Praat")
    assert main(["labels", str(tmp_path / "a.ctm"), str(tmp_path)]) == 1
    assert "u2.TextGrid exists" in capsys.readouterr().err
    assert [path.read_text() for path in tmp_path.glob("*.TextGrid")] == ["corrected in Praat"]


def test_frames_as_kaldi_writes_them(folder, kaldi):
    kaldi("echo 'u 1 1 2 2 2 3' | copy-int-vector ark:- ark:- | copy-int-vector ark:- ark,t:frames")
    (folder / "phones.txt").write_text("<eps> 0\nSIL 1\nN_E 2\nN_B 3\n")
    assert labels("frames out.ctm --from frames --symbols phones.txt --frame-shift 0.03") == 0
    assert read_ctm(folder / "out.ctm") == {"u": [(0, 0.06, "SIL"), (0.06, 0.15, "N"), (0.15, 0.18, "N")]}


def test_import_from_speakers_folders_keeps_other_labels(folder):
    for speaker in "st":
        write_textgrid(folder / "grids" / speaker / "a.textgrid", {"phones": [Interval(0.5, 1, speaker)]})
    assert labels("grids data") == 0
    (folder / "one.ctm").write_text("t-a 1 0 1 new\n")
    assert labels("one.ctm data") == 1  # it would replace the labels of t-a
    assert labels("one.ctm data --overwrite") == labels("one.ctm data") == 0
    data = DataDir.load("data")
    assert data.phones("s-a") == [(0, 0.5, "sil"), (0.5, 1, "s")] and data.phones("t-a") == [(0, 1, "new")]


def test_a_recordings_labels_are_cut_into_its_segments():
    segments = {"s-1": "a 0 0.3", "s-2": "a 0.3 -1"}
    DataDir({"utt2spk": dict.fromkeys(segments, "s"), "segments": segments, "wav.scp": {"a": "a.wav"}}).save("cut")
    assert labels("in.ctm cut") == 0
    data = DataDir.load("cut")
    assert data.phones("s-1") == [(0, 0.3, "sil")]
    assert [(round(start, 3), round(end, 3), label) for start, end, label in data.phones("s-2")] == [
        (0, 0.1, "sil"),
        (0.1, 0.7, "m"),
    ]


@pytest.mark.parametrize(
    ("text", "arguments", "message"),
    [
        ("", "missing.ctm out.ctm", "does not exist"),
        ("", "bad.ctm out.ctm", "holds no labels"),
        ("", "in.ctm out.txt", "add --to"),
        ("u 1 0 1 7", "bad.ctm out.ctm", "--symbols"),
        ("../u 1 0 1 m", "bad.ctm out", "cannot name a file"),
        ("u 1 0 1 m", "bad.ctm data", "no key of the labels"),
        ("s-a 1 0 9 m", "bad.ctm data", "s-a: the labels end at 9.00 s"),
        ("u 1 0 1e12 m", "bad.ctm out --to frames", "more than a day"),
    ],
)
def test_a_mistake_gets_one_line_and_no_output(folder, capsys, text, arguments, message):
    (folder / "bad.ctm").write_text(text)
    before = set(folder.rglob("*"))
    assert labels(arguments) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert message in line and set(folder.rglob("*")) == before
