"""Every command keeps the rule of docs/recordings.md."""

import logging
import resource
import shlex
import shutil
from contextlib import contextmanager, suppress
from contextvars import Context
from pathlib import Path

import numpy as np
import pytest
import soundfile
from ema_corpus import data_directory, demo_speaker
from tiny_models import CORPUS, save_tiny_model, tiny_model

import aaitk
from aaitk.__main__ import COMMANDS, main
from aaitk.audio.reading import read_audio
from aaitk.errors import AaitkError
from aaitk.io.ark import MatrixWriter, read_matrices
from aaitk.io.overwrite import RECORD

# The words, in which @ is a folder of inputs; every file that they write under o/; and an input.
WRITERS = [
    ("invert M @/take.flac --out o", "take.csv", "M"),
    ("invert M @/wav.scp --out o --format npz", "take.npz", "@/take.flac"),
    ("invert M @/piped.scp --out o --format mat", "take.mat", "@/take.flac"),
    ("invert M @/take.flac --out o --format praat", "take.Sound channels.txt", "@/take.flac"),
    (
        "invert M @/take.flac --out o --format ark",
        "trajectories.ark trajectories.scp channels.txt feats.scp utt2num_frames utt2spk spk2utt",
        "@/take.flac",
    ),
    ("invert M @/take.flac --table o/all.csv", "all.csv", "@/take.flac"),
    ("view @/take.flac @/take.csv --out o/take.html", "take.html", "@/take.csv"),
    ("clean @/take.csv o --format praat", "take.Sound take.channels.txt", "@/take.csv"),
    ("clean @/data o --palate tongue", "small.palate.dat small-small_001.csv", "@/data/ema.ark"),
    ("convert @/take.csv o/take.csv", "take.csv", "@/take.csv"),
    ("measure @/take.csv --textgrids @/labels.lab --out o/a.csv --long o/b.parquet", "a.csv b.parquet", "@/labels.lab"),
    (
        "measure @/take.flac --model M --textgrids @/labels.lab --out o/a.csv --landmarks o",
        "a.csv take.landmarks.TextGrid",
        "M",
    ),
    ("score @/take.csv @/take.csv --out o/scores.json", "scores.json", "@/take.csv"),
    ("score M @/data --out o/scores.json", "scores.json", "@/data/ema.ark"),
    ("check @/data --out o", "summary.txt findings.csv utt2masked small.png", "@/data/utt2spk"),
    ("adapt M @/data --out o/new.safetensors", "new.safetensors", "@/data/ema.ark"),
    ("export @/model o/model.onnx", "model.onnx", "@/model"),
    ("publish @/model lab/name --dry-run o", "model.safetensors README.md", "@/model"),
    ("align @/take.flac --transcript hello --keep-doubtful --out o", "take.TextGrid", "@/take.flac"),
    ("labels @/phones.ctm o", "take.TextGrid", "@/phones.ctm"),
    ("labels @/phones.ctm o/new.ctm", "new.ctm", "@/phones.ctm"),
    ("labels @/phones.ctm o/frames --to frames", "frames", "@/phones.ctm"),
    ("mfcc scp:@/wav.scp ark,scp:o/a.ark,o/a.scp", "a.ark a.scp", "@/take.flac"),
    ("copy-feats scp:@/data/ema.scp ark,t:o/a.txt", "a.txt", "@/data/ema.ark"),
    ("cmvn compute scp:@/data/ema.scp o/stats", "stats", "@/data/ema.ark"),
    ("cmvn apply ark:@/cmvn.ark ark:@/data/ema.ark ark:o/a.ark", "a.ark", "@/cmvn.ark"),
    ("data subset @/data 1 o", "utt2spk spk2utt wav.scp ema.scp utt2ema_rate utt2ema_channels", "@/data/utt2spk"),
    ("data combine o @/data", "utt2spk spk2utt wav.scp ema.scp utt2ema_rate utt2ema_channels", "@/data/wav.scp"),
]
TESTED_APART = {"compare", "download", "new-recipe", "prepare", "run"}
RECIPES_OWN = {"job", "stage"}  # in test/pipeline/test_hand_made.py
WRITE_NO_FILE = {"info", "stream"}


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    """Two talkers' folders, S1 and S2, whose files have the same names."""
    root = tmp_path_factory.mktemp("inputs")
    model = save_tiny_model(root).rename(root / "M")
    audio, tracks, _ = demo_speaker(CORPUS, "small")
    for folder, key in zip((root / "S1", root / "S2"), audio, strict=False):
        data_directory(folder / "data", {key: audio[key]}, {key: tracks[key]})
        for suffix in (".flac", ".csv"):
            shutil.copyfile(audio[key].with_suffix(suffix), folder / f"take{suffix}")
        shutil.copyfile(model, folder / "model")
        (folder / "wav.scp").write_text(f"take {folder.name}/take.flac\n")
        (folder / "piped.scp").write_text(f"take cat {folder.name}/take.flac |\n")
        (folder / "labels.lab").write_text("0.2 0.3 p\n0.3 0.4 a\n")
        (folder / "phones.ctm").write_text(f"take 1 0 0.5 {folder.name}\n")
        assert main(["cmvn", "compute", f"ark:{folder}/data/ema.ark", f"ark:{folder}/cmvn.ark"]) == 0
    return root


@pytest.fixture
def run(inputs, tmp_path, monkeypatch, caplog, capsys):
    """Runs a command in a folder with links to the inputs, and returns what it said."""
    monkeypatch.chdir(tmp_path)
    for path in inputs.iterdir():
        Path(path.name).symlink_to(path)
    caplog.set_level(logging.INFO, "aaitk")
    # What these two compute takes seconds, and is tested elsewhere.
    monkeypatch.setattr("aaitk.pipeline.tuning.tuned", lambda model, *_, **__: model)
    monkeypatch.setattr("aaitk.report.quality_plots._draw_speaker", lambda *_: None)

    def call(words, code=0):
        caplog.clear()
        status = main(shlex.split(words))
        error = capsys.readouterr().err
        assert status == code, error
        assert len(error.splitlines()) == 1 or not code
        return caplog.text + error

    return call


def contents(folder="o"):
    return {str(path): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file() and path.name != RECORD}


@contextmanager
def full_disk(room):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_no_command_is_left_out(capsys):
    writers = {words.split()[0] for words, _, _ in WRITERS} | TESTED_APART
    assert COMMANDS.keys() == writers | RECIPES_OWN | WRITE_NO_FILE, "add the new command to WRITERS"
    for name in TESTED_APART:
        with suppress(SystemExit):
            main([name, "--help"])
        assert "--overwrite" in capsys.readouterr().out


@pytest.mark.parametrize(("words", "names", "read"), WRITERS, ids=[words for words, _, _ in WRITERS])
def test_a_command_replaces_only_its_own_files(run, words, names, read):
    first, second = words.replace("@", "S1"), words.replace("@", "S2")
    outputs = [Path("o", name) for name in names.split()]

    def assert_refused(words, cause):
        before = contents()
        assert cause in run(words, code=1)
        assert contents() == before

    assert "Replaced" not in run(first)
    assert {name for name in contents() if not name.endswith(".origin.json")} == set(map(str, outputs))
    assert "Replaced o/" in run(first)
    for room in (10, max(path.stat().st_size for path in outputs) - 1):
        with full_disk(room):
            before, said = contents(), run(first, code=1)
        assert "make room" in said and contents() == before
    assert_refused(second, "another input")
    for path in outputs:
        own = path.read_bytes()
        path.write_bytes(own + b"\n")
        assert_refused(first, f"{path} has been changed")
        path.unlink()
        path.hardlink_to(Path(read.replace("@", "S1")).resolve())
        assert_refused(f"{first} --overwrite", f"{path} is also an input")
        path.unlink()
        path.write_bytes(own)
    Path("o", RECORD).unlink()
    assert_refused(first, "no record")
    assert "Replaced o/" in run(f"{second} --overwrite")


def test_slips_that_once_destroyed_files(run):
    shutil.copytree("S1", "mine")
    shutil.copyfile("S2/take.flac", "mine/two.flac")
    shutil.copyfile("S2/take.csv", "mine/two.csv")
    Path("mine/data/utt2masked").write_text("small-small_001 TT 0 1\n")
    before = contents("mine")
    for words in (
        "invert M --table mine/take.flac mine/two.flac",
        "invert M --table mine/take.flac mine/two.flac --overwrite",
        "invert M mine/take.flac --table mine/take.csv",
        "invert M S2/take.flac --out mine",
        "convert mine/take.csv mine/two.csv",
        "check mine/data --out mine/data",
        "check mine/data --out mine/data --overwrite",
        "copy-feats ark:mine/cmvn.ark ark:mine/cmvn.ark --overwrite",
        "data subset S2/data 1 mine/data",
        "labels mine/phones.ctm mine/phones.ctm --overwrite",
        "run mine/take.flac true",
        "run --overwrite mine/take.flac cat mine/take.flac",
        "new-recipe mine",
    ):
        run(words, code=1)
        assert contents("mine") == before, words


def test_other_options_another_model_and_more_recordings_need_no_overwrite(run):
    other = save_tiny_model(Path(), "ensemble")
    shutil.copyfile("S2/take.flac", "two.flac")
    for form in ("csv", "ark", "praat"):
        outputs = f"--out {form} --format {form} --table {form}.csv"
        run(f"invert {other} S1/take.flac {outputs} --speaker small --error-bars")
        assert "Replaced" in run(f"invert M S1/take.flac two.flac {outputs}")
        assert "another input" in run(f"invert M two.flac --table {form}.csv", code=1)


def test_another_command_on_the_same_input_is_refused(run):
    run("labels S1/phones.ctm o/same.csv --to ctm")
    assert "another command" in run("convert S1/phones.ctm o/same.csv", code=1)


def test_jobs_with_one_archive_lose_nothing(run, monkeypatch):
    for name, folder in (("a", "S1"), ("b", "S2"), ("c", "S2")):
        shutil.copyfile(f"{folder}/take.flac", f"{name}.flac")
    waiting, write = ["b.flac", "c.flac"], MatrixWriter.write

    def overtaken(*arguments):
        """Another job runs from start to end, in the middle of this one's writing."""
        if waiting:
            assert Context().run(main, f"invert M {waiting.pop()} --out o --format ark".split()) == 0
        write(*arguments)

    monkeypatch.setattr(MatrixWriter, "write", overtaken)
    assert "keeping its 2 other recordings" in run("invert M a.flac --out o --format ark")
    for rspecifier in ("ark:o/trajectories.ark", "scp:o/trajectories.scp"):
        found = dict(read_matrices(rspecifier))
        assert sorted(found) == ["a", "b", "c"]
        for key, values in found.items():
            np.testing.assert_allclose(
                values, tiny_model().invert(read_audio(Path(f"{key}.flac")), 16000).values, atol=1e-4
            )
    with_bars = f"{save_tiny_model(Path(), 'ensemble')} --speaker small --error-bars"
    for form in ("ark", "praat"):
        assert "other channels" in run(f"invert {with_bars} a.flac --out o --format {form}", code=1)


def test_an_entry_belongs_to_the_input_that_last_made_it(run):
    run("invert M S1/take.flac --out o --format ark")
    run("invert M S2/take.flac --out o --format ark --overwrite")
    assert "another input" in run("invert M S1/take.flac --out o --format ark", code=1)


@pytest.mark.parametrize(
    "words",
    [
        "invert M pair/take.wav --out o",
        "invert M pair/take.wav --out o --format ark",
        "invert M pair/take.wav --table o/all.csv",
        "view pair/take.wav --model M --out o/take.html",
        "adapt M pair --out o/new.safetensors",
    ],
)
def test_each_chosen_channel_is_an_input_of_its_own(run, words):
    samples, rate = soundfile.read("S1/take.flac")
    Path("pair").mkdir()
    shutil.copyfile("S1/take.csv", "pair/take.csv")
    soundfile.write("pair/take.wav", np.c_[samples, samples], rate)
    run(words)
    for _ in range(2):
        assert "Replaced" in run(f"{words} --channel 1")
    assert "another input" in run(f"{words} --channel 2", code=1)
    run(f"{words} --channel 2 --overwrite")
    assert "another input" in run(f"{words} --channel 1", code=1)


def test_each_chosen_channel_is_an_input_of_its_own_in_python(run):
    samples, rate = soundfile.read("S1/take.flac")
    first, second = (aaitk.load("M").invert(np.c_[samples, samples[::-1]], rate, channel=n) for n in (1, 2))
    first.save("a.csv")
    with pytest.raises(AaitkError, match="another input"):
        second.save("a.csv")


@pytest.mark.parametrize(
    ("words", "remedy"),
    [
        ("invert M S1/take.flac --table o/all.xlsx", ".csv or .parquet"),
        ("invert M S1/take.flac --table o/all.csv --format mat", "add --out"),
        ("invert M S1/take.flac --out o/take.csv", "--table"),
        ("view M S1/take.flac --out o/take.html", "--model"),
    ],
)
def test_no_output_is_other_than_what_was_asked_for(run, words, remedy):
    assert remedy in run(words, code=1) and not contents()


def test_predictions_are_not_adapted_to(run):
    run("invert M S1/take.flac --out o")
    shutil.copyfile("S1/take.flac", "o/take.flac")
    assert "take.csv is a model's prediction" in run("adapt M o --out new.safetensors", code=1)


def test_save_in_python(run):
    model = aaitk.load("M")
    samples, rate = soundfile.read("S1/take.flac")
    for name, result in {"a.csv": model.invert("S1/take.flac"), "b.ark": model.invert(samples, rate)}.items():
        result.save(name)
        result.save(name)
        with pytest.raises(AaitkError, match="another input.*overwrite=True"):
            model.invert(samples[100:], rate).save(name)
        model.invert("S2/take.flac").save(name, overwrite=True)
    shutil.copyfile("S1/take.flac", "take.npz")
    with pytest.raises(AaitkError, match="is also an input"):
        model.invert("take.npz").save("take.npz", overwrite=True)


def test_a_log_is_replaced_but_any_other_file_needs_overwrite(run):
    Path("notes.log").write_text("# the second session\n")
    assert "is not a log" in run("run notes.log echo one", code=1)
    run("run --overwrite notes.log echo one")
    run("run notes.log echo two")
    assert "two" in Path("notes.log").read_text().splitlines()


def test_a_recipe_is_copied_again_until_it_is_edited(run):
    run("new-recipe o")
    assert "Replaced" in run("new-recipe o --corpus-dir S1")
    Path("o/corpus.yaml").write_text("name: mine\n")
    assert "corpus.yaml has been changed" in run("new-recipe o", code=1)
    assert Path("o/corpus.yaml").read_text() == "name: mine\n"
    run("new-recipe o --overwrite")
