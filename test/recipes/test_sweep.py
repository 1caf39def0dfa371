import json

import pytest
from recipe_runs import DEMO, QUICK, TINY, InProcess, finish, finished_demo, start
from tiny_encoders import save_tiny_encoder

from aaitk.__main__ import main
from aaitk.errors import AaitkError
from aaitk.io.ark import load_matrix
from aaitk.io.table import read_table
from aaitk.pipeline.plan import Request

ONE_EPOCH = "--set", "train.max_epochs=1", "--tag", "t"


@pytest.fixture
def work(tmp_path_factory, capsys):
    return InProcess(tmp_path_factory, capsys)


def test_configs_values_and_seeds_are_crossed(tmp_path):
    sweeps = ["conf=dnn,tcn128", "network.splice=[0],[-1, 0]", "seed=0,1"]
    experiments = Request(DEMO, tmp_path, "unused", sweeps=sweeps).experiments()
    systems = [experiment.system for experiment in experiments]
    assert {(system.network.type, system.network.splice, system.seed) for system in systems} == {
        (kind, splice, seed) for kind in ("dense", "tcn") for splice in [(0,), (-1, 0)] for seed in (0, 1)
    }
    assert len({each.folder for each in experiments}) == 8
    assert len({each.label for each in experiments}) == 4


@pytest.mark.parametrize(
    ("sweeps", "message"),
    [
        (["seed"], "write key=value,value"),
        (["seed=1,1"], "two uses"),
        ([f"{key}={','.join(map(str, range(1, 40)))}" for key in ("seed", "network.width")], "more than 1000"),
    ],
)
def test_a_bad_sweep_is_refused(tmp_path, sweeps, message):
    with pytest.raises(AaitkError, match=message):
        Request(DEMO, tmp_path, str(TINY), sweeps=sweeps).experiments()


def test_a_sweep_shares_features_and_runs_only_what_is_unfinished(work):
    assert work.stage(5, *ONE_EPOCH, "--sweep", "seed=1") == [("front_end", 1), ("dump", 1), ("dump", 2), ("train", 1)]
    wider = *ONE_EPOCH, "--sweep", "seed=0,1,2"
    assert work.stage(5, *wider) == [("train", 1), ("train", 3)]
    assert len({path.read_bytes() for path in work.exp.glob("tiny_*/model.safetensors")}) == 3
    work.stage(8, *wider)
    (work.exp / "tiny_t_seed=1" / "scores.json").unlink()
    assert work.stage(8, *wider) == [("score", 2)]
    assert work.stage(5, *wider) == work.stage(8, *wider) == []
    assert (work.exp / "sweep_tiny_t_seed" / "RESULTS.md").exists()


def test_leave_one_out_folds_share_nothing_that_is_learnt(work):
    assert main(["prepare", "demo", str(DEMO / "corpus"), str(work.work_dir / "data"), "--split", "loso"]) == 0
    options = *ONE_EPOCH, "--split", "loso"
    tasks = work.stage(5, *options) + work.stage(8, *options)
    for kind in ("front_end", "train", "score"):
        assert [number for each, number in tasks if each == kind] == [1, 2, 3]
    for person in ("small", "medium", "large"):
        scores = json.loads((work.exp / f"tiny_t_loso_{person}" / "scores.json").read_text())
        assert scores["sets"][f"loso_{person}_test"]["speakers"] == "unseen"
    assert work.stage(5, *options) == work.stage(8, *options) == []


def test_folds_encode_each_utterance_once(work):
    assert main(["prepare", "demo", str(DEMO / "corpus"), str(work.work_dir / "data"), "--split", "loso"]) == 0
    save_tiny_encoder(work.work_dir / "encoder")
    work.stage(2, "--split=loso", f"--set=encoder.name={work.work_dir / 'encoder'}", "--set=encoder.layers=[1]")
    entries = [entry for path in work.work_dir.glob("dump/features-*/*.scp") for entry in read_table(path).items()]
    assert len(entries) == 3 * (48 + 6) and len(set(entries)) == 81  # no test set's


def features_in(work_dir):
    tables = [read_table(path) for path in work_dir.glob("dump/features-*/feats.scp")]
    return sorted((key, load_matrix(location).tobytes()) for table in tables for key, location in table.items())


def test_runs_started_together_share_features_without_racing(work, tmp_path_factory):
    options = *QUICK, "--work-dir", work.work_dir, "--stage", 2, "--stop-stage", 2
    runs = [start(*options, *own) for own in (["--sweep", "seed=0,1"], ["--tag", "a"], ["--tag", "b", "--nj", 1])]
    for run in runs:
        finish(run)
    assert len(features_in(work.work_dir)) == 81
    assert features_in(work.work_dir) == features_in(finished_demo(tmp_path_factory).work_dir)
