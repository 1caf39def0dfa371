"""From what a user gives as MODEL to a file: a path, a ready model's name, or an address on the hub."""

import difflib
import os
import re
from pathlib import Path

from aaitk.audio.recording import begins_like_a_recording
from aaitk.errors import AaitkError, logger
from aaitk.io import hub

READY_FOLDER = Path(__file__).resolve().parents[1] / "ready"
READY = ("general", "mini")
START_WEIGHTS = ("light_start", "mini")  # what `train.init: auto` chooses from
HUB_FILE = "model.safetensors"
CHOICES = f"{', '.join(READY)}, a model file, or hf://OWNER/NAME"


def find_model(model: str | os.PathLike[str]) -> Path:
    """A file that exists is always meant. A folder, such as one of results called `general`, hides nothing."""
    if not isinstance(model, str | os.PathLike):
        raise AaitkError(f"a model is opened by its name, not by a {type(model).__name__}; give {CHOICES}")
    name, path = os.fspath(model), Path(model)
    if address := re.fullmatch("hf:/*(.*)", name, re.IGNORECASE):  # a Path keeps only one of the slashes
        return _from_hub(name, address[1])
    if not path.exists():
        path = Path(os.path.expanduser(name))  # noqa: PTH111  no shell does it in YAML, or after `train.init=`
    is_ready = name.lower() in (*READY, *START_WEIGHTS)
    if begins_like_a_recording(path):
        raise AaitkError(f"{name} is a recording, not a model; in its place give {CHOICES}")
    if path.is_file():
        if is_ready:
            logger.warning("Using the file ./%s; rename it if you mean the ready model of that name", name)
        return path
    if is_ready:
        return READY_FOLDER / f"{name.lower()}.safetensors"
    if (path / HUB_FILE).is_file():
        raise AaitkError(f"{name} is a folder; give {path / HUB_FILE}")
    if path.is_dir():
        raise AaitkError(f"{name} is a folder, not a model; {_suggestion(name)}")
    raise AaitkError(f"there is no model file {name}; {_suggestion(name)}")


def name_of(path: Path) -> str:
    """What results call the model in this file. They may be shared, so it is never a whole path."""
    path = path.absolute()
    if path.parent.resolve() == READY_FOLDER:
        return path.stem
    if downloaded := re.search(r"/models--([^/]+?)--([^/]+)/snapshots/", path.as_posix()):
        return f"hf://{downloaded[1]}/{downloaded[2]}"
    return f"{path.parent.name}/{path.name}" if path.name == HUB_FILE else path.name


def _suggestion(name: str) -> str:
    if page := re.fullmatch(r"(?:https?:/+)?(?:huggingface|hf)\.co/([^/]+/[^/]+).*", name):
        return f"did you mean hf://{page[1]}?"
    if "/" not in name and (near := difflib.get_close_matches(Path(name).stem.lower(), READY, n=1, cutoff=0.7)):
        return f"did you mean {near[0]}?"
    return f"give {CHOICES}"


def _from_hub(name: str, address: str) -> Path:
    """A branch is looked up each time, so that a newer model is noticed. A commit cannot change."""
    repository, _, given = address.rstrip("/").partition("@")
    if repository.count("/") != 1 or not hub.is_repository_name(repository):
        raise AaitkError(f"{name} is not an address on the hub; write hf://OWNER/NAME, or hf://OWNER/NAME@REVISION")
    revision = given or None
    earlier = hub.cached(repository, HUB_FILE, revision)
    if earlier and earlier.parent.name == revision:
        return earlier
    try:
        return hub.download(repository, HUB_FILE, revision)
    except hub.HubUnreachable as cause:
        if not earlier:
            raise AaitkError(f"{name}: {cause}; connect to the internet once, or use the model `mini`") from cause
        logger.info("%s: %s, so the copy from an earlier download is used", name, cause)
        return earlier
    except hub.NoSuchFile as cause:
        raise AaitkError(f"{name} has no {HUB_FILE}; give a repository that `aaitk publish` made") from cause
    except hub.HubRefusal as cause:
        raise AaitkError(f"{name}: {cause}; check the address, and for a private model run `hf auth login`") from cause
