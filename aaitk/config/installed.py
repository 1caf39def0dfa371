"""The cores, front ends and recipes that are installed. Each is found by its name, so adding one takes no edit."""

from pathlib import Path

from pydantic import AfterValidator

from aaitk.errors import AaitkError


def _modules(package: str) -> list[str]:
    """Looks at file names only: importing a network's module would bring in torch."""
    folder = Path(__file__).resolve().parents[1].joinpath(*package.split(".")[1:])
    return sorted(path.stem for path in folder.glob("[!_]*.py"))


def _file(package: str, name: str) -> str:
    return f"{package.replace('.', '/')}/{name}.py"


def module_of(package: str) -> AfterValidator:
    def check(name: str) -> str:
        if name.lower() not in (choices := _modules(package)):
            raise ValueError(
                f"'{name}' is not installed; choose one of {', '.join(choices)}, or add {_file(package, name.lower())}"
            )
        return name.lower()

    return AfterValidator(check)


def require_installed(role: str, package: str, name: str) -> None:
    """For a model that was trained elsewhere."""
    if name not in _modules(package):
        raise AaitkError(f"its {role} '{name}' is not installed; copy {_file(package, name)} from where it was trained")


def recipes_folder() -> Path:
    """`egs`: inside the package when it was installed from a wheel, beside it in a checkout."""
    package = Path(__file__).resolve().parents[1]
    return package / "egs" if (package / "egs").is_dir() else package.parent / "egs"
