"""Copying a recipe to a folder of the user's, from where it still finds this installation."""

import posixpath
import re
import shlex
import shutil
import sysconfig
from pathlib import Path

from aaitk.config import recipes_folder
from aaitk.errors import AaitkError, logger
from aaitk.io.atomic import whole_file
from aaitk.io.overwrite import RECORD

# What runs of the original left there, and the results that were measured with it.
NOT_COPIED = {"data", "downloads", "dump", "exp", "RESULTS.md"}
IN_THE_TEMPLATE = re.compile(r'"\$recipe_dir/\.\./(TEMPLATE/[\w./]+)"')
OUTWARD_LINK = re.compile(r"\[([^]]+)]\((\.\./[^)#]+|RESULTS\.md)[^)]*\)")


def recipe_names() -> list[str]:
    return sorted(script.parent.name for script in recipes_folder().glob("*/run.sh"))


def copies(folder: Path, original: str) -> dict[Path, Path]:
    """Each new file, with the one that it copies. run.sh comes last, so a copy that was cut short cannot be run."""
    source = recipes_folder() / original
    entries = (entry for entry in source.iterdir() if entry.name not in NOT_COPIED)
    files = [path for entry in entries for path in (entry, *entry.rglob("*")) if path.is_file() and path.name != RECORD]
    return {folder / path.relative_to(source): path for path in sorted(files, key=lambda path: path.name == "run.sh")}


def new_recipe(folder: Path, original: str, corpus_dir: Path | None = None) -> None:
    if corpus_dir and not corpus_dir.is_dir():
        raise AaitkError(f"{corpus_dir} is not a folder; give the one that holds the recordings")
    for place, path in copies(folder, original).items():
        with whole_file(place) as copy:
            shutil.copyfile(path, copy)  # without the mode, since an installation may be read-only
            if copy.suffix == ".sh":
                _settle_script(copy, corpus_dir if place == folder / "run.sh" else None)
            elif place == folder / "README.md":
                _spell_out_links(copy, original)
    run = f"run {shlex.quote(str(folder.absolute() / 'run.sh'))}"
    steps = [] if corpus_dir else [f"put your recordings in {folder / 'corpus'}"]
    steps += (
        f"describe your recordings in {folder / 'corpus.yaml'}",
        f"{run} --stop-stage 1, and read the quality check",
    )
    logger.info("\n  - ".join([f"Made {folder}. Next:", *steps * (original == "lab"), run]))


def _spell_out_links(path: Path, original: str) -> None:
    """They would lead nowhere from the copy, and an installation has no docs to point them at."""

    def spelt_out(link: re.Match[str]) -> str:
        return f"{link[1]} (`{posixpath.normpath(f'egs/{original}/{link[2]}')}` in aaitk's source)"

    path.write_text(OUTWARD_LINK.sub(spelt_out, path.read_text(encoding="utf-8")), encoding="utf-8")


def _settle_script(path: Path, corpus_dir: Path | None) -> None:
    text = path.read_text(encoding="utf-8")
    text = IN_THE_TEMPLATE.sub(lambda match: shlex.quote(str(recipes_folder() / match[1])), text)
    if corpus_dir:
        text = re.sub(r"(?m)^corpus_dir=.*\n", "", text)
        text = text.replace("\nconf=", f"\ncorpus_dir={shlex.quote(str(corpus_dir.resolve()))}\nconf=", 1)
    if text.startswith("#!"):
        export = f"export PATH={shlex.quote(sysconfig.get_path('scripts'))}:$PATH  # the aaitk that made this"
        text = text.replace("\nrecipe_dir=", f"\n{export}\nrecipe_dir=", 1)
        path.chmod(path.stat().st_mode | 0o111)  # a wheel does not keep this
    path.write_text(text, encoding="utf-8")
