"""The folder of a model of the Hugging Face hub, in this machine's cache."""

from contextlib import suppress
from pathlib import Path

WAIT_SECONDS = 10
_WEIGHTS = ("model.safetensors", "model.safetensors.index.json", "pytorch_model.bin", "pytorch_model.bin.index.json")
"""The file that holds or lists a model's weights, in order of preference."""
_OTHERS = ["*.json", "*.txt", "*.model", "*.codes", "*.jinja", "[0-9]_*/*"]
"""Configurations, vocabularies, and the modules of a sentence transformer."""


def cached(repository: str, revision: str | None = None) -> Path | None:
    """The cache's folder for that revision, if it has the weights. It is named after its commit."""
    from huggingface_hub import try_to_load_from_cache

    found = (try_to_load_from_cache(repository, name, revision=revision) for name in _WEIGHTS)
    return next((Path(path).parent for path in found if isinstance(path, str)), None)


def download(repository: str, revision: str | None = None) -> Path:
    """The weights come last, so that a download which is cut short does not count as `cached`."""
    from huggingface_hub import HfApi, errors, hf_hub_download, snapshot_download

    try:  # the downloads would wait for a silent hub for minutes
        listing = HfApi().model_info(repository, revision=revision, timeout=WAIT_SECONDS)
    except (errors.RepositoryNotFoundError, errors.RevisionNotFoundError):
        raise
    except Exception as error:  # the client's errors differ between its releases
        reason = str(error).strip().partition("\n")[0]
        raise ConnectionError(f"it is not in the cache, and the hub cannot be reached or refuses ({reason}).") from None
    files = {file.rfilename for file in listing.siblings or ()}
    weights = next((name for name in _WEIGHTS if name in files), None)
    if weights is None:
        raise FileNotFoundError("the repository has no weights for PyTorch.")
    stem, suffix = weights.split(".")[:2]
    shards = f"{stem}-*.{suffix}"
    snapshot_download(repository, revision=revision, allow_patterns=[*_OTHERS, shards], ignore_patterns=weights)
    return Path(hf_hub_download(repository, weights, revision=revision)).parent


def folder_of(repository: str, revision: str | None = None) -> Path:
    return cached(repository, revision) or download(repository, revision)


def with_modules(repository: str, revision: str | None = None) -> Path:
    """`folder_of`, for a text encoder. Its `modules.json`, if it has one, decides its features.

    A program that took the encoder for a plain transformer has cached the weights without that file.
    """
    from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

    folder = folder_of(repository, revision)
    if try_to_load_from_cache(repository, "modules.json", revision=folder.name) is None:
        with suppress(ConnectionError, errors.EntryNotFoundError):
            download(repository, folder.name)
            hf_hub_download(repository, "modules.json", revision=folder.name)  # the cache notes it if there is none
    return folder
