from pathlib import Path
from unittest import mock

import pytest
from recipe_runs import DEMO, TINY, InProcess

from aaitk.errors import AaitkError
from aaitk.pipeline import stages
from aaitk.pipeline.experiment import Resources
from aaitk.pipeline.plan import Request


def test_with_ngpu_stage_7_asks_for_one_gpu_and_uses_it(tmp_path_factory, tmp_path, capsys):
    (work := InProcess(tmp_path_factory, capsys)).stage(5)
    (experiment,) = Request(DEMO, work.work_dir, str(TINY), resources=Resources(ngpu=2)).experiments()
    with mock.patch.object(stages, "submit") as submit:
        stages.run_jobs("predict", [experiment], [False], tmp_path)
    assert submit.call_args.kwargs["gpus"] == 1
    with mock.patch("torch.cuda.device_count", return_value=0), pytest.raises(AaitkError, match="cannot run on cuda"):
        stages.do_job("predict", Path(submit.call_args.args[2][-2]), 1)
