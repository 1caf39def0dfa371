"""Follows docs/extending.md in an empty folder, with jobs that inherit no variable and start in another directory."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml
from recipe_runs import DEMO, REPOSITORY

import aaitk
from aaitk.__main__ import main
from aaitk.errors import AaitkError

BARE_LAUNCHER = '#!/bin/sh\ncd / && exec env -u AAITK_PLUGINS aaitk run "$@"\n'
QUICKLY = "--stage 1 --cmd ./bare.sh --nj 1 --set train.max_epochs=1 --set features.vtln=false --set network.width=16"
TAKE = DEMO / "corpus" / "large" / "large_001.flac"


def test_the_page_adds_a_core_a_loss_a_front_end_and_a_corpus(tmp_path, own_files, capsys):
    script = []
    page = (REPOSITORY / "docs" / "extending.md").read_text()
    for language, block in re.findall(r"^```(sh|python|yaml)\n(.*?)\n```$", page, re.MULTILINE | re.DOTALL):
        if language == "sh":
            script.append(re.sub(r"(?m)^\S+/run\.sh", rf"\g<0> {QUICKLY}", block))
        else:
            script.append(f"echo {shlex.quote(block)} >{block.splitlines()[0].removeprefix('# ')}")
    (tmp_path / "bare.sh").write_text(BARE_LAUNCHER)
    (tmp_path / "bare.sh").chmod(0o755)
    env = os.environ | {"PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])}
    subprocess.run(["bash", "-ec", "\n".join(script)], cwd=tmp_path, env=env, check=True)

    experiments = [tmp_path / f"words/exp/glu_try_network.gap={gap}" for gap in (1, 3)]
    config = yaml.safe_load((experiments[1] / "config.yaml").read_text())
    assert (config["network"]["gap"], config["loss"]["type"], config["loss"]["delta"]) == (3, "huber", 0.5)
    assert main(["compare", *map(str, experiments)]) == 0  # with none of the files named
    assert capsys.readouterr().out.count("| glu_try_network.gap=3 ") == 1
    with pytest.raises(AaitkError, match="front end 'fbank' is not installed; put the path of fbank.py in AAITK_"):
        aaitk.load(tmp_path / "glu.onnx")

    own_files("fbank.py", (tmp_path / "mine/fbank.py").read_text())
    exported = aaitk.load(tmp_path / "glu.onnx").invert(TAKE).values
    own_files("glu.py", (tmp_path / "mine/glu.py").read_text())
    narrow, wide = (aaitk.load(each / "model.safetensors") for each in experiments)
    np.testing.assert_allclose(exported, wide.invert(TAKE).values, atol=1e-3)
    assert not np.allclose(exported, narrow.invert(TAKE).values, atol=1e-2)
    assert wide.card.input_dim == 3 * 20 and wide.card.plug_ins.keys() == {"core glu", "front end fbank"}
    assert wide.card.trained_on[0].corpus == "words" and set(wide.speakers) == {"small", "medium"}
