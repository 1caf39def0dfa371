"""A key for a module that does not exist never changes, so a moved module must not keep its old name here."""

from importlib.util import find_spec

import pytest

from aaitk.config.system import System
from aaitk.pipeline import stage_code


@pytest.mark.parametrize("settings", [{}, {"targets": {"source": "rules"}}, {"gvp": {}, "network": {"bottleneck": 8}}])
def test_every_name_is_a_module(monkeypatch, settings):
    names = set()

    def note(*modules, leaving_out=()):
        names.update(modules, leaving_out)
        return ""

    monkeypatch.setattr(stage_code, "code_key", note)
    system = System.model_validate(settings)
    for key in (
        stage_code.front_end,
        stage_code.features,
        stage_code.targets,
        stage_code.training,
        stage_code.assembly,
    ):
        key(system)
    stage_code.labels()
    stage_code.evaluation()
    assert {"aaitk.pipeline.dump", "aaitk.io.atomic"} < names
    assert [name for name in names if find_spec(name) is None] == []
