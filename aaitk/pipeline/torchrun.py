"""The torchrun command that spreads one training job over processes and nodes."""

import os
import sys
from collections.abc import Sequence

from aaitk.errors import AaitkError
from aaitk.pipeline.jobs import Resources


def torchrun_command(resources: Resources, aaitk_arguments: Sequence[str]) -> list[str]:
    python = [sys.executable, "-P", "-m"]
    options = [f"--nnodes={resources.nodes}", f"--nproc-per-node={resources.processes}"]
    if resources.nodes == 1:
        options += ["--rdzv-backend=c10d", "--rdzv-endpoint=localhost:0", "--local-addr=localhost"]
    elif "SLURM_NODEID" in os.environ and "MASTER_ADDR" in os.environ:  # the launcher names the first node
        names = {"node-rank": "SLURM_NODEID", "master-addr": "MASTER_ADDR", "master-port": "MASTER_PORT"}
        options += [f"--{option}={os.environ[variable]}" for option, variable in names.items()]
    else:
        raise AaitkError('--nodes needs Slurm; use --cmd "aaitk run --backend slurm"')
    return [*python, "torch.distributed.run", *options, "--no-python", *python, "aaitk", *aaitk_arguments]
