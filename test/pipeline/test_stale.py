"""An edit to code, a default or a corpus makes again what it touches, and nothing else."""

import shutil

import pytest
from recipe_runs import DEMO, TINY, InProcess

from aaitk.__main__ import main
from aaitk.config.system import TrainSettings
from aaitk.data.directory import DataDir
from aaitk.io.source_code import VERSIONS
from aaitk.pipeline.dataset import Dataset
from aaitk.pipeline.experiment import key_of
from aaitk.pipeline.plan import Request
from aaitk.pipeline.predictions import scores_key
from aaitk.training.trainer import Trainer

FROM_NETWORK = "network model scores"
FROM_FEATURES = f"front_end features {FROM_NETWORK}"
AFTER_AN_EDIT = {
    "nn/cores/tcn.py": FROM_NETWORK,
    "nn/losses/joint.py": FROM_NETWORK,
    "features/types/mfcc.py": FROM_FEATURES,
    "nn/cores/blstm.py": "",
    "io/devices.py": "",
    "training/trainer.py": "",
}
AFTER_A_NEW_VERSION = {
    "features": FROM_FEATURES,
    "targets": f"targets {FROM_NETWORK}",
    "labels": "labels",
    "training": FROM_NETWORK,
    "prediction": "model scores",
    "scores": "scores",
    "encoder": "",
    "rules": "",
    "gvp": "",
}


@pytest.fixture
def work(tmp_path_factory, capsys):
    return InProcess(tmp_path_factory, capsys)


def keys(work, *assignments):
    (experiment,) = Request(DEMO, work.work_dir, str(TINY), assignments).experiments()
    return {
        "front_end": experiment.front_end_folder,
        "features": Dataset(experiment, "train").features_folder,
        "targets": Dataset(experiment, "train").targets_folder,
        "labels": experiment.labels_folder,
        "network": experiment.network_folder(experiment.system),
        "model": experiment.trained_folder(experiment.system),
        "scores": scores_key(experiment),
    }


def changed(before, after):
    return " ".join(name for name in before if before[name] != after[name])


def test_a_comment_never_counts_and_an_edit_only_in_a_plug_in_that_is_used(work, edit_code):
    found, before = {}, keys(work)
    for file in AFTER_AN_EDIT:
        edit_code(file, "# a comment\n")
        assert keys(work) == before
        edit_code(file)
        found[file] = changed(before, before := keys(work))
    assert found == AFTER_AN_EDIT


def test_a_new_version_of_a_stage_changes_the_keys_of_what_it_touches(work, monkeypatch):
    found, before = {}, keys(work)
    for stage in AFTER_A_NEW_VERSION:
        monkeypatch.setitem(VERSIONS, stage, 0)
        found[stage] = changed(before, before := keys(work))
    assert found == AFTER_A_NEW_VERSION


@pytest.mark.parametrize(
    ("stage", "setting", "again"),
    [("labels", "loss.phone_weight=1", "labels"), ("rules", "targets.source=rules", "targets")],
)
def test_a_stage_counts_for_a_system_that_uses_it(work, monkeypatch, stage, setting, again):
    before = keys(work, setting)
    monkeypatch.setitem(VERSIONS, stage, 0)
    assert changed(before, keys(work, setting)) == f"{again} {FROM_NETWORK}"


def test_a_changed_default_is_a_changed_setting():
    class Later(TrainSettings):
        patience: int = 3

    assert key_of(TrainSettings()) != key_of(Later()) == key_of(TrainSettings(patience=3))


def test_new_predicting_trains_nothing_and_an_edited_core_is_neither_resumed_nor_scored(work, edit_code, monkeypatch):
    options = "--set=train.max_epochs=1", "--tag=t", "--checkpoint-seconds=0"
    fit, resumed = Trainer.fit, []

    def watched(trainer, *sets):
        resumed.append(trainer.checkpoint.exists())
        epochs = fit(trainer, *sets)
        if len(resumed) == 1:
            assert trainer.checkpoint.exists()
            raise KeyboardInterrupt
        return epochs

    monkeypatch.setattr(Trainer, "fit", watched)
    work.stage(5, *options, code=130)
    edit_code("nn/cores/tcn.py")
    assert work.stage(5, *options) == [("train", 1)]
    assert resumed == [False, False] and "is not resumed" in (work.exp / "tiny_t" / "train.log").read_text()
    work.stage(8, *options)

    monkeypatch.setitem(VERSIONS, "prediction", 0)
    assert ("score", 1) in work.stage(8, *options) and len(resumed) == 2
    edit_code("nn/cores/tcn.py")
    assert "run from --stage 5" in work.failure(8, *options)


def test_ema_that_is_edited_before_stage_2_reaches_the_targets(work, tmp_path, demo_corpus):
    for path in [*demo_corpus.glob("small/small_00[1-3].*"), demo_corpus / "text", demo_corpus / "phones.ctm"]:
        shutil.copy(path, tmp_path)
    assert main(["prepare", "demo", str(tmp_path), str(work.work_dir / "data")]) == 0
    options = "--train-set=all", "--valid-set=all", "--test-sets=all", "--nj=1"
    work.stage(2, *options)
    assert work.stage(2, *options) == []
    before = DataDir.load(work.work_dir / "data" / "all").ema("small-small_001").values

    edited = tmp_path / "small_001.csv"
    edited.write_text("".join(edited.read_text().splitlines(keepends=True)[:-5]))
    assert work.stage(2, *options) == [("dump", 1)]
    assert len(DataDir.load(work.work_dir / "data" / "all").ema("small-small_001").values) == len(before) - 5
    assert [len(list(work.work_dir.glob(f"dump/{kind}-*"))) for kind in ("features", "targets")] == [1, 2]
