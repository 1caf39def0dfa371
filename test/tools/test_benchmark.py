import functools
import importlib
import sys
import time

import pytest

from aaitk.errors import AaitkError


@pytest.fixture
def measure(repository, monkeypatch):
    monkeypatch.syspath_prepend(repository / "tools" / "benchmark")
    return importlib.import_module("measure")


def test_a_command_is_charged_for_its_children_and_its_sleep(measure):
    ballast = b"x" * 200_000_000  # the parent's memory must not count
    child = "import time; block = b'x' * 100_000_000; time.sleep(0.3)"
    result = measure.measure_command(["sh", "-c", '"$0" -c "$1"; true', sys.executable, child])
    assert 100 < result.peak_mb < 140 < len(ballast) / 1e6
    assert 0 < result.cpu_seconds < result.seconds - 0.25


def test_a_call_is_timed_by_both_clocks(measure):
    result = measure.measure_call(functools.partial, time.sleep, 0.2)
    assert result.cpu_seconds < 0.1 < 0.2 <= result.seconds


def test_a_failed_command_gives_no_figure(measure):
    with pytest.raises(AaitkError, match="broken"):
        measure.measure_command(["sh", "-c", "echo bro''ken; false"])


def test_the_table_has_the_fastest_times_and_the_highest_peaks(measure):
    slow = iter([measure.Measurement(8, 7, 10), measure.Measurement(6, 5, 9)])
    fast = iter([measure.Measurement(2, 1, 30), measure.Measurement(3, 2, 40)])
    comparison = measure.compare("work", "a | b", slow.__next__, fast.__next__, repeats=2)
    row = measure.markdown_table([comparison]).splitlines()[-1]
    assert row == "| work | a \\| b | **3.00x** | 6.00 → 2.00 | 5.00 → 1.00 | 10 → 40 |"


@pytest.mark.usefixtures("kaldi")
def test_the_mfcc_benchmark_runs(measure, monkeypatch, tmp_path):
    bench = importlib.import_module("mfcc_bench")
    monkeypatch.setattr(bench, "SECONDS", 15)
    (comparison,) = bench.run(measure.Options(None, threads=1, repeats=1, scratch=tmp_path))
    assert comparison.speed_up > 0
    assert (tmp_path / "aaitk.ark").stat().st_size == (tmp_path / "kaldi.ark").stat().st_size > 14 * 100 * 39 * 4
