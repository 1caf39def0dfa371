"""A copy of aaitk's source from which keys are computed, so that a test can edit it. The real code still runs."""

import shutil

import pytest

from aaitk.io import source_code


def forget_code():
    """Have the files read again, as a new process would."""
    source_code.code_key.cache_clear()


@pytest.fixture
def edit_code(tmp_path_factory, monkeypatch):
    copy = tmp_path_factory.mktemp("code") / "aaitk"
    shutil.copytree(source_code.PACKAGE, copy, ignore=shutil.ignore_patterns("__pycache__", "ready"))
    monkeypatch.setattr(source_code, "PACKAGE", copy)

    def append(name, text="EDITED = True\n"):
        with (copy / name).open("a", encoding="utf-8") as file:
            file.write(text)
        forget_code()

    forget_code()
    yield append
    forget_code()
