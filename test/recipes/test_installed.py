import os
import shutil
import subprocess
import sys

from recipe_runs import QUICK, REPOSITORY, run_sh


def test_a_wheel_holds_all_that_a_recipe_needs(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    for part in ("aaitk", "egs", "utils"):
        results = shutil.ignore_patterns(*(() if part == "aaitk" else ("data", "dump", "exp", "downloads")))
        shutil.copytree(REPOSITORY / part, source / part, ignore=results)
    for name in ("setup.py", "pyproject.toml"):
        shutil.copy(REPOSITORY / name, source)
    offline = "--no-deps", "--no-build-isolation", "--no-index"
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", *offline, "--target", site, source], check=True)
    shutil.rmtree(source)

    def aaitk(*words):
        subprocess.run([site / "bin" / "aaitk", *words], env=os.environ | installed, cwd=tmp_path, check=True)

    installed, recipe = {"PYTHONPATH": str(site)}, tmp_path / "my recipe"
    aaitk("new-recipe", "--from", "demo", recipe)
    assert str(site / "aaitk" / "egs" / "TEMPLATE") in (recipe / "run.sh").read_text()
    run_sh(*QUICK, recipe=recipe, cwd=tmp_path, env=installed)
    aaitk("invert", recipe / "exp" / "tiny" / "model.safetensors", recipe / "corpus" / "small", "--out", "out")
    assert len(list(tmp_path.glob("out/*.csv"))) == 30

    def shipped(egs):
        return {
            path.relative_to(egs)
            for pattern in ("*/*.sh", "*/*.yaml", "*/conf/**/*", "*/local/*")
            for path in egs.glob(pattern)
            if path.name != "__pycache__"  # pip compiles what it installs
        }

    assert shipped(site / "aaitk" / "egs") == shipped(REPOSITORY / "egs")
