"""Where a pretrained encoder's files are: in a folder, or in the Hugging Face cache. Only `fetch` uses the network."""

import hashlib
import importlib
import json
from pathlib import Path
from types import ModuleType

from aaitk.errors import AaitkError

CONFIG = "config.json"
PREPROCESSOR = "preprocessor_config.json"
# Best first. Some publishers offer only the last, from which transformers reads tensors and runs no code.
WEIGHTS = ("model.safetensors", "model.safetensors.index.json", "pytorch_model.bin")


def import_extra(module: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise AaitkError(f"pretrained encoders need {module}; run: pip install 'transformers>=5,<6'") from error


def fetch(name: str) -> Path:
    """The encoder's folder, after downloading its configuration and one set of weights if they are not here yet."""
    if folder := _find(name):
        return folder
    hub = import_extra("huggingface_hub")
    try:
        _download(hub, name)
    except Exception as error:  # the hub's client raises its HTTP library's errors, which change between versions
        raise AaitkError(
            f"{name}: could not download this encoder ({type(error).__name__}); check its name and the network, "
            "or download it elsewhere and give its folder as the name"
        ) from error
    if folder := _find(name):
        return folder
    raise AaitkError(f"{name}: the model has no {WEIGHTS[0]} or {WEIGHTS[-1]}; choose one saved by transformers")


def locate(name: str) -> Path:
    """The encoder's folder, which must be here already."""
    if folder := _find(name):
        return folder
    raise AaitkError(f"{name}: no such folder, and no such encoder has been downloaded; run stage 0 to fetch it")


def identity(name: str) -> str:
    """A key that changes when the encoder's files do."""
    folder = locate(name)
    if not Path(name).expanduser().is_dir():
        return folder.name  # the cache names each snapshot after its commit
    files = [(path.name, path.stat()) for path in sorted(folder.iterdir()) if path.is_file()]
    listing = [(file, status.st_size, status.st_mtime_ns) for file, status in files]
    return hashlib.sha256(json.dumps(listing).encode()).hexdigest()[:40]


def _find(name: str) -> Path | None:
    folder = Path(name).expanduser()
    if folder.is_dir():
        if not _is_whole(folder):
            raise AaitkError(f"{name}: this folder lacks {CONFIG} or the weights; give one written by save_pretrained")
        return folder
    hub = import_extra("huggingface_hub")
    try:
        import_extra("huggingface_hub.utils").validate_repo_id(name)
        config = hub.try_to_load_from_cache(name, CONFIG)
    except ValueError:
        raise AaitkError(
            f"{name}: no such folder; give an encoder's folder, or a name like openai/whisper-base"
        ) from None
    return Path(config).parent if isinstance(config, str) and _is_whole(Path(config).parent) else None


def _is_whole(folder: Path) -> bool:
    weights = next((folder / file for file in WEIGHTS if (folder / file).is_file()), None)
    return weights is not None and all((folder / file).is_file() for file in (CONFIG, *_shards(weights)))


def _shards(weights: Path) -> list[str]:
    """The further files that an index of weights names."""
    if weights.suffix != ".json":
        return []
    try:
        return sorted(set(json.loads(weights.read_bytes())["weight_map"].values()))
    except (ValueError, KeyError, TypeError) as error:
        raise AaitkError(f"{weights}: not an index of weights; download the encoder again") from error


def _download(hub: ModuleType, name: str) -> None:
    """Weights come last, so that an interrupted download never looks whole."""
    commit = Path(hub.hf_hub_download(name, CONFIG)).parent.name

    def download_if_offered(file: str) -> Path | None:
        try:
            return Path(hub.hf_hub_download(name, file, revision=commit))
        except import_extra("huggingface_hub.errors").RemoteEntryNotFoundError:
            return None

    download_if_offered(PREPROCESSOR)
    if weights := next(filter(None, map(download_if_offered, WEIGHTS)), None):
        for shard in _shards(weights):
            hub.hf_hub_download(name, shard, revision=commit)
