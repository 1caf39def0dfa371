import csv
import shutil

import numpy as np
import pytest
from scipy.io import savemat

from aaitk.errors import AaitkError
from aaitk.io.interval import Interval
from aaitk.io.kaldi_labels import read_ctm
from aaitk.io.textgrid import label_files_among, read_tier, write_textgrid

PHONES = [Interval(0, 0.25, "sil"), Interval(0.25, 0.5, "@"), Interval(0.5, 1, "6")]
TEXTS = {
    "mocha.lab": "0 0.25 sil\n0.25 0.5 @\n0.5 1 6\n\n",
    "excel.lab": "\ufeff0\t0,25\tsil\r\n0,25\t0,5\t@\r\n0,5\t1\t6",
    "htk.lab": "0 2500000 sil -31.5\n2500000 5000000 @\n5000000 10000000 6\n",
    "festival.lab": "#\n0.25 100 sil\n0.5 100 @\n1.0 100 6\n",
    "emu.MAU": "signal emu\nnfields 1\n#\n\t0.0\t125\tH#\n\t0.25\t125\tsil\n\t0.5\t125\t@\n\t1.0\t125\t6\n",
}


def save_mview(path, **tiers):
    def struct(intervals):
        return np.array([(label, [start, end]) for start, end, label in intervals], [("LABEL", "O"), ("OFFS", "O")])

    fields = [(name, "O") for name in ("NAME", *tiers)]
    savemat(path, {"take": np.array([("AUDIO", *map(struct, tiers.values()))], fields)})
    return path


@pytest.mark.parametrize("name", TEXTS)
def test_every_text_format_gives_the_same_labels(name, tmp_path, run_main):
    (tmp_path / name).write_bytes(TEXTS[name].encode())
    assert read_tier(tmp_path / name) == PHONES
    run_main("labels", name, "out.ctm")
    assert list(read_ctm(tmp_path / "out.ctm").values()) == [PHONES]


def test_an_mview_file_has_words_and_phones(tmp_path):
    path = save_mview(tmp_path / "take.mat", WORDS=[(0.25, 1, "A")], PHONES=PHONES)
    assert read_tier(path) == PHONES
    assert read_tier(path, "words") == [(0.25, 1, "A")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0 1 a\n\n1 b\n", "line 3 is not `start end label`"),
        ("signal a\n#\n1.0 125 a\nb\n", "line 4 is not `end colour label`"),
        ("#\n1.0 125 a\n0.5 125 b\n", "runs from 1 to 0.5"),
        ("hello there\n", "no timed labels.*aaitk align"),
    ],
)
def test_bad_rows_are_named(text, cause, tmp_path):
    (tmp_path / "a.lab").write_text(text)
    with pytest.raises(AaitkError, match=cause):
        read_tier(tmp_path / "a.lab")


def test_transcripts_and_plain_matrices_are_no_labels_and_a_textgrid_goes_first(tmp_path):
    write_textgrid(tmp_path / "a.TextGrid", {"phones": PHONES})
    for name, text in {"a.lab": TEXTS["mocha.lab"], "b.lab": "hello there", "c.lab": TEXTS["htk.lab"]}.items():
        (tmp_path / name).write_text(text)
    save_mview(tmp_path / "b.mat", PHONES=PHONES)
    savemat(tmp_path / "d.mat", {"d": np.ones((5, 3))})
    assert [path.name for path in label_files_among(tmp_path.iterdir())] == ["a.TextGrid", "b.mat", "c.lab"]


def test_the_long_table_finds_a_lab_beside_the_audio(demo_corpus, tmp_path, run_main):
    shutil.copyfile(demo_corpus / "small" / "small_001.flac", tmp_path / "take.flac")
    (tmp_path / "take.lab").write_text("0.25 0.5 a\n")
    run_main("invert", "mini", "take.flac", "--table", "all.csv")
    with (tmp_path / "all.csv").open(encoding="utf-8-sig") as file:
        assert [row["label"] for row in csv.DictReader(file)].count("a") == 25


@pytest.mark.parametrize(
    ("name", "tier", "interval"),
    [
        ("mocha/fsew0_001.lab", None, (0.35, 0.42, "dh")),
        ("xrmb/jw11_tp005.lab", "phones", (0.752, 0.92, "s")),
        ("emu/dfg91_s1em_0666.MAU", None, (0.87994, 0.93994, "m")),
        ("emu/dfg91_s1em_0666.tb", "tb", (1.437962, 1.49, "von")),
    ],
)
def test_real_files(name, tier, interval, real_data):
    assert interval in read_tier(real_data / name, tier)


def test_a_real_mview_file(real_data):
    words = read_tier(real_data / "hprc" / "F01_B01_S01_R01_N.mat", "words")
    assert " ".join(word.label for word in words if word.label != "sp") == "THE BIRCH CANOE SLID ON THE SMOOTH PLANKS"
