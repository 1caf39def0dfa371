import csv
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
from recipe_runs import finished_demo
from tiny_models import CHANNELS, CORPUS, recordings, save_tiny_model, tiny_model, transcript

from aaitk.audio.reading import read_audio
from aaitk.io.ark import read_matrices
from aaitk.io.interval import Interval
from aaitk.io.kaldi_labels import read_ctm
from aaitk.io.table import read_table
from aaitk.io.textgrid import write_textgrid
from aaitk.io.trajectory_files import read_csv

ONE, TWO, THREE = recordings("small")


@pytest.fixture
def invert(tmp_path, run_main):
    def run(*arguments, model="tcn", code=0, out=("--out", "out")):
        path = model if isinstance(model, Path) else save_tiny_model(tmp_path, model)
        return run_main("invert", path, *arguments, *out, code=code)

    return run


def place(source, name):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    return Path(shutil.copyfile(source, name))


def assert_inverted(name, source, speaker=None, model="tcn", **options):
    expected = tiny_model(model).invert(read_audio(source), 16000, speaker=speaker, **options).values
    np.testing.assert_allclose(read_csv(Path("out", f"{name}.csv"))[1], expected, atol=1e-4)


def outputs():
    return [path for path in Path("out").glob("[!.]*") if not path.name.endswith(".origin.json")]


def test_one_file_gives_named_channels_and_says_whose_mouth_and_what_speech(invert):
    said = invert(ONE)
    assert "average mouth of small, large" in said
    assert "synthetic" in said
    assert Path("out/small_001.csv").read_text().startswith("time_s,TT_x,TT_y,LA,TTCL\n0.012500,")
    assert "the mouth of large" in invert(ONE, "--speaker", "small", "--mouth", "large")
    assert_inverted(ONE.stem, ONE, "small", mouth="large")


def test_it_equals_the_prediction_stage(invert, tmp_path_factory):
    work = finished_demo(tmp_path_factory).work_dir
    wav_scp, experiment = work / "data" / "test" / "wav.scp", work / "exp" / "tiny"
    invert(wav_scp, "--speaker", "small", "--format", "ark", model=experiment / "model.safetensors")
    ours = dict(read_matrices("scp:out/trajectories.scp"))
    theirs = dict(read_matrices(f"scp:{experiment}/test/predicted.scp"))
    assert ours.keys() == read_table(wav_scp).keys()
    assert {key: np.array_equal(ours[key], theirs[key]) for key in ours} == {k: k.startswith("small") for k in ours}
    assert Path("out/channels.txt").read_text().split() == (experiment / "test" / "channels").read_text().split()


def test_stereo_is_never_averaged(invert):
    speech = read_audio(ONE)
    sync = 0.5 * np.sign(np.sin(np.arange(len(speech)) / 20))
    soundfile.write("quiet.wav", np.column_stack([0 * speech, speech]), 16000, "FLOAT")
    soundfile.write("sync.wav", np.column_stack([sync, speech]), 16000, "FLOAT")
    invert("quiet.wav")
    invert("sync.wav", "--channel", 2)
    assert_inverted("quiet", ONE)
    assert_inverted("sync", ONE)


def test_bad_files_are_named_and_the_rest_are_finished(invert):
    place(ONE, "in/deep/b.FLAC")
    for name in ("a.wav", "notes.txt", "._b.wav"):
        Path("in", name).write_text("not audio")
    soundfile.write("in/c.wav", np.zeros(100), 16000)
    said = invert("in", "lost.wav", code=1)
    assert all(words in said for words in ("in/a.wav", "in/c.wav: the audio lasts 6 ms", "lost.wav", "1 of 4"))
    assert list(outputs()) == [Path("out/b.csv")]


def test_an_earlier_table_survives_a_run_that_fails_altogether(invert):
    Path("all.csv").write_text("earlier")
    Path("lost.wav").touch()
    assert "nothing could be" in invert("lost.wav", "gone.wav", "--table", "all.csv", "--overwrite", code=1)
    assert Path("all.csv").read_text() == "earlier"


def test_the_same_stem_overwrites_nothing(invert):
    sources = {"a/take.flac": ONE, "b/Take.flac": TWO, "b/take.ogg": THREE, "a-take.flac": THREE}
    invert(*(place(source, name) for name, source in sources.items()), "./a/take.flac")
    expected = {"a-take-2": ONE, "b-Take": TWO, "b-take-2": THREE, "a-take": THREE}
    assert {path.stem for path in Path("out").glob("*.csv")} == expected.keys()
    for name, source in expected.items():
        assert_inverted(name, source)


def test_inputs_and_measurements_are_not_overwritten(invert):
    place(ONE, "take.flac")
    Path("take.csv").write_text("take A")
    assert "--overwrite" in invert("take.flac", out=("--out", "."), code=1)
    assert "also an input" in invert("take.flac", "--utt2spk", "take.csv", "--table", "take.csv", code=1)
    assert "two outputs" in invert("take.flac", "--table", "out/take.csv", code=1)
    assert Path("take.csv").read_text() == "take A"


@pytest.mark.parametrize("form", ["csv", "npz", "mat", "praat", "ssff", "ark"])
def test_names_are_never_commands(invert, form):
    names = ["a b.flac", 'it\'s "x".flac', "$(touch run).flac", "touch run |", "录音.flac", "=1+1.flac"]
    invert(*(place(ONE, f"in/{name}") for name in names), "--format", form, "--table", "all.csv")
    assert not list(Path().rglob("run"))
    stems = {Path(name).stem for name in names}
    if form == "ark":
        assert read_table(Path("out/trajectories.scp")).keys() == {stem.replace(" ", "_") for stem in stems}
    else:
        assert {path.stem for path in outputs()} - {"channels"} == stems
    assert {row["file"] for row in rows("all.csv")} == stems - {"=1+1"} | {"'=1+1"}


def test_a_wav_scp_may_have_pipes_and_its_keys_stay_in_the_folder(invert):
    Path("wav.scp").write_text(f"piped cat '{ONE}' |\n../plain {TWO}\nbroken false |\n")
    assert "broken: the command `false` failed" in invert("wav.scp", code=1)
    assert_inverted("piped", ONE)
    assert_inverted("..-plain", TWO)


def test_utt2spk_pools_each_talkers_files(invert):
    Path("talkers").write_text(f"{ONE.stem} A\nsecond_take A\nlost A\n")
    said = invert(ONE, place(TWO, "second take.flac"), THREE, "lost.wav", "--utt2spk", "talkers", code=1)
    assert f"add the line `{THREE.stem} TALKER`" in said
    assert_inverted("second take", TWO, tiny_model().enrol([ONE, TWO]))


def test_talkers_who_differ_only_in_letter_case_are_not_guessed_at(invert):
    Path("talkers").write_text(f"{ONE.stem} Anna\n{TWO.stem} anna\n")
    assert "talkers has the talkers Anna and anna" in invert(ONE, TWO, "--utt2spk", "talkers", code=1)


def test_error_bars_come_on_request_or_with_a_reason(invert):
    invert(ONE, "--speaker", "small", model="ensemble")
    assert read_csv(Path("out/small_001.csv"))[2] == CHANNELS
    invert(ONE, "--speaker", "small", "--error-bars", model="ensemble")
    _, values, names = read_csv(Path("out/small_001.csv"))
    assert names[4:] == tuple(f"{name}_sd" for name in CHANNELS)
    np.testing.assert_allclose(
        values[:, 4:], tiny_model("ensemble").invert(read_audio(ONE), 16000, speaker="small").deviations, atol=1e-4
    )
    assert "for unknown talkers" in invert(ONE, "--error-bars", model="ensemble", code=1)
    assert "loss.error_bars" in invert(ONE, "--error-bars", code=1)


@pytest.mark.parametrize("model", ["phones", "gvp"])
def test_what_was_said_comes_as_text_or_as_an_alignment(invert, model):
    assert "--transcript TEXT" in invert(ONE, model=model, code=1)
    assert "2 recordings" in invert(ONE, TWO, "--transcript", "words", model=model, code=1)
    aligned, true = tiny_model(model).align(read_audio(ONE), transcript(ONE)), read_ctm(CORPUS / "phones.ctm")
    write_textgrid(Path(f"grids/{ONE.stem}.TextGrid"), {"phones": true[ONE.stem]})
    write_textgrid(Path(f"exported/{ONE.parent.name}-{ONE.stem}.TextGrid"), {"phones": true[ONE.stem]})
    for option, value, phones in [
        ("--alignment", "exported", true[ONE.stem]),
        ("--transcript", transcript(ONE), aligned),
        ("--alignment", CORPUS / "phones.ctm", true[ONE.stem]),
        ("--transcripts", CORPUS / "text", aligned),
        ("--alignment", f"grids/{ONE.stem}.TextGrid", true[ONE.stem]),
    ]:
        invert(ONE, option, value, model=model)
        assert_inverted(ONE.stem, ONE, model=model, phones=phones)
    said = invert(ONE, TWO, "--alignment", "grids", model=model, code=1)
    assert f"grids has nothing for {TWO.stem}" in said
    assert "1 of 2" in said


def rows(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("grids", ["in", "grids"])
def test_the_long_table_has_each_frames_labels(invert, grids):
    for folder, take in (("a", ONE), ("b", TWO)):
        place(take, f"in/{folder}/take.flac")
    tiers = {"words": [Interval(0, 0.5, 'say, "it"')], "phones": [Interval(0.02, 0.04, "ə")]}
    write_textgrid(Path(grids, "a", "take.TextGrid"), tiers)
    options = "--speaker", "small", "--table", "all.csv", *(["--textgrids", grids] if grids != "in" else [])
    assert "No TextGrid matches 1" in invert("in", *options)
    table = rows("all.csv")
    assert list(table[0]) == ["file", "talker", "time_s", *CHANNELS, "label"]
    assert [(row["file"], row["talker"], row["time_s"], row["label"]) for row in table if row["label"]] == [
        ("a-take", "small", "0.0225", "ə"),
        ("a-take", "small", "0.0325", "ə"),
    ]
    second = [[float(row[name]) for name in CHANNELS] for row in table if row["file"] == "b-take"]
    np.testing.assert_allclose(second, read_csv(Path("out/b-take.csv"))[1], atol=1e-5)
    invert("in", *options, "--tier", "words", "--tier", "phones", out=())
    assert [rows("all.csv")[1][name] for name in tiers] == ['say, "it"', "ə"]


def test_a_terminal_gets_a_progress_bar(invert, monkeypatch):
    assert "0/2" not in invert(ONE, TWO)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert "0/2" in invert(ONE, TWO)


def test_mistakes_stop_it_before_any_work(invert):
    Path("empty").mkdir()
    assert "holds no audio" in invert("empty", code=1)
    assert "trained on small, large" in invert(ONE, "--mouth", "mine", code=1)
    assert "--out DIR" in invert(ONE, out=(), code=1)
    assert "is a recording, not a model" in invert(ONE, model=TWO, code=1)
    Path("notes").write_text("not a model")
    assert "not an aaitk model" in invert(ONE, model=Path("notes"), code=1)
    assert not Path("out").exists()
