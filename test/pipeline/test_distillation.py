"""Learning from a teacher's labels of other speech, and then from the EMA."""

import shutil

import pytest
from recipe_runs import DEMO, TINY, InProcess

from aaitk.__main__ import main
from aaitk.data.directory import DataDir
from aaitk.inference.model import TrainedModel


@pytest.fixture
def work(tmp_path_factory, capsys):
    return InProcess(tmp_path_factory, capsys)


@pytest.fixture
def speech(tmp_path):
    folder = tmp_path / "radio talks"
    for talker in ("small", "medium"):
        (folder / talker).mkdir(parents=True)
        for number in (1, 3, 4):
            shutil.copyfile(
                DEMO / "corpus" / talker / f"{talker}_00{number}.flac", folder / talker / f"take {number}.flac"
            )
    return folder


def distil(speech, teacher=TINY):
    settings = f"speech={speech}", f"teacher={teacher}", "epochs=1", "augment=[]"
    return "--tag=t", "--nj=1", "--set=train.max_epochs=1", *(f"--set=distil.{each}" for each in settings)


def sources(folder):
    return [
        (each.corpus, each.targets, each.speakers)
        for each in TrainedModel.load(folder / "model.safetensors").card.trained_on
    ]


def test_one_command_trains_the_teacher_then_the_pupil_then_the_model(work, speech):
    options = *distil(speech), "--set=network.speaker_input=true"
    assert "distil.speech: there is no" in work.failure("check", *distil(speech / "none"))
    assert "distil.teacher: there is no config fsat" in work.failure("check", *distil(speech, "fsat"))
    assert "run from --stage 5" in work.failure(7, *options)
    assert work.stage(5, *options).count(("train", 1)) == 3
    own, taught = ("demo", "ema", ("large", "medium", "small")), ("radio_talks", "teacher", ())
    assert sources(work.exp / "tiny_t") == [own, taught]
    assert "Starting from" in (work.exp / "tiny_t" / "train.log").read_text()
    assert work.stage(7, *options) == [("predict", 1)]

    (speech / "small" / "take 1.flac").unlink()
    assert "pupil is not trained" in work.failure(7, *options)
    assert work.stage(5, *options).count(("train", 1)) == 2


def test_a_folds_teacher_and_pupil_have_never_met_its_speaker(work):
    data = work.work_dir / "data"
    work.stage(5, "--nj=1", "--set=train.max_epochs=1", "--tag=all")
    assert main(["prepare", "demo", str(DEMO / "corpus"), str(data), "--split", "loso"]) == 0
    fold = [f"--{role}=loso_large_{role.split('-')[0]}" for role in ("train-set", "valid-set", "test-sets")]
    knows_all = work.exp / "tiny_all" / "model.safetensors"
    assert "has learnt from large, whom" in work.failure(2, *distil(data / "all", knows_all), "--split=loso")

    work.stage(5, *distil(data / "all"), *fold)
    assert sources(work.exp / "tiny_t" / "teacher") == [("demo", "ema", ("medium", "small"))]
    (heard,) = map(DataDir.load, data.glob("speech-*"))
    assert not {*heard.utterances} & {*DataDir.load(data / "loso_large_valid").utterances}
    assert list(heard.spk2utt) == ["medium", "small"]


def test_a_pupil_may_start_from_a_model_of_the_same_split(work, speech):
    work.stage(5, "--nj=1", "--set=train.max_epochs=1", "--tag=first")
    model = work.exp / "tiny_first" / "model.safetensors"
    assert work.stage(5, *distil(speech, model), f"--set=train.init={model}").count(("train", 1)) == 2


def test_held_out_recordings_are_known_though_stage_1_has_copied_them(work, tmp_path):
    data = work.work_dir / "data"
    assert main(["prepare", "demo", str(DEMO / "corpus"), str(data)]) == 0
    assert "lies in the corpus's folder" in work.failure(5, *distil(DEMO / "corpus" / "small", "mini"))

    assert main(["prepare", "demo", str(DEMO / "corpus"), str(tmp_path / "elsewhere")]) == 0
    assert "pupil is not trained" in work.failure(7, *distil(tmp_path / "elsewhere" / "all", "mini"))
    (heard,) = map(DataDir.load, data.glob("speech-*"))
    assert heard.utterances == DataDir.load(data / "train").utterances
