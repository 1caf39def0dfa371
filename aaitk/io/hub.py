"""Files from and to the Hugging Face hub, through its own client. The client is slow to import, so that is late."""

from collections.abc import Sequence
from pathlib import Path

from aaitk.errors import AaitkError, option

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
        raise _explained(error) from error


def upload(repository: str, files: Sequence[Path], private: bool, overwrite: bool) -> tuple[str, str]:
    """Adds the files in one commit, to a repository that is made if need be. Returns its page and the commit."""
    from huggingface_hub import CommitOperationAdd, HfApi

    api = HfApi()
    try:
        api.create_repo(repository, private=private, exist_ok=True)
        existing = api.model_info(repository)
        if private and not existing.private:
            raise AaitkError(f"{repository} exists and is public; make it private on the hub, or choose a new name")
        taken = {each.rfilename for each in existing.siblings or []} & {path.name for path in files}
        if taken and not overwrite:
            raise AaitkError(f"{repository} already has {min(taken)}; rename yours, or add {option('overwrite', True)}")
        additions = [CommitOperationAdd(path.name, path) for path in files]
        commit = api.create_commit(repository, additions, commit_message="Publish a model with aaitk")
    except AaitkError:
        raise
    except Exception as error:
        cause = _explained(error)
        remedy = "check the network, and try again"
        if isinstance(cause, HubRefusal):
            remedy = f"run `hf auth login` with a token that may write to {repository.partition('/')[0]}"
        if isinstance(error, ValueError):  # the client's own objections, as to a licence that the hub does not know
            cause, remedy = HubRefusal(" ".join(str(error).split())), "mend that, and try again"
        raise AaitkError(f"{repository}: nothing was published ({cause}); {remedy}") from error
    return f"{api.endpoint}/{repository}", commit.oid


def _explained(error: Exception) -> AaitkError:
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
