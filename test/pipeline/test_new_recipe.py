import os
import subprocess

import pytest

from aaitk.pipeline import new_recipe as module


@pytest.fixture
def installed(repository, tmp_path, monkeypatch):
    """Recipes as a wheel leaves them, not executable, with a template that only says what it was given."""
    egs = tmp_path / "site $packages" / "egs"
    files = {
        "TEMPLATE/aai.sh": 'printf "%s\\n" "$recipe_dir" "$corpus_dir" "$(command -v aaitk)"',
        "demo/run.sh": (repository / "egs" / "demo" / "run.sh").read_text(),
        "demo/README.md": "[Splits](../../docs/corpora.md#splits), [scores](RESULTS.md), [words](corpus/text).",
        "demo/corpus/text": "",
        "demo/exp/train.log": "",
    }
    for name, text in files.items():
        (egs / name).parent.mkdir(parents=True, exist_ok=True)
        (egs / name).write_text(text)
    monkeypatch.setattr(module, "recipes_folder", lambda: egs)


def test_a_copy_finds_the_template_the_program_and_the_corpus(installed, tmp_path):
    copy, corpus = tmp_path / "my copy", tmp_path / "it's $(here)"
    copy.mkdir()
    corpus.mkdir()
    module.new_recipe(copy, "demo", corpus)
    assert sorted(path.name for path in copy.glob("[!.]*")) == ["README.md", "corpus", "run.sh"]
    lines = subprocess.check_output([copy / "run.sh"], env={"PATH": os.defpath}, text=True).splitlines()
    assert lines[:2] == [str(copy), str(corpus)]
    assert os.access(lines[2], os.X_OK)


def test_a_copy_has_no_link_to_what_stayed_behind(installed, tmp_path):
    module.new_recipe(tmp_path / "copy", "demo")
    assert (tmp_path / "copy" / "README.md").read_text() == (
        "Splits (`docs/corpora.md` in aaitk's source), scores (`egs/demo/RESULTS.md` in aaitk's source), "
        "[words](corpus/text)."
    )


def test_a_folder_in_use_is_left_alone(installed, tmp_path, run_main):
    assert "not an empty folder" in run_main("new-recipe", "--from=demo", tmp_path, code=1)
    assert not (tmp_path / "run.sh").exists()
