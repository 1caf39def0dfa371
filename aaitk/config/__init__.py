"""Typed settings and the YAML they come from, and where the recipes are."""

from pathlib import Path


def recipes_folder() -> Path:
    """`egs`: inside the package when it was installed from a wheel, beside it in a checkout."""
    package = Path(__file__).resolve().parents[1]
    return package / "egs" if (package / "egs").is_dir() else package.parent / "egs"
