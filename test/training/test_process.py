import platform
import resource

import pytest
import torch

from aaitk.training.process import tuned_for_training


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
