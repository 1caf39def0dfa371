"""Labels, and tables of talkers and transcripts, as each command takes them."""

import csv
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from tiny_models import CHANNELS, CORPUS, recordings, save_tiny_model, tiny_model, transcript

from aaitk.audio.reading import read_audio
from aaitk.data.directory import DataDir
from aaitk.errors import AaitkError
from aaitk.io import columns
from aaitk.io.interval import Interval
from aaitk.io.kaldi_labels import read_ctm
from aaitk.io.textgrid import write_textgrid
from aaitk.io.trajectory_files import read_csv

ONE, TWO, _ = recordings("small")
PHONES = read_ctm(CORPUS / "phones.ctm")[ONE.stem]
END = PHONES[-1].end
NFC, NFD = "Jos\u00e9", "Jose\u0301"
LAB = """ema: "*.csv"\naudio: "*.flac"\nspeakers: {s: .}\nhead_correction: done\nphone_tier: phones\n"""


@pytest.fixture
def run(tmp_path, run_main):
    """Runs a command beside take.flac. TCN and PHONES stand for tiny models."""
    place(ONE, "take.flac")

    def run(line, code=0):
        words = [save_tiny_model(tmp_path, w.lower()) if w in ("TCN", "PHONES") else w for w in line.split()]
        return run_main(*words, code=code)

    return run


def place(source, name):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, name)


def column(path, name):
    table = pq.read_table(path)
    return dict(zip(table["file"].to_pylist(), table[name].to_pylist(), strict=True))


@pytest.mark.parametrize(
    ("times", "message"),
    [
        ((30, 30.5, 30.5, 30 + END), "start at 30.00 s"),
        ((-0.5, 0.5, 0.5, END), "before the audio does"),
        ((0, 0.7, 0.5, END), "'AA' and 'M' overlap at 0.5 s"),
    ],
)
@pytest.mark.parametrize(
    "command",
    [
        "invert PHONES take.flac --alignment take.TextGrid --out out",
        "invert TCN take.flac --table out/frames.csv",
        "view take.flac take.csv --labels take.TextGrid --out out/take.html",
        "labels take.TextGrid whole",
        "labels take.TextGrid cut",
        "prepare corpus.yaml . out",
    ],
)
def test_every_command_refuses_the_same_times(run, command, times, message):
    place(ONE.with_suffix(".csv"), "take.csv")
    Path("corpus.yaml").write_text(LAB)
    audio = {"wav.scp": {"take": "take.flac"}}
    DataDir({"utt2spk": {"take": "s"}, **audio}).save("whole")
    DataDir({"utt2spk": {"part": "s"}, "segments": {"part": "take 0.8 1.2"}, **audio}).save("cut")
    tier = '"IntervalTier" "phones" {0} {3} 2 {0} {1} "AA" {2} {3} "M"'.format(*times)
    Path("take.TextGrid").write_text(f'"ooTextFile" "TextGrid" {times[0]} {times[3]} <exists> 1 {tier}')
    assert message in run(command, code=1)
    assert not [*Path().rglob("phones.ctm"), *Path().glob("out/*.csv"), *Path().glob("out/*.html")]


def test_python_refuses_overlapping_phones():
    with pytest.raises(AaitkError, match="overlap"):
        tiny_model("phones").invert(read_audio(ONE), 16000, phones=[Interval(0, 0.7, "AA"), Interval(0.5, END, "M")])


def test_labels_that_stop_early_are_shown_but_not_given_to_a_model(run):
    write_textgrid(Path("take.TextGrid"), {"phones": [Interval(0, 0.4, "AA"), Interval(0.4, 0.5, "")]})
    assert "take.TextGrid: the labels end at 0.50 s" in run("invert TCN take.flac --table frames.csv")
    assert "take.TextGrid: the labels end" in run("invert PHONES take.flac --alignment take.TextGrid --out o", code=1)


@pytest.mark.parametrize(
    ("names", "options"),
    [
        (("ORT-MAU", "KAN-MAU", "MAU"), ""),
        (("words", "notes", "mine"), "--tier mine --table t.csv"),
        (("words", "phones", "mine"), "--tier mine"),
        (("words", "notes", "phones"), "--tier words --table t.csv"),
    ],
)
def test_the_alignments_tier_is_found_or_chosen(run, names, options):
    words = [Interval(0, END, "word")]
    write_textgrid(Path("take.TextGrid"), dict(zip(names, (words, words, PHONES), strict=True)))
    run(f"invert PHONES take.flac --alignment take.TextGrid --out out {options}")
    expected = tiny_model("phones").invert(read_audio(ONE), 16000, phones=PHONES).values
    np.testing.assert_allclose(read_csv(Path("out/take.csv"))[1], expected, atol=1e-4)


def test_parquet_has_the_same_rows_and_sampa_intact(run, monkeypatch):
    monkeypatch.setattr(columns, "ROWS_PER_GROUP", 300)
    place(TWO, "=two.flac")
    place(ONE, "three.flac")
    write_textgrid(Path("take.TextGrid"), {"phones": [Interval(0, 0.03, "@"), Interval(0.03, END, "=n")]})
    run("invert TCN take.flac =two.flac three.flac --table frames.parquet --out out")
    table = pq.read_table("frames.parquet").to_pydict()
    assert list(table) == ["file", "talker", "time_s", *CHANNELS, "label"]
    assert table["label"][:3] == ["@", "@", "=n"] and table["label"][-1] == ""
    for name in ("take", "=two", "three"):
        times, values, _ = read_csv(Path(f"out/{name}.csv"))
        ours = np.column_stack([table[each] for each in ("time_s", *CHANNELS)])[np.array(table["file"]) == name]
        np.testing.assert_allclose(ours, np.column_stack([times, values]), atol=1e-4)


def test_a_label_is_spelt_alike_in_frames_and_in_tokens(run):
    labels = ["@", "@U", "@SUM(A1)", "=n", "-x", "+x"]
    write_textgrid(Path("take.TextGrid"), {"phones": [Interval(n / 8, (n + 1) / 8, x) for n, x in enumerate(labels)]})
    run("invert TCN take.flac --table frames.csv --out out")
    run("measure out/take.csv --textgrids take.TextGrid --out tokens.csv")
    for name in ("frames.csv", "tokens.csv"):
        written = dict.fromkeys(row["label"] for row in csv.DictReader(Path(name).read_text().splitlines()))
        assert list(filter(None, written)) == ["@", "@U", "'@SUM(A1)", "'=n", "'-x", "'+x"]


def test_accents_match_however_they_are_stored(run):
    place(ONE, f"in/{NFD}.flac")
    place(TWO, "in/other.flac")
    Path("talkers").write_text(f"{NFC}\t{NFC}\nother\t{NFD}\n", "utf-16")
    write_textgrid(Path(f"in/{NFC}.TextGrid"), {"phones": [Interval(0, END, "a\u0303")]})
    for grids in ("", "--textgrids in"):
        run(f"invert TCN in --utt2spk talkers --table t{len(grids)}.parquet {grids}")
        assert column(f"t{len(grids)}.parquet", "talker") == {NFD: NFC, "other": NFC}
        assert column(f"t{len(grids)}.parquet", "label") == {NFD: "\u00e3", "other": ""}
    Path("a.ctm").write_text(f"{NFC} 1 0 1 AA\n", "utf-8")
    run(f"invert PHONES in/{NFD}.flac --alignment a.ctm --out out")
    model = tiny_model()
    assert replace(model, mouths={NFD: model.mouths["small"]}).mouth(NFC) is model.mouths["small"]


def test_a_recipes_own_tables_name_the_files_of_its_corpus(run):
    utt2spk = {"S1-0001": "S1", "S2-0001": "S2", "S2-take": "S2", "S2-0002": "S2"}
    DataDir({"utt2spk": utt2spk, "text": dict.fromkeys(utt2spk, transcript(ONE))}).save("data")
    for name in ("S1/wav/0001", "S2/0001", "S3/0001", "S1/wav/0002"):
        place(ONE, f"in/{name}.flac")
    said = run("invert PHONES in take.flac --utt2spk data/utt2spk --transcripts data/text --table t.parquet", code=1)
    assert column("t.parquet", "talker") == {"S1-0001": "S1", "S2-0001": "S2", "take": "S2"}
    assert "in/S3/0001.flac: data/utt2spk gives it no talker" in said
    assert "in/S1/wav/0002.flac: data/utt2spk gives it no talker" in said


def test_a_table_may_give_paths(run):
    place(ONE, "a/take.flac")
    place(TWO, "b/take.flac")
    Path("talkers").write_text(f"path,speaker\na/take.flac,anna\n{Path('b/take.flac').absolute()},bob\n")
    run("invert TCN a b --utt2spk talkers --table t.parquet")
    assert column("t.parquet", "talker") == {"a-take": "anna", "b-take": "bob"}


@pytest.mark.parametrize("slip", ["Anna.", "\uff21nna"])
def test_a_slip_in_a_talkers_name_makes_no_second_talker(run, slip):
    place(TWO, "other.flac")
    Path("talkers").write_text(f"take Anna\nother {slip}\n", "utf-8")
    assert f"the talkers {slip} and Anna" in run("invert TCN . --utt2spk talkers --out out", code=1)
