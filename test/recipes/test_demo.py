import json
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml
from recipe_runs import QUICK, TINY, InProcess, files_in, finished_demo, run_sh

from aaitk.data.directory import DataDir


@pytest.fixture
def demo(tmp_path_factory):
    return finished_demo(tmp_path_factory)


@pytest.fixture
def work(tmp_path_factory, capsys):
    return InProcess(tmp_path_factory, capsys)


def kinds(tasks):
    return {kind for kind, _ in tasks}


def test_the_demo_learns_and_writes_what_it_promises(demo):
    exp = demo.work_dir / "exp" / "tiny"
    for name in ("model.safetensors", "train.log", "utterance_scores.csv", "RESULTS.md", "test/predicted.ark"):
        assert (exp / name).stat().st_size
    assert list((exp / "images").glob("*.png"))
    assert yaml.safe_load((exp / "config.yaml").read_text())["network"]["width"] == 16
    assert json.loads((exp / "scores.json").read_text())["sets"]["test"]["strict"]["pcc"] > 0.6
    assert [line[:7] for line in demo.said.splitlines() if line.startswith("Stage")] == [f"Stage {n}" for n in range(9)]
    for words in ("SYNTHETIC", "No phone labels are needed", "No phone classifier is needed", "No GVP-HMM is needed"):
        assert words in demo.said


def test_the_suggested_next_command_works(demo):
    argv = shlex.split(demo.said.splitlines()[-1])
    subprocess.run([*argv[:-1], demo.root / "inverted"], check=True)
    (table,) = (demo.root / "inverted").glob("*.csv")
    assert table.read_text().startswith("time_s,")


def test_nothing_is_written_in_the_checkout_or_the_current_directory(demo):
    assert files_in(demo.root / "checkout") == demo.checkout_before
    assert not list((demo.root / "elsewhere").iterdir())


def test_no_stage_uses_the_network(demo):
    assert "aaitk job train" in (demo.root / "watch" / "sitecustomize.py.watched").read_text()
    assert not (demo.root / "watch" / "sitecustomize.py.log").exists()


def test_a_rerun_changes_nothing_and_never_imports_torch(demo):
    before = files_in(demo.work_dir)
    how = {"recipe": demo.root / "checkout" / "egs" / "demo", "env": {"PYTHONPROFILEIMPORTTIME": "1"}}
    said = run_sh(*QUICK, "--nj", 3, "--work-dir", demo.work_dir, **how)
    assert files_in(demo.work_dir) == before
    assert "tasks to run" not in said and "SYNTHETIC" in said
    assert " numpy\n" in said and " torch\n" not in said


def test_the_same_tag_with_another_config_reuses_only_the_features(work, tmp_path):
    conf = Path(shutil.copy(TINY, tmp_path))
    options, exp = ("--conf", conf, "--tag", "t"), work.exp / "tiny_t"
    work.stage(5, *options)
    work.stage(8, *options)
    first = (exp / "model.safetensors").read_bytes(), (exp / "scores.json").read_bytes()

    conf.write_text(TINY.read_text().replace("0.01", "0.02"))
    assert "on this data by the present code; run from --stage 5" in work.failure(8, *options)
    assert work.stage(5, *options) == [("train", 1)]
    assert not (exp / "scores.json").exists() and not (exp / "test" / "predicted.scp").exists()
    assert kinds(work.stage(8, *options)) == {"predict", "score"}
    assert (exp / "model.safetensors").read_bytes() != first[0] and (exp / "scores.json").read_bytes() != first[1]

    conf.write_text(TINY.read_text())
    assert work.stage(5, *options) == []
    work.stage(8, *options)
    assert ((exp / "model.safetensors").read_bytes(), (exp / "scores.json").read_bytes()) == first


def own_copy_of_audio(work, set_name):
    """Points the set's first utterance at a copy of its audio."""
    data = DataDir.load(work.work_dir / "data" / set_name)
    utterance = data.utterances[0]
    copy = Path(shutil.copy(data.tables["wav.scp"][utterance], work.work_dir / f"{set_name}.wav"))
    data.tables["wav.scp"][utterance] = str(copy)
    data.save(work.work_dir / "data" / set_name, overwrite=True)
    return copy


def test_changed_data_is_never_reused(work):
    train_audio, test_audio = own_copy_of_audio(work, "train"), own_copy_of_audio(work, "test")
    work.stage(5)
    work.stage(8)
    model = (work.exp / "tiny" / "model.safetensors").read_bytes()

    test_audio.write_bytes(test_audio.read_bytes()[:-2000] + bytes(2000))
    assert kinds(work.stage(5)) == {"dump"}
    assert kinds(work.stage(8)) == {"predict", "score"}

    train_audio.write_bytes(train_audio.read_bytes()[:-2000] + bytes(2000))
    assert "run from --stage 5" in work.failure(7)
    assert kinds(work.stage(5)) == {"front_end", "dump", "train"}
    assert (work.exp / "tiny" / "model.safetensors").read_bytes() != model


def test_ten_jobs_for_nine_utterances_are_nine(work):
    tasks = work.stage(2, "--nj", 10, "--train-set", "valid")
    assert tasks == [("front_end", 1), *(("dump", number) for number in range(1, 10))]


def test_an_empty_set_is_called_empty(work):
    for table in (work.work_dir / "data" / "test").iterdir():
        table.write_text("")
    assert "data/test is empty" in work.failure(2, "--nj", 10)


def test_a_truncated_wav_is_named_before_any_job(work):
    audio = own_copy_of_audio(work, "test")
    audio.write_bytes(audio.read_bytes()[: audio.stat().st_size // 2])
    assert work.stage(2, code=1) == [] and f"{audio} is truncated" in work.error


def test_a_failed_task_stops_the_recipe_and_only_it_is_run_again(work):
    work.stage(2, "--test-sets", "valid")
    data = DataDir.load(work.work_dir / "data" / "test")
    data.tables["ema.scp"][data.utterances[0]] = f"{work.work_dir}/lost.ark:9"
    data.save(data.path, overwrite=True)
    said = run_sh(*QUICK, "--work-dir", work.work_dir, "--stage", 2, code=1)
    assert "task 1 failed" in said.splitlines()[-1] and "lost.ark" in said.splitlines()[-1]
    assert "Stage 3" not in said
    assert work.stage(5, code=1) == [("dump", 1)]
