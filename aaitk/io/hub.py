"""Files from the Hugging Face hub, through its own client and cache. The client is slow to import, so that is late."""

from pathlib import Path

from aaitk.errors import AaitkError

ANSWER_SECONDS = 10


class HubUnreachable(AaitkError):
    """Like `HubRefusal`, its message is only a cause: the caller knows the subject and the remedy."""


class HubRefusal(AaitkError):
    pass


class NoSuchFile(HubRefusal):
    pass


def is_repository_name(name: str) -> bool:
    from huggingface_hub.utils import validate_repo_id

    try:
        validate_repo_id(name)
    except ValueError:
        return False
    return True


def cached(repository: str, file: str, revision: str | None) -> Path | None:
    """The file, if it was downloaded before. This touches no network."""
    from huggingface_hub import try_to_load_from_cache

    path = try_to_load_from_cache(repository, file, revision=revision)
    return Path(path) if isinstance(path, str) else None


def download(repository: str, file: str, revision: str | None) -> Path:
    """The file's place in the cache, whose folder is named after the commit. A download shows a progress bar."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url

    try:
        # One request first: without a network, hf_hub_download retries for half a minute, with a warning each time.
        get_hf_file_metadata(hf_hub_url(repository, file, revision=revision), timeout=ANSWER_SECONDS)
        return Path(hf_hub_download(repository, file, revision=revision))
    except Exception as error:  # the client raises its HTTP library's errors, which change between versions
        raise explained(error) from error


def explained(error: Exception) -> AaitkError:
    """The cause of an error from the hub's client."""
    from huggingface_hub import errors

    if isinstance(error, errors.RemoteEntryNotFoundError):
        return NoSuchFile("the repository has no such file")
    if isinstance(error, errors.RevisionNotFoundError):
        return HubRefusal("the repository has no such revision")
    if isinstance(error, errors.RepositoryNotFoundError):
        return HubRefusal("there is no such repository, or it is private")
    if isinstance(error, errors.HfHubHTTPError):
        status = error.response.status_code
        return (HubUnreachable if status >= 500 or status == 429 else HubRefusal)(f"the hub answered {status}")
    if isinstance(error, errors.OfflineModeIsEnabled):
        return HubUnreachable("HF_HUB_OFFLINE is set")
    if isinstance(error, OSError) and error.strerror:  # such as a full disk, or a cache that cannot be written
        return HubRefusal(f"{error.filename or 'the cache'}: {error.strerror}")
    return HubUnreachable("the hub cannot be reached")
