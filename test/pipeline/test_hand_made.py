"""A recipe runs again with no --overwrite, and loses nothing that a user made in its work folder."""

import logging

from recipe_runs import InProcess

from aaitk.__main__ import main


def test_edited_files_are_set_aside_and_the_recipes_own_are_not(tmp_path_factory, tmp_path, capsys, caplog):
    caplog.set_level(logging.INFO, "aaitk")
    recipe = InProcess(tmp_path_factory, capsys)
    folder = recipe.exp / "dnn_mtl_t"

    def run(seed):
        options = "--conf=dnn_mtl", "--tag=t", "--set=network.width=8", "--set=train.max_epochs=1", f"--set=seed={seed}"
        for stage in (3, 5, 8):
            recipe.stage(stage, *options)

    run(1)
    run(2)
    assert not list(recipe.exp.rglob(".backup"))

    mine = [folder / name for name in ("RESULTS.md", "config.yaml", "model.safetensors", "test/channels")]
    mine += [folder / "test" / "deviations.xlsx", recipe.exp / "align" / "phones.ctm"]
    for path in mine:
        path.write_text(f"my {path.name}")
    run(1)
    kept = {path.parent / ".backup" / "1" / path.name: f"my {path.name}" for path in mine}
    assert {path: path.read_text() for path in recipe.exp.rglob(".backup/*/*")} == kept
    assert all(str(path) in caplog.text for path in kept)

    results = (folder / "RESULTS.md").read_text()
    assert [main(["compare", str(folder), "--out", str(out)]) for out in (tmp_path, tmp_path, folder)] == [0, 0, 1]
    assert (folder / "RESULTS.md").read_text() == results
