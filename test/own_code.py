"""A user's own files, in a folder that AAITK_PLUGINS names."""

import sys

import pytest
from edited_code import forget_code

from aaitk.config import plug_ins


@pytest.fixture
def own_files(tmp_path, monkeypatch):
    """Writes one, and has aaitk meet the folder as a new process would."""
    folder = tmp_path / "my code"
    folder.mkdir()
    monkeypatch.setenv("AAITK_PLUGINS", str(folder))
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)  # which would miss an edit within the same second

    def forget():
        for name, module in list(sys.modules.items()):
            if str(vars(module).get("__file__")).startswith(str(tmp_path)):
                del sys.modules[name]
        plug_ins._find.cache_clear()
        forget_code()

    def write(name, text):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
        forget()
        return folder / name

    yield write
    forget()
