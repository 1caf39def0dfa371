import subprocess
import sys

import pytest
from edited_code import forget_code

from aaitk.io.source_code import code_key

PLUG_IN = """\ufeffimport first, second as other
import numpy as np
from . import sibling
from ..tools.maths import (  # a comment
    gain,
)
from mine.tools import \\
    continued

WEIGHTS = Path(__file__).with_name("wéights.npy")
RULES = files("mine") / 'rules/rules.yaml'


def compute(name):
    if name: from mine.tools import late
    importlib.import_module("mine.tools.dynamic")
    return np.load(f"{name}.npz"), (HERE / "tables").iterdir(), open("FOLDER/elsewhere/filter.txt")
"""
USED = """first.py second.py mine/__init__.py mine/types/sibling.py mine/tools/maths.py mine/tools/deeper.py
mine/tools/continued.py mine/tools/late.py mine/tools/dynamic.py mine/types/wéights.npy mine/rules/rules.yaml
mine/types/small.npz mine/types/tables/a.bin elsewhere/filter.txt mine/types/plug_in.py""".split()  # noqa: SIM905
UNUSED = ["other.py", "mine/types/another.py", "mine/types/plug_in.py.bak", "mine/types/notes.txt", "mine/large.npz"]


@pytest.fixture
def edit(tmp_path, monkeypatch):
    def append(name, text="edited = True\n"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        with (tmp_path / name).open("a", encoding="utf-8") as file:
            file.write(text)
        forget_code()

    append("mine/types/plug_in.py", PLUG_IN.replace("FOLDER", str(tmp_path)))
    append("mine/tools/maths.py", "from .deeper import *\n")
    for name in USED + UNUSED:
        append(name)
    monkeypatch.syspath_prepend(tmp_path)
    yield append
    forget_code()


@pytest.mark.parametrize("name", USED + UNUSED)
def test_the_key_changes_with_the_helpers_and_data_files_that_are_used_and_no_others(edit, name):
    before = code_key("mine.types.plug_in")
    edit(name)
    assert (code_key("mine.types.plug_in") != before) == (name in USED)


@pytest.mark.parametrize(("name", "is_used"), [("tables/deep/a.bin", True), ("b.npy", True), ("exp/b.npy", False)])
def test_a_lone_file_is_keyed_with_the_subfolders_that_it_names(edit, name, is_used):
    edit("lone.py", 'FILES = HERE / "tables/deep/a.bin", HERE / "b.npy"\n')
    edit(name)
    before = code_key("lone")
    edit(name)
    assert (code_key("lone") != before) == is_used


@pytest.mark.parametrize(
    ("edited", "counts"),
    [
        ("# it's new\ndef f():  # a \"remark\n\n    # more\n    return '#a', 1  # 2\n\n", False),
        ("def f():\n    return '#b', 1\n", True),
        ("def f():\n    return '#a', 2\n", True),
        ("def f():\n    # return '#a', 1\n    pass\n", True),
    ],
)
def test_comments_and_blank_lines_do_not_count(edit, tmp_path, edited, counts):
    edit("lone.py", "def f():\n    return '#a', 1\n")
    before = code_key("lone")
    (tmp_path / "lone.py").unlink()
    edit("lone.py", edited)
    assert (code_key("lone") != before) == counts


def test_the_key_of_a_network_imports_no_torch():
    key = "from aaitk.io.source_code import code_key; code_key('aaitk.nn.cores.tcn')"
    subprocess.run([sys.executable, "-c", f"{key}; import sys; assert 'torch' not in sys.modules"], check=True)
