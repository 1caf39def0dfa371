"""An edit to code, a default or a corpus makes again what it touches, and nothing else."""

import shutil

import pytest
from recipe_runs import DEMO, TINY, InProcess

from aaitk.__main__ import main
from aaitk.config.system import TrainSettings
from aaitk.data.directory import DataDir
from aaitk.pipeline import evaluation
from aaitk.pipeline.experiment import Dump, _key
from aaitk.pipeline.plan import Request
from aaitk.training.trainer import Trainer

FROM_NETWORK = "network model scores"
FROM_FEATURES = f"front_end features {FROM_NETWORK}"
MAKES_AGAIN = {
    "nn/cores/tcn.py": FROM_NETWORK,
    "nn/winograd.py": FROM_NETWORK,
    "training/trainer.py": FROM_NETWORK,
    "features/types/mfcc.py": FROM_FEATURES,
    "features/vtln.py": FROM_FEATURES,
    "ema/targets.py": f"targets {FROM_NETWORK}",
    "training/augmentation.py": f"features targets {FROM_NETWORK}",
    "align/viterbi.py": "labels scores",
    "scoring/metrics.py": "model scores",
    "report/viewer/tract.js": "scores",
    "nn/cores/blstm.py": "",
    "corpora/usc_timit.py": "",
    "cli/invert.py": "",
    "launch/slurm.py": "",
}


@pytest.fixture
def work(tmp_path_factory, capsys):
    return InProcess(tmp_path_factory, capsys)


def keys(work, *assignments):
    (experiment,) = Request(DEMO, work.work_dir, str(TINY), assignments).experiments()
    return {
        "front_end": experiment.front_end_folder,
        "features": experiment.features_folder(Dump("train")),
        "targets": experiment.targets_folder(Dump("train")),
        "labels": experiment.labels_folder,
        "network": experiment.network_folder(experiment.system),
        "model": experiment.trained_folder(experiment.system),
        "scores": evaluation._key(experiment),
    }


def changed(before, after):
    return " ".join(name for name in before if before[name] != after[name])


def test_each_edit_changes_the_keys_of_what_it_touches(work, edit_code):
    found, before = {}, keys(work)
    for file in MAKES_AGAIN:
        edit_code(file)
        found[file] = changed(before, before := keys(work))
    assert found == MAKES_AGAIN


def test_a_plug_in_is_followed_into_any_helper_and_its_data(work, edit_code):
    edit_code("features/types/mine.py", "from aaitk.scoring.helper import GAINS\n")
    edit_code("scoring/helper.py", "GAINS = Path(__file__).with_name('gains.txt')\n")
    edit_code("scoring/gains.txt")
    edit_code("features/types/mfcc.py", "from . import mine\n")
    before = keys(work)
    edit_code("scoring/gains.txt")
    assert changed(before, keys(work)) == FROM_FEATURES


def test_the_aligner_counts_for_a_system_that_reads_phones(work, edit_code):
    before = keys(work, "loss.phone_weight=1")
    edit_code("align/viterbi.py")
    assert changed(before, keys(work, "loss.phone_weight=1")) == f"labels {FROM_NETWORK}"


def test_a_changed_default_is_a_changed_setting():
    class Later(TrainSettings):
        patience: int = 3

    assert _key(TrainSettings()) != _key(Later()) == _key(TrainSettings(patience=3))


def test_an_edit_to_scoring_trains_nothing_and_one_to_the_core_is_neither_resumed_nor_scored(
    work, edit_code, monkeypatch
):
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

    edit_code("scoring/metrics.py")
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
