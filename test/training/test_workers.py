import os
import subprocess
import sys

import pytest
import torch
import toy_training
from slurm_fixture import two_free_ports
from toy_training import CASES, outcome, toy

from aaitk.errors import AaitkError
from aaitk.training.workers import require_gpus


@pytest.fixture(scope="module")
def ranks(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    meeting = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": two_free_ports()[0]}
    environment = os.environ | meeting | {"OMP_NUM_THREADS": "1"}
    argv = [sys.executable, "-P", toy_training.__file__, folder]
    processes = [subprocess.Popen(argv, env=environment | {"SLURM_NODEID": rank}) for rank in "01"]
    try:
        assert [process.wait(300) for process in processes] == [0, 0]
    finally:
        for process in processes:
            process.kill()
    return [torch.load(folder / f"rank{rank}.pt") for rank in "01"]


@pytest.mark.parametrize("case", CASES)
def test_two_processes_take_the_steps_of_one(ranks, case, tmp_path):
    alone = outcome(*toy(CASES[case], tmp_path / "unused"))
    torch.testing.assert_close(ranks[0][case], ranks[1][case], rtol=0, atol=0)
    torch.testing.assert_close(ranks[0][case], alone, rtol=1e-4, atol=1e-5)


def test_a_gpu_whose_driver_is_too_old_does_not_count(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(AaitkError, match="finds 0 CUDA devices"):
        require_gpus(1)
