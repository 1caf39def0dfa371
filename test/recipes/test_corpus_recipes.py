"""Each corpus's real run.sh, on a miniature of the corpus. The corpus is always there, so stage 0 fetches nothing."""

import json
import os
import subprocess
from pathlib import Path

import miniatures
import numpy as np
import pytest
from recipe_runs import InProcess
from tiny_encoders import save_tiny_encoder

from aaitk.__main__ import main
from aaitk.data.directory import DataDir
from aaitk.data.validate import validate
from aaitk.dsp.clock import frame_times
from aaitk.inference.model import TrainedModel
from aaitk.io.ark import read_matrices
from aaitk.pipeline.plan import Request, StudyPlan

TINY = Path(__file__).with_name("tiny.yaml")


@pytest.fixture
def work(tmp_path):
    return tmp_path / "work dir"


@pytest.fixture
def corpus(tmp_path):
    return tmp_path / "the corpus"


@pytest.fixture
def run(repository, corpus, work):
    def run(recipe, *options, conf=TINY):
        command = [repository / "egs" / recipe / "run.sh", "--corpus-dir", corpus, "--work-dir", work]
        command += ["--conf", conf] if conf else []
        environment = {name: value for name, value in os.environ.items() if not name.startswith("AAITK_CORPUS_")}
        done = subprocess.run(
            [*command, "--nj", "1", "--threads", "1", *options], capture_output=True, text=True, env=environment
        )
        assert done.returncode == 0, done.stdout + done.stderr

    return run


@pytest.fixture
def run_stage_1_then_in_process(run, work, tmp_path_factory, capsys):
    """The later stages are the same in every recipe's run.sh, and are far quicker so."""

    def both(recipe, *options):
        run(recipe, "--stop-stage", "1")
        later = InProcess(tmp_path_factory, capsys)
        later.work_dir = work
        for stage in (5, 8):
            later.stage(stage, *options)

    return both


def speakers(work, name):
    return list(validate(work / "data" / name).spk2utt)


def channels(work):
    return TrainedModel.load(work / "exp" / "tiny" / "model.safetensors").card.channels


def scored_sets(work):
    return sorted(json.loads((work / "exp" / "tiny" / "scores.json").read_text())["sets"])


def test_ieee_ema_with_usc_timit_is_split_as_in_the_paper(run, corpus, work, tmp_path):
    miniatures.ieee_ema(corpus, speakers=["F02", "M01", "M04"])
    run("ieee_ema", "--usc-timit-dir", miniatures.usc_timit(tmp_path / "usc timit", files=[("F5", 66), ("M3", 1)]))
    assert [speakers(work, name) for name in ("train", "valid", "test", "test_usc_timit")] == [
        ["F02"],
        ["M04", "usc_timit_F5_v2"],
        ["M01"],
        ["usc_timit_M3"],
    ]
    assert len(channels(work)) == 16
    assert scored_sets(work) == ["test", "test_usc_timit", "valid"]


def test_the_real_ieee_utterance_passes_stage_2_with_its_lips_closest_in_a_bilabial(run, real_data, work):
    run("ieee_ema", "--corpus-dir", real_data / "hprc", "--stop-stage", "2", "--valid-set", "train", "--test-sets", "")
    ((key, targets),) = read_matrices(f"scp:{next(work.glob('dump/targets-*/targets.scp'))}")
    assert targets.shape[1] == 16
    closest = frame_times(len(targets))[np.argmin(targets[:, -2])]  # the last two are lip aperture and protrusion
    phones = DataDir.load(work / "data" / "train").phones(key)
    assert next(phone.label for phone in phones if phone.end > closest) in ("B", "M", "P")


def test_usc_timit(run_stage_1_then_in_process, corpus, work):
    miniatures.usc_timit(corpus, files=[("F5", 61), ("F5", 66), ("M3", 1)])
    run_stage_1_then_in_process("usc_timit")
    assert speakers(work, "train") == ["F5_v1", "F5_v2", "M3"]
    assert len(channels(work)) == 14


def test_mocha_timit(run_stage_1_then_in_process, corpus, work):
    miniatures.mocha_timit(corpus, numbers=[42, 118, 119, 125, 126])
    run_stage_1_then_in_process("mocha_timit")
    assert speakers(work, "train") == ["fsew0_v1", "fsew0_v2", "msak0_v2"]
    assert scored_sets(work) == ["test", "valid"]


def test_spire_ema_trains_fast_for_unknown_talkers_and_credits_the_corpus(run, corpus, work, tmp_path):
    miniatures.spire_ema(corpus, sentences=[1, 2])
    save_tiny_encoder(tmp_path / "encoder")
    smaller = [f"encoder.name={tmp_path / 'encoder'}", "augment=[]", "ensemble=1", "train.max_epochs=1"]
    smaller.append("guide.model=mini")
    run("spire_ema", "--tag", "small", *(f"--set={each}" for each in smaller), conf=None)
    assert [speakers(work, name) for name in ("train", "valid", "test")] == [["spk1", "spk10"], ["spk2"], ["spk3"]]
    card = TrainedModel.load(model := work / "exp" / "fast_small" / "model.safetensors").card
    assert {"LI_x", "LI_y"} < set(card.channels) and "unseen" in card.deviation_scales
    assert main(["publish", str(model), "lab/spire", "--dry-run", str(tmp_path / "hub")]) == 0
    page = (tmp_path / "hub" / "README.md").read_text()
    assert "Bandekar" in page and "CC BY 4.0" in page and "test: RMSE" in page


def test_mandarin_ema_has_a_sweep_of_the_main_systems(repository, work):
    recipe = repository / "egs" / "mandarin_ema"
    (work / "data" / "loso_DPM_train").mkdir(parents=True)
    (work / "data" / "loso_DPM_train" / "utt2spk").touch()
    names = "best", "fast", "light", "streaming", "linear_probe", "tcn256", "hier_rnn_rnn"
    seen = {(name, "train") for name in names}
    for left_out, expected in ((False, seen), (True, seen | {(name, "loso_DPM_train") for name, _ in seen})):
        plan = StudyPlan("table", Request(recipe, work, "fast", leave_one_out=left_out))
        assert {(each.label, each.train_set) for each in plan.experiments()} == expected


def test_mandarin_ema_on_stem_e2va(run_stage_1_then_in_process, corpus, work):
    miniatures.stem_e2va(corpus)
    run_stage_1_then_in_process("mandarin_ema", "--test-sets", "test test2")
    assert len(channels(work)) == 12
    assert scored_sets(work) == ["test", "test2", "valid"]


def test_mandarin_ema_recognises_sait_ema(run, corpus, work):
    miniatures.sait_ema(corpus)
    run("mandarin_ema", "--stop-stage", "1", "--split", "speaker", "--test-speakers", "A_F001")
    assert [speakers(work, name) for name in ("train", "test")] == [["F001"], ["A_F001"]]


def test_mandarin_ema_takes_the_13_channels_of_xie_et_al(run, repository, corpus, work):
    miniatures.ag501_visit(corpus / "S1")
    example = (repository / "egs" / "mandarin_ema" / "conf" / "ag501.yaml").read_text()
    (corpus / "corpus.yaml").write_text(example.replace("head_correction:", "head_correction: done"))
    run("mandarin_ema", "--stop-stage", "2", "--set", "targets.tract_variables=false")
    tables = work.glob("dump/targets-*/targets.scp")
    assert [targets.shape[1] for table in tables for _, targets in read_matrices(f"scp:{table}")] == [13] * 3


def test_a_new_recipe_runs_from_anywhere_with_nothing_activated(corpus, work):
    miniatures.ag501_visit(corpus, numbers=range(1, 6))
    assert main(["new-recipe", str(work), "--corpus-dir", str(corpus)]) == 0
    yaml = (work / "corpus.yaml").read_text()
    yaml = yaml.replace('"*.pos"', "pos/*.pos").replace("# audio: ../", "audio: ")
    yaml = yaml.replace("sensors: {}", "sensors: {TT: 6, UL: 9}").replace("head_correction:", "head_correction: done")
    (work / "corpus.yaml").write_text(yaml)
    command = [work / "run.sh", "--conf", TINY, "--nj", "1", "--threads", "1", "--stop-stage", "5"]
    done = subprocess.run(command, cwd="/", env={"PATH": os.defpath, "HOME": work}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert list(channels(work)) == ["TT_x", "TT_y", "UL_x", "UL_y"]
    assert "cutoff_hz: 20" in (work / "exp" / "tiny" / "config.yaml").read_text()
