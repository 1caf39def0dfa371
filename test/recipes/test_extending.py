"""Follows docs/extending.md in a copy of the checkout."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from recipe_runs import REPOSITORY

from aaitk.inference.migration import MIGRATIONS
from aaitk.io.bundle import load_bundle

ONE_EPOCH = " --stop-stage 5 --threads 1 --nj 1 --set train.max_epochs=1 --tag new"


def test_the_page_adds_a_model_a_front_end_and_a_corpus(tmp_path):
    results = shutil.ignore_patterns("data", "dump", "exp", "downloads")
    shutil.copytree(REPOSITORY / "aaitk", tmp_path / "aaitk")
    for part in ("egs/TEMPLATE", "egs/demo", "utils"):
        shutil.copytree(REPOSITORY / part, tmp_path / part, ignore=results)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    env = os.environ | {"PATH": path, "PYTHONPATH": str(tmp_path)}

    page = (REPOSITORY / "docs" / "extending.md").read_text()
    for language, block in re.findall(r"^```(\w+)\n(.*?)\n```$", page, re.MULTILINE | re.DOTALL):
        if language == "sh":
            subprocess.run(["bash", "-ec", block + ONE_EPOCH], cwd=tmp_path, env=env, check=True)
        else:
            (tmp_path / block.splitlines()[0].removeprefix("# ")).write_text(block)

    def card(experiment):
        return load_bundle(tmp_path / experiment / "model.safetensors", "model", "", MIGRATIONS)[0]["card"]

    assert card("egs/demo/exp/glu_new")["system"]["networks"][0]["type"] == "glu"
    assert card("egs/demo/exp/demo_new")["input_dim"] == 3 * 23
    assert card("words/exp/demo_new")["trained_on"][0]["corpus"] == "words"

    front_end = tmp_path / "aaitk/features/types/fbank.py"
    front_end.write_text(front_end.read_text().replace("np.log(", "np.log10("))
    words = "aaitk invert egs/demo/exp/demo_new/model.safetensors egs/demo/corpus/small --out out"
    refusal = subprocess.run(words.split(), cwd=tmp_path, env=env, capture_output=True, text=True)
    assert refusal.returncode == 1 and "fbank.py computes something else" in refusal.stderr
    assert list(card("egs/demo/exp/glu_new")["plug_ins"]) == ["core glu"]
