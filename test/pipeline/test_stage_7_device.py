from unittest import mock

import pytest
from recipe_runs import finished_demo

from aaitk.errors import AaitkError
from aaitk.pipeline import jobs
from aaitk.pipeline.experiment import Experiment


def test_with_ngpu_stage_7_asks_for_one_gpu_and_uses_it(tmp_path_factory, tmp_path):
    experiment = Experiment.load(finished_demo(tmp_path_factory).work_dir / "exp" / "tiny")
    job = jobs.Job(experiment=experiment, resources=jobs.Resources(ngpu=2))
    with mock.patch.object(jobs, "submit") as submit:
        jobs.run_jobs("predict", [job], [False], tmp_path)
    assert submit.call_args.kwargs["gpus"] == 1
    with mock.patch("torch.cuda.device_count", return_value=0), pytest.raises(AaitkError, match="cannot run on cuda"):
        jobs.do_job("predict", job)
