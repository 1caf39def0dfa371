"""Where a pretrained encoder's files are: in a folder, or in the Hugging Face cache. Only `fetch` uses the network."""

import hashlib
import json
from pathlib import Path
from typing import Any

from aaitk.errors import AaitkError
from aaitk.io import hub

CONFIG = "config.json"
PREPROCESSOR = "preprocessor_config.json"
# Best first. Some publishers offer only the last, from which only tensors are read and no code is run.
WEIGHTS = ("model.safetensors", "model.safetensors.index.json", "pytorch_model.bin")


def fetch(
    name: str, revision: str | None = None, otherwise: str = "download it elsewhere and give its folder as the name"
) -> Path:
    """The encoder's folder, after downloading its configuration and one set of weights if they are not here yet."""
    if folder := _find(name, revision):
        return folder
    try:
        _download(name, revision)
    except AaitkError as cause:
        remedy = "connect to the internet once" if isinstance(cause, hub.HubUnreachable) else "mend that"
        raise AaitkError(f"{name}: could not download this encoder ({cause}); {remedy}, or {otherwise}") from cause
    if folder := _find(name, revision):
        return folder
    raise AaitkError(f"{name}: the model has no {WEIGHTS[0]} or {WEIGHTS[-1]}; choose one saved by transformers")


def locate(name: str, revision: str | None = None) -> Path:
    """The encoder's folder, which must be here already."""
    if folder := _find(name, revision):
        return folder
    raise AaitkError(f"{name}: no such folder, and no such encoder has been downloaded; run stage 0 to fetch it")


def read_json(file: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(file.read_bytes()))
    except (ValueError, TypeError) as error:
        raise AaitkError(f"{file}: cannot read this encoder ({error}); delete it and download it again") from error


def longest_input(name: str, revision: str | None = None) -> int | None:
    """In the toolkit's frames, where there is a limit: Whisper has a position for every second frame."""
    positions = read_json(locate(name, revision) / CONFIG).get("max_source_positions")
    return positions and 2 * positions


def layer_width(name: str, revision: str | None = None) -> int:
    """The values that a layer gives for each frame; 0 if the configuration does not say."""
    config = read_json(locate(name, revision) / CONFIG)
    return int(config.get("d_model") or config.get("hidden_size") or 0)


def weight_files(folder: Path) -> list[Path]:
    """Empty if the folder has no weights."""
    weights = next((folder / file for file in WEIGHTS if (folder / file).is_file()), None)
    return [folder / file for file in _shards(weights) or [weights.name]] if weights else []


def identity(name: str, revision: str | None = None) -> str:
    """A key that changes when the encoder's files do."""
    folder = locate(name, revision)
    if folder != Path(name).expanduser():
        return folder.name  # the cache names each snapshot after its commit
    files = [(path.name, path.stat()) for path in sorted(folder.iterdir()) if path.is_file()]
    listing = [(file, status.st_size, status.st_mtime_ns) for file, status in files]
    return hashlib.sha256(json.dumps(listing).encode()).hexdigest()[:40]


def _find(name: str, revision: str | None) -> Path | None:
    folder = Path(name).expanduser()
    if folder.is_dir() and not revision:
        if not _is_whole(folder):
            raise AaitkError(f"{name}: this folder lacks {CONFIG} or the weights; give one written by save_pretrained")
        return folder
    if not hub.is_repository_name(name):
        cause = "only an encoder on the hub has a revision" if revision else "no such folder"
        raise AaitkError(f"{name}: {cause}; give an encoder's folder, or a name like openai/whisper-base")
    config = hub.cached(name, CONFIG, revision)
    return config.parent if config and _is_whole(config.parent) else None


def _is_whole(folder: Path) -> bool:
    weights = weight_files(folder)
    return bool(weights) and all(path.is_file() for path in (folder / CONFIG, *weights))


def _shards(weights: Path) -> list[str]:
    """The further files that an index of weights names."""
    return sorted(set(read_json(weights).get("weight_map", {}).values())) if weights.suffix == ".json" else []


def _download(name: str, revision: str | None) -> None:
    """Weights come last, so that an interrupted download never looks whole."""
    commit = hub.download(name, CONFIG, revision).parent.name

    def download_if_offered(file: str) -> Path | None:
        try:
            return hub.download(name, file, commit)
        except hub.NoSuchFile:
            return None

    download_if_offered(PREPROCESSOR)
    if weights := next(filter(None, map(download_if_offered, WEIGHTS)), None):
        for shard in _shards(weights):
            hub.download(name, shard, commit)
