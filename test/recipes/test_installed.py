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
    offline = "--no-deps", "--no-build-isolation", "--no-index", "--no-compile"
    subprocess.run([sys.executable, "-m", "pip", "install", "-q", *offline, "--target", site, source], check=True)
    shutil.rmtree(source)

    def aaitk(*words):
        subprocess.run([site / "bin" / "aaitk", *words], env=os.environ | installed, cwd=tmp_path, check=True)

    installed, recipe = {"PYTHONPATH": str(site)}, tmp_path / "my recipe"
    aaitk("new-recipe", "--from", "demo", recipe)
    assert str(site / "aaitk" / "egs" / "TEMPLATE") in (recipe / "run.sh").read_text()
    run_sh(*QUICK, "--stop-stage", 2, recipe=recipe, cwd=tmp_path, env=installed)
    assert list(recipe.glob("dump/targets-*/targets.scp"))

    def shipped(folder, *patterns):
        files = (path for pattern in patterns for path in folder.glob(pattern) if path.is_file())
        return {path.relative_to(folder) for path in files if "__pycache__" not in path.parts}

    recipes = "*/*.sh", "*/*.yaml", "*/conf/**/*", "*/local/*"
    assert shipped(site / "aaitk" / "egs", *recipes) == shipped(REPOSITORY / "egs", *recipes)
    assert shipped(site / "aaitk", "**/*") > shipped(REPOSITORY / "aaitk", "**/*")
