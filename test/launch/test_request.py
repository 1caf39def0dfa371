from pathlib import Path
from shlex import split

import pytest

from aaitk.errors import AaitkError
from aaitk.launch.request import Task, parse_request


def test_options_stand_on_both_sides_of_the_range_and_end_at_the_log():
    request = parse_request(split("--mem 2G -V -q all.q N=2:3 -pe smp 4 -sync y --mem=4G a.N.log prog --gpu 1 N"))
    assert request.options == {"mem": "4G", "num_threads": "4"}
    assert request.queue_flags == ["-q", "all.q"]
    assert request.tasks() == [Task(2, Path("a.2.log"), "prog --gpu 1 2"), Task(3, Path("a.3.log"), "prog --gpu 1 3")]


def test_one_number_is_a_range_and_without_one_job_is_just_a_word():
    assert parse_request(split("JOB=7 a.log echo xJOB")).tasks() == [Task(7, Path("a.log"), "echo x7")]
    assert parse_request(split("lr=1/JOB.log echo JOB")).tasks() == [Task(1, Path("lr=1/JOB.log"), "echo JOB")]


def test_the_smallest_limit_on_running_jobs_wins():
    assert parse_request(split("--max-jobs-run 10 -tc 9 --max-jobs-run 20 a.log true")).count("max_jobs_run") == 9


@pytest.mark.parametrize(
    "word, in_bash",
    [("|", "|"), ("$x", "$x"), ("ark:gunzip -c a.gz|", '"ark:gunzip -c a.gz|"'), ('a "b"', "'a \"b\"'"), ("", '""')],
)
def test_words_are_quoted_by_kaldis_rule(word, in_bash):
    assert parse_request(["a.log", "prog", word]).command == f"prog {in_bash}"


@pytest.mark.parametrize(
    "line, message",
    [
        ("", "a log file and a command"),
        ("JOB=1:2 a.JOB.log", "a log file and a command"),
        ("JOB=0:2 a.JOB.log true", "not a task range"),
        ("JOB=3:2 a.JOB.log true", "not a task range"),
        ("JOB=1: a.JOB.log true", "not a task range"),
        ("JOB=1:999999999 a.JOB.log true", "at most 100000"),
        ("JOB=1:2 a.log true", "put JOB in the log's name"),
        ("--num-threads 0 a.log true", "--num-threads takes a whole number"),
        ("--gpu a.log true", "--gpu takes a whole number"),
        ("--mem --gpu 1 a.log true", "--mem needs a value"),
    ],
)
def test_mistakes_are_explained(line, message):
    with pytest.raises(AaitkError, match=message):
        parse_request(line.split())
