import os
import platform
import resource
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from toy_training import outcome, toy

from aaitk.nn import crowding
from aaitk.nn.crowding import Team, Waiting, best_waiting, gnu_openmp, sharing_cores
from aaitk.training import process
from aaitk.training.process import threads_suited_to, tuned_for_training

needs_cores = pytest.mark.skipif(
    not gnu_openmp() or len(os.sched_getaffinity(0)) < 2, reason="this needs GNU OpenMP on Linux, and two cores"
)


@pytest.fixture
def two_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


def test_denormals_are_flushed_inside_the_block_only():
    small = torch.tensor(1e-30)
    with tuned_for_training():
        inside = (small * 1e-10).item()
    assert inside == 0 < (small * 1e-10).item()


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="the setting is glibc's")
def test_freed_memory_is_reused_without_page_faults():
    def faults_filling(megabytes):
        before = resource.getrusage(resource.RUSAGE_THREAD).ru_minflt
        torch.ones(megabytes * 2**20, dtype=torch.uint8)
        return resource.getrusage(resource.RUSAGE_THREAD).ru_minflt - before

    with tuned_for_training():
        assert min(faults_filling(megabytes) for megabytes in range(48, 40, -1)) < 10


@pytest.mark.parametrize(
    ("threads", "own", "idle", "waiting"),
    [
        (2, 1.9, 0.05, Waiting.SPINNING),
        (2, 1.0, 0.95, Waiting.SPINNING),  # the other programs have ended
        (2, 1.3, 0.0, Waiting.ON_ONE_CORE),
        (8, 3.0, 2.0, Waiting.SLEEPING),
        (1, 0.3, 0.0, Waiting.SPINNING),
    ],
)
def test_threads_spin_only_while_each_has_a_core(threads, own, idle, waiting):
    assert best_waiting(threads, own, idle) is waiting


@needs_cores
@pytest.mark.usefixtures("two_threads")
def test_threads_on_one_core_give_way_to_each_other_and_compute_the_same(tmp_path):
    def trained():
        trainer, train, valid = toy({"network": {"width": 256}, "train": {"max_epochs": 1}}, tmp_path / "unused")
        return outcome(trainer, train, valid)["weights"]

    cores, x = os.sched_getaffinity(0), torch.ones(100_000)
    team, weights = Team(cores, gnu_openmp()), []
    with ThreadPoolExecutor(1) as watcher:
        try:
            watcher.submit(team.wait_by, Waiting.ON_ONE_CORE).result()
            assert len(os.sched_getaffinity(0)) == 1
            start = time.process_time()
            for _ in range(200):
                x.mul_(1)
            assert time.process_time() - start < 0.1  # spinning would take a few milliseconds an operator
            weights.append(trained())
            watcher.submit(team.wait_by, Waiting.SLEEPING).result()
            weights.append(trained())
        finally:
            watcher.submit(team.wait_by, Waiting.SPINNING).result()
    torch.testing.assert_close(*weights, rtol=0, atol=0)


@needs_cores
@pytest.mark.usefixtures("two_threads")
def test_the_load_is_followed_inside_the_block_only(monkeypatch):
    monkeypatch.setattr(crowding, "LOOK_SECONDS", 0.01)
    monkeypatch.setattr(crowding, "best_waiting", lambda *_: Waiting.ON_ONE_CORE)
    cores, deadline = os.sched_getaffinity(0), time.monotonic() + 20
    with sharing_cores():
        while len(os.sched_getaffinity(0)) > 1:
            assert time.monotonic() < deadline
            time.sleep(0.01)
    assert os.sched_getaffinity(0) == cores


@pytest.mark.usefixtures("two_threads")
@pytest.mark.parametrize(("frames", "threads"), [(100, 1), (1_000_000, 2)])
def test_a_small_batch_gets_one_thread(tmp_path, frames, threads):
    network = toy({}, tmp_path / "unused")[0].network
    with threads_suited_to(network, [{"features": np.empty((frames, 0))}] * 9, batch_size=4):
        assert torch.get_num_threads() == threads
    assert torch.get_num_threads() == 2


@pytest.mark.usefixtures("two_threads")
def test_a_small_lstm_runs_on_one_thread_in_both_passes(tmp_path, monkeypatch):
    monkeypatch.setattr(process, "LEAST_WORK_A_THREAD", 1)
    trainer, train, _ = toy({"network": {"type": "blstm"}, "train": {"max_epochs": 1}}, tmp_path / "unused")
    seen, network, lstm = set(), trainer.network.first, torch.lstm

    def note(name, output):
        seen.add((name, torch.get_num_threads()))
        output.register_hook(lambda _: seen.add((name, torch.get_num_threads())))
        return output

    monkeypatch.setattr(torch, "lstm", lambda *args: (note("lstm", lstm(*args)[0]),))
    for name in ("input", "read_out"):
        getattr(network, name).register_forward_hook(lambda *args, name=name: note(name, args[-1]))
    with threads_suited_to(trainer.network, train, batch_size=4):
        trainer.fit(train, None)
    assert seen - {("lstm", 1)} == {("input", 2), ("read_out", 2)}
