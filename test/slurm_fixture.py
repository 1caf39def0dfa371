"""The `slurm` fixture: a real one-node cluster on loopback, shared by the whole test session."""

import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

PROGRAMS = ("sbatch", "slurmctld", "slurmd", "munged")


def two_free_ports():
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        return [str(server.getsockname()[1]) for server in (first, second)]


@pytest.fixture(scope="session")
def slurm(repository):
    """Points SLURM_CONF at a running cluster (partition `main`, 4 CPUs, 16 GB), and gives the cluster's folder."""
    if not all(shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin") for name in PROGRAMS):
        pytest.skip("Slurm is not installed (Debian: slurm-wlm and munge)")
    if os.geteuid() != 0:
        pytest.skip("starting a Slurm cluster needs root")
    script = repository / "tools" / "slurm_cluster.sh"
    # Not pytest's folder: munged wants its socket on a short path that everyone can reach.
    with tempfile.TemporaryDirectory(prefix="slurm-") as name, pytest.MonkeyPatch.context() as patch:
        folder = Path(name)
        folder.chmod(0o755)
        subprocess.run([script, "start", folder, *two_free_ports()], check=True)
        patch.setenv("SLURM_CONF", str(folder / "slurm.conf"))
        try:
            yield folder
        finally:
            subprocess.run([script, "stop", folder], check=True)
