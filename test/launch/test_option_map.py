from pathlib import Path

import pytest

from aaitk.errors import AaitkError
from aaitk.launch.request import parse_request
from aaitk.launch.slurm import translated

LAB_MAP = """
command sbatch --comment "speech lab"  # for the accounts
option mem=* --mem-per-cpu $0
option mem=0
default gpu=0
option gpu=0 -p short
option gpu=* -p cards --gres=gpu:$0
option partition=* -p $0
"""


@pytest.fixture(autouse=True)
def in_a_fresh_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def translate(options, text=LAB_MAP):
    Path("lab.conf").write_text(text)
    return translated(parse_request(["--config=lab.conf", *options.split(), "a.log", "true"]))


@pytest.mark.parametrize(
    "options, words",
    [
        ("", "-p short"),
        ("--mem 0 --max-jobs-run 3", "-p short"),
        ("--gpu 2 --mem 4G", "--mem-per-cpu 4G -p cards --gres=gpu:2"),
        ("--partition long --gpu 0", "-p short -p long"),
    ],
)
def test_exact_values_beat_wildcards_and_defaults_fill_in(options, words):
    assert translate(options) == ["sbatch", "--comment", "speech lab", *words.split()]


def test_an_option_without_a_rule_is_refused():
    with pytest.raises(AaitkError, match="lab.conf has no rule for --num-threads 2; add .*num_threads=\\*"):
        translate("--num-threads 2")


@pytest.mark.parametrize(
    "text, message",
    [
        ("option mem=0", "command sbatch"),
        ("command sbatch\noption mem --mem $0", "line 2: expected"),
        ("command sbatch 'oops", "line 1: no closing quotation"),
        ("command sbatch\ndefault num_threads=many", "whole number"),
    ],
)
def test_a_broken_map_is_explained(text, message):
    with pytest.raises(AaitkError, match=message):
        translate("", text)


def test_the_nearest_map_wins_also_when_saved_on_windows(tmp_path, monkeypatch):
    monkeypatch.delenv("AAITK_SLURM_CONF", raising=False)
    assert translated(parse_request(["a.log", "true"]))[0] == "sbatch"
    (tmp_path / "conf").mkdir()
    monkeypatch.setenv("AAITK_SLURM_CONF", "site.conf")
    for name, config in [("site.conf", []), ("conf/slurm.conf", []), ("given.conf", ["--config=given.conf"])]:
        (tmp_path / name).write_text(f"command {name}\n\n", encoding="utf-8-sig", newline="\r\n")
        assert translated(parse_request([*config, "a.log", "true"])) == [name]
