"""Loading a model of the Hugging Face hub from this machine's cache if it is there, and from the hub if not."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

Loaded = TypeVar("Loaded")
WAIT_SECONDS = 10
_FILES = ("config.json", "modules.json", "model.safetensors", "pytorch_model.bin")


def snapshot(repository: str, revision: str | None = None) -> Path | None:
    """The cache's folder for that revision, which is named after its commit."""
    from huggingface_hub import try_to_load_from_cache

    with suppress(ValueError):  # it is no name of a repository
        for name in _FILES:
            if isinstance(found := try_to_load_from_cache(repository, name, revision=revision), str):
                return Path(found).parent
    return None


def _is_settled(repository: str, revision: str, names: Sequence[str]) -> bool:
    """Whether the cache has each file, or knows that the repository lacks it."""
    from huggingface_hub import try_to_load_from_cache

    return all(try_to_load_from_cache(repository, name, revision=revision) is not None for name in names)


def _ask(repository: str, revision: str | None) -> bool:
    """Whether the hub has that revision. Without an answer it raises, where its clients would retry for minutes."""
    from huggingface_hub import constants, get_session, hf_hub_url

    if constants.HF_HUB_OFFLINE:
        raise ConnectionError("it is not in the cache, and HF_HUB_OFFLINE is set.")
    try:
        answer = get_session().head(hf_hub_url(repository, _FILES[0], revision=revision), timeout=WAIT_SECONDS)
    except Exception as error:  # the client's errors differ between its releases
        raise ConnectionError(f"it is not in the cache, and the hub cannot be reached ({error}).") from None
    if answer.status_code >= 500:
        raise ConnectionError(f"it is not in the cache, and the hub cannot be reached (status {answer.status_code}).")
    return answer.status_code != 404


def fetched(
    repository: str,
    revision: str | None,
    load: Callable[[Path | None, str | None], Loaded],
    optional_files: Sequence[str] = (),
) -> tuple[Loaded, str | None]:
    """What `load(folder, None)` gives from the cache, or `load(None, revision)` from the hub, and its revision.

    A revision that cannot be had gives way to the latest one. `optional_files` change the model if they exist, so the
    hub is asked about them unless the cache knows.
    """
    folder = snapshot(repository, revision)
    if folder and _is_settled(repository, folder.name, optional_files):
        with suppress(Exception):  # a download that was cut short
            return load(folder, None), folder.name
    try:
        revision = revision if _ask(repository, revision) else None
    except ConnectionError:
        if folder := folder or snapshot(repository):
            return load(folder, None), folder.name
        raise
    loaded, folder = load(None, revision), snapshot(repository, revision)
    return loaded, folder.name if folder else None
