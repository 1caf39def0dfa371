"""The torchrun command that spreads one training job over processes and nodes."""

import logging
import os
import signal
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
    return [*python, __name__, *options, "--no-python", *python, "aaitk", *aaitk_arguments]


def main(arguments: Sequence[str]) -> int:
    """torchrun itself, without the tracebacks that would bury a training process's own message."""
    from torch.distributed import run
    from torch.distributed.elastic.multiprocessing import SignalException
    from torch.distributed.elastic.multiprocessing.errors import ChildFailedError

    from aaitk.training.workers import TORCHRUN_PID

    def wind_up(number: int, _frame: object) -> None:
        # torchrun's own handler would let a repeated signal end its wait for the checkpoint.
        signal.signal(number, signal.SIG_IGN)
        raise SignalException("terminated", signal.Signals(number))

    os.environ[TORCHRUN_PID] = str(os.getpid())
    logging.disable(logging.WARNING)
    try:
        signal.signal(signal.SIGTERM, wind_up)
        run.main(["--signals-to-handle=SIGINT,SIGHUP", *arguments])
    except SignalException as stopped:
        return 128 + stopped.sigval
    except ChildFailedError as failed:
        code = failed.get_first_failure()[1].exitcode
        return code if code > 0 else 128 - code
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
