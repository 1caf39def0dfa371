"""Settings whose choices are the modules of a package, so that adding one takes no edit elsewhere."""

from pathlib import Path

from pydantic import AfterValidator


def module_of(package: str) -> AfterValidator:
    """Looks at file names only: importing a network's module would bring in torch."""
    folder = Path(__file__).resolve().parents[1].joinpath(*package.split(".")[1:])

    def check(name: str) -> str:
        choices = sorted(path.stem for path in folder.glob("[!_]*.py"))
        if name.lower() not in choices:
            raise ValueError(f"'{name}' is not one of {', '.join(choices)}")
        return name.lower()

    return AfterValidator(check)
