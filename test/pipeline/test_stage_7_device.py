from pathlib import Path
from unittest import mock

import pytest
from recipe_runs import DEMO, TINY, InProcess

from aaitk.errors import AaitkError
from aaitk.pipeline import jobs
from aaitk.pipeline.plan import Request


def test_with_ngpu_stage_7_asks_for_one_gpu_and_uses_it(tmp_path_factory, tmp_path, capsys):
    (work := InProcess(tmp_path_factory, capsys)).stage(5)
    (experiment,) = Request(DEMO, work.work_dir, str(TINY)).experiments()
    job = jobs.Job(experiment=experiment, resources=jobs.Resources(ngpu=2))
    with mock.patch.object(jobs, "submit") as submit:
        jobs.run_jobs("predict", [job], [False], tmp_path)
    assert submit.call_args.kwargs["gpus"] == 1
    with mock.patch("torch.cuda.device_count", return_value=0), pytest.raises(AaitkError, match="cannot run on cuda"):
        jobs.do_job("predict", Path(submit.call_args.args[2][-2]), 1)
