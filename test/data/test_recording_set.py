"""Which recordings a folder holds, what they are called, and which files belong together."""

import random
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile
from tiny_models import CORPUS

import aaitk
from aaitk import AaitkError, RecordingSet
from aaitk.io.interval import Interval
from aaitk.io.kaldi_labels import read_ctm
from aaitk.io.textgrid import write_textgrid

PHONES = read_ctm(CORPUS / "phones.ctm")


def place(*names, take="small_001"):
    """Each file gets the demo recording's part that suits its ending."""
    for path in map(Path, names):
        path.parent.mkdir(parents=True, exist_ok=True)
        source = CORPUS / "small" / take
        if path.suffix == ".TextGrid":
            write_textgrid(path, {"phones": PHONES[take]})
        elif path.suffix == ".wav":
            soundfile.write(path, *soundfile.read(source.with_suffix(".flac")))
        elif path.suffix == ".txt":
            path.write_text("max may go")
        else:
            shutil.copyfile(source.with_suffix(path.suffix), path)


def parts(recordings):
    return {
        each.name: "A" * each.has_audio
        + "T" * each.has_trajectories
        + "L" * each.has_labels
        + "W" * len(each.transcript_files)
        for each in recordings
    }


@pytest.fixture(autouse=True)
def run(run_main, ready):
    return run_main


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ("a.wav a.csv a.TextGrid a.txt b.wav c.csv d.TextGrid", {"a": "ATLW", "b": "A", "c": "T"}),
        ("wav/a.wav pos/a.csv TextGrids/a.TextGrid", {"a": "ATL"}),
        ("anna/01.wav bob/01.csv", {"01": "A", "bob-01": "T"}),
        ("anna/wav/01.wav anna/pos/01.csv bob/wav/01.wav", {"anna-01": "AT", "bob-01": "A"}),
        ("anna/day1/01.wav bob/day1/01.wav", {"anna-day1-01": "A", "bob-day1-01": "A"}),
        ("wav/a.wav flac/a.flac", {"wav-a": "A", "flac-a": "A"}),
        ("a.wav a.flac a.aligned.TextGrid a.landmarks.TextGrid", {"a": "AL"}),
    ],
)
def test_files_are_paired_and_named(files, expected):
    place(*(f"rec/{name}" for name in files.split()))
    assert parts(RecordingSet("rec")) == expected
    assert [each.name for each in RecordingSet("rec", "audio")] == [
        each.name for each in RecordingSet("rec") if each.has_audio
    ]


@pytest.mark.parametrize(
    "text",
    [
        "id,age,height,sex,city\n" + "".join(f"{n},2{n},17{n},F,York\n" for n in range(20)),
        "1;23;170\n2;25;181\n",
        "; ID |SEX| SUBSET |MINUTES| NAME\n" + "14 | F | train-clean-360 | 25.03 | Reader\n" * 40,
        "file,talker,token,TT_x_at50,TT_y_at50\na,,1,2.0,3.0\n",
        "x y\n" + "1.5 2.5\n" * 40,
    ],
)
def test_a_table_of_something_else_is_no_recording(text):
    place("rec/a.wav")
    for name in ("participants.csv", "SPEAKERS.TXT"):
        Path("rec", name).write_text(text)
    assert parts(RecordingSet("rec")) == {"a": "A"}


def test_outputs_among_the_recordings_change_no_name(run):
    place("rec/anna/01.wav", "rec/anna/01.TextGrid", "rec/bob/01.wav", "rec/bob/02.wav")
    names = list(parts(RecordingSet("rec")))
    run("invert", "general", "rec", "--out", "rec/first")
    assert parts(RecordingSet("rec")) == {"anna-01": "ATL", "bob-01": "AT", "02": "AT"}
    run("invert", "mini", "rec", "--out", "rec/second", "--format", "ark", "--table", "rec/frames.csv")
    found = RecordingSet("rec")
    assert [each.name for each in found][:3] == names == list(parts(RecordingSet("rec", "audio")))
    assert [each.origin.model for each in found if each.has_labels] == ["general", "mini"]


@pytest.mark.parametrize("form", ["csv", "ark"])
def test_a_prediction_from_an_earlier_take_is_refused(run, form):
    place("rec/a.wav", "rec/a.TextGrid")
    for out in ("rec", "out"):
        run("invert", "mini", "rec/a.wav", "--out", out, "--format", form)
    assert RecordingSet("rec")["a"].trajectories().origin.audio == "a.wav"
    samples, rate = soundfile.read("rec/a.wav")
    soundfile.write("rec/a.wav", samples[::-1], rate)  # as long as before, as where each trial has a fixed time
    for recordings in (RecordingSet("rec"), RecordingSet("out", labels="rec")):
        with pytest.raises(AaitkError, match="predicted from other audio than rec/a.wav"):
            recordings["a"].trajectories()


@pytest.mark.parametrize("change", [lambda samples: samples[6400:], lambda samples: np.r_[np.zeros(6400), samples]])
def test_labels_are_refused_once_the_audio_is_trimmed_or_padded(run, change):
    place("rec/a.wav", "rec/a.TextGrid", "grids/a.TextGrid")
    assert RecordingSet("rec")["a"].labels() == PHONES["small_001"]
    soundfile.write("rec/a.wav", change(soundfile.read("rec/a.wav")[0]), 16000)
    run("invert", "mini", "rec", "--out", "out")
    for recordings in (RecordingSet("rec"), RecordingSet("out", labels="grids")):
        with pytest.raises(AaitkError, match="a.TextGrid: the labels end at"):
            recordings["a"].tiers()


def test_a_table_with_no_record_is_accepted_and_named_once(run, caplog):
    place("rec/a.wav", "rec/b.wav")
    run("invert", "mini", "rec", "--out", "out")
    for record in Path("out").glob("*.json"):
        record.unlink()
    assert {each.trajectories().origin.kind for each in RecordingSet("out")} == {"unknown"}
    assert caplog.text.count("unknown") == 1


def test_a_score_masks_a_loose_coil(run):
    tracks = {path.stem: aaitk.read_ema(path) for path in sorted((CORPUS / "small").glob("*.csv"))[:12]}
    for name, track in tracks.items():
        track.save(f"out/{name}.csv")
        shift = 25 * (name > "small_010") * np.array([channel == "TT_y" for channel in track.channels])
        replace(track, values=track.values - shift).save(f"ema/{name}.csv")
    assert aaitk.score("out", "ema").by_channel["TT_y"].rmse < 0.5


def test_a_name_in_latin_1_is_scored(run):
    name = b"Jos\xe9.csv".decode(errors="surrogateescape")
    place(f"out/{name}", f"ema/{name}", "out/x" + name)
    # In a process of its own, as pytest-xdist cannot pass on a log that holds such a name.
    subprocess.run([sys.executable, "-m", "aaitk", "score", "out", "ema", "--out", "scores.json"], check=True)
    assert '"utterances": 1' in Path("scores.json").read_text()


def test_a_protected_file_is_named_and_the_rest_are_done(run):
    place("rec/a.wav", "rec/b.wav")
    run("invert", "mini", "rec", "--out", "out")
    Path("out/a.csv").write_text("corrected")
    place("rec/c.wav")
    said = run("invert", "mini", "rec", "--out", "out", "--table", "all.csv", code=1)
    assert "out/a.csv has been changed" in said and "overwrite" not in said and "2 of 3" in said
    assert Path("out/a.csv").read_text() == "corrected" and Path("out/c.csv").exists()
    assert [each.name for each in RecordingSet("all.csv")] == ["a", "b", "c"]


def test_a_table_is_not_replaced_by_one_that_lacks_a_recording(run):
    place("rec/a.wav")
    run("invert", "mini", "rec", "--table", "t.csv")
    place("rec/b.wav")
    run("invert", "mini", "rec", "--table", "t.csv")
    Path("rec/a.wav").unlink()
    assert "another input" in run("invert", "mini", "rec", "--table", "t.csv", code=1)


@pytest.mark.parametrize("unit", [16000, 1000, 100])
@pytest.mark.parametrize("name", ["a.lab", "a.ctm", "a.TextGrid"])
def test_label_times_that_cannot_be_seconds_are_refused(run, name, unit):
    phones = [Interval(round(start * unit), round(end * unit), label) for start, end, label in PHONES["small_001"]]
    write_textgrid(Path("a.TextGrid"), {"phones": phones})
    Path("a.lab").write_text("".join(f"{start} {end} {label}\n" for start, end, label in phones))
    Path("a.ctm").write_text("".join(f"a 1 {start} {end - start} {label}\n" for start, end, label in phones))
    assert "cannot be seconds" in run("labels", name, "out.ctm", code=1)


@pytest.mark.parametrize("seed", range(40))
def test_predictions_and_cleaned_copies_get_their_own_labels_or_none(seed):
    rng = random.Random(seed)
    folders = ["", "anna", "bob", "anna/day 1", "bob/day 1"]
    for folder, stem in rng.sample([(folder, stem) for folder in folders for stem in ("01", "02", "anna-01")], 5):
        sounds, sweeps = (Path(folder, kind, stem) for kind in rng.choice([("", ""), ("wav", "pos")]))
        files = [f"rec/{sounds}.wav", f"rec/{sweeps}.pos", f"clean/{sweeps}.pos", f"rec/{sounds}.TextGrid"]
        for file in map(Path, files[: rng.choice([3, 4, 4])]):
            file.parent.mkdir(parents=True, exist_ok=True)
            file.touch()
    originals = RecordingSet("rec")
    Path("out").mkdir()
    for each in rng.sample(list(originals), 3):
        Path("out", f"{each.name}.pos").touch()

    def labels(recording):
        return recording.label_source and recording.label_source.file

    assert all(labels(each) == labels(originals[each.name]) for each in RecordingSet("out", labels="rec"))
    cleaned = {each.file.relative_to("clean"): labels(each) for each in RecordingSet("clean", labels="rec")}
    assert cleaned == {each.trajectory_file.relative_to("rec"): labels(each) for each in originals}


def test_our_own_video_is_no_recording(run):
    place("rec/a.wav")
    run("view", "rec/a.wav", "--model", "mini", "--end", "0.2", "--out", "rec/film.mp4")
    assert parts(RecordingSet("rec")) == {"a": "A"}


def test_an_interviews_talkers_share_the_long_tables_column(run):
    place("rec/a.wav")
    tiers = {"Anna - phones": [Interval(0.1, 0.5, "a")], "Bob - phones": [Interval(0.6, 0.9, "b")]}
    write_textgrid(Path("rec/a.TextGrid"), tiers | {"x": [Interval(0, soundfile.info("rec/a.wav").duration, "x")]})
    run("invert", "mini", "rec", "--table", "frames.csv")
    labels = [line.rpartition(",")[2] for line in Path("frames.csv").read_text().splitlines()[1:]]
    assert (labels.count("a"), labels.count("b")) == (40, 30)


@pytest.mark.parametrize("command", ["clean", "convert"])
def test_a_rate_that_stretches_every_sweep_is_refused(run, command):
    for number in (1, 2, 3):
        place(f"rec/{number}.wav", f"rec/{number}.csv", take=f"small_00{number}")
        lines = Path(f"rec/{number}.csv").read_text().splitlines()
        Path(f"rec/{number}.csv").write_text("\n".join(line.partition(",")[2] for line in lines))
    layout = "--unit", "mm", "--forward", "x", "--up", "y"
    assert "1.25 times as long" in run(command, "rec", "out", "--rate", "80", *layout, code=1)
    run(command, "rec", "out", "--rate", "100", *layout)
