"""run.sh's options. Where only their spelling matters, a stand-in for `aaitk` records what the template passes on."""

import shlex
import shutil

import pytest
import torch
from recipe_runs import DEMO, TINY, run_sh

from aaitk.errors import AaitkError
from aaitk.pipeline.plan import Request

DOCUMENTED = "stage stop-stage conf set sweep tag corpus-dir work-dir nj ngpu cmd train-set valid-set test-sets split"


@pytest.fixture
def calls(tmp_path):
    """Runs run.sh and returns the arguments of each call of `aaitk`."""
    (tmp_path / "aaitk").write_text('#!/bin/bash\nprintf "%q " "$@" >>"$0.calls"; echo >>"$0.calls"\n')
    (tmp_path / "aaitk").chmod(0o755)

    def run(*options, **environment):
        (tmp_path / "aaitk.calls").write_text("")
        run_sh(*options, cwd=tmp_path, env={"PATH": f"{tmp_path}:/usr/bin:/bin", **environment})
        made = map(shlex.split, (tmp_path / "aaitk.calls").read_text().splitlines())
        return [call for call in made if "--help" not in call]  # by which path.sh sees that aaitk can train

    return run


def test_help_lists_every_option():
    said = run_sh("--help")
    assert [name for name in DOCUMENTED.split() if f"--{name}" not in said] == []


def test_the_range_of_stages_is_inclusive(calls):
    assert [call[1] for call in calls("--stage", 3, "--stop-stage", 5)] == ["check", "3", "4", "5"]


def test_dash_underscore_and_equals_are_the_same(calls):
    plain = calls("--stop-stage", 2, "--work-dir", "a b", "--set", "seed=1")
    assert calls("--stop_stage=2", "--work_dir", "a b", "--set=seed=1") == plain


def test_every_value_arrives_as_typed(calls, tmp_path):
    values = {"conf": "my conf.yaml", "tag": "$(false) 'x'", "nj": "3", "ngpu": "2", "cmd": "run.pl --mem 4G"}
    values |= {"train-set": "a", "valid-set": "b", "test-sets": "c d", "set": "network.splice=[-1, 0]"}
    options = [word for name, value in values.items() for word in (f"--{name}", value)]
    check, prepare = calls(*options, "--set", "seed=1", "--stage=1", "--stop-stage=1", "--corpus-dir", "my corpus")
    assert {f"--{name}={value}" for name, value in values.items()} | {"--set=seed=1"} <= set(check)
    assert prepare[:4] == ["prepare", "demo", "my corpus", str(DEMO / "data")]


def test_a_work_directory_may_be_relative_or_start_with_a_tilde(calls, tmp_path):
    assert f"--work-dir={tmp_path}/w" in calls("--work-dir", "w")[0]
    assert "--work-dir=/home/a b/w" in calls("--work-dir=~/w", HOME="/home/a b")[0]


def test_the_environment_sets_no_option(calls):
    assert calls(stage="5", tag="x", work_dir="/x", train_set="y", nj="7", cmd="false") == calls()


@pytest.mark.parametrize(
    ("options", "code", "message"),
    [
        (["--stgae", "1"], 2, "unknown option --stgae"),
        (["--recipe-dir=x"], 2, "unknown option --recipe-dir"),
        (["--stage"], 2, "--stage needs a value"),
        (["--stage", "two"], 2, "whole numbers"),
        (["5"], 2, "unexpected argument 5"),
        (["--nj", "0"], 1, "nj"),
        (["--conf", "absent.yaml"], 1, "there is no config absent.yaml"),
        (["--set", "train.max_epoch=1"], 1, "max_epochs"),
        pytest.param(
            ["--ngpu", "1"],
            1,
            "finds 0 CUDA devices; use --ngpu 0",
            marks=pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU"),
        ),
    ],
)
def test_a_mistake_gets_one_line_before_any_work(tmp_path, options, code, message):
    (line,) = run_sh("--work-dir", tmp_path, *options, code=code).splitlines()
    assert message in line
    assert not list(tmp_path.iterdir())


def test_a_relative_config_is_sought_here_then_in_the_recipe_then_in_the_template(tmp_path, monkeypatch):
    def seed():
        return Request(tmp_path / "recipe", tmp_path, "conf/dnn.yaml").experiments()[0].system.seed

    monkeypatch.chdir(tmp_path)
    assert seed() == 0
    for number, folder in enumerate([tmp_path / "recipe" / "conf", tmp_path / "conf"], 1):
        folder.mkdir(parents=True)
        (folder / "dnn.yaml").write_text(f"seed: {number}")
        assert seed() == number


@pytest.mark.parametrize(
    ("assignments", "tag", "name"),
    [
        ([], "", "tiny"),
        (["seed=3"], "mine", "tiny_mine"),
        (["seed=3", "train.batch_size=4"], "", "tiny_seed=3_train.batch_size=4"),
        ([], "../up and out", "tiny_..-up-and-out"),
    ],
)
def test_the_folder_is_named_by_the_tag_or_else_by_what_is_set(tmp_path, assignments, tag, name):
    (experiment,) = Request(DEMO, tmp_path, str(TINY), assignments, tag=tag).experiments()
    assert experiment.folder == tmp_path / "exp" / name
    assert experiment.system.seed == (3 if assignments else 0)


def test_a_config_cannot_take_the_name_of_a_shared_folder(tmp_path):
    with pytest.raises(AaitkError, match="exp/align would have two uses"):
        Request(DEMO, tmp_path, str(shutil.copy(TINY, tmp_path / "align.yaml"))).experiments()
