import platform
import resource

import numpy as np
import pytest
import torch
from toy_training import toy

from aaitk.training import workers
from aaitk.training.workers import threads_suited_to, tuned_for_training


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


@pytest.mark.usefixtures("two_threads")
@pytest.mark.parametrize(("frames", "threads"), [(100, 1), (1_000_000, 2)])
def test_a_small_batch_gets_one_thread(tmp_path, frames, threads):
    network = toy({}, tmp_path / "unused")[0].network
    with threads_suited_to(network, [{"features": np.empty((frames, 0))}] * 9, batch_size=4):
        assert torch.get_num_threads() == threads
    assert torch.get_num_threads() == 2


@pytest.mark.usefixtures("two_threads")
def test_a_small_lstm_runs_on_one_thread_in_both_passes(tmp_path, monkeypatch):
    monkeypatch.setattr(workers, "LEAST_WORK_A_THREAD", 1)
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
