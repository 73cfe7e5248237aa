"""A frozen pretrained network that turns images or texts into features."""

import copy
import hashlib
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, Literal

import numpy as np

from driftsieve import cluster
from driftsieve.core.arrays import Array, chunks
from driftsieve.core.errors import InputError, quote
from driftsieve.core.extras import require_torch
from driftsieve.core.progress import progress
from driftsieve.data import images
from driftsieve.encoders import cache

Modality = Literal["image", "text"]

DEFAULTS: dict[Modality, str] = {"image": "facebook/dinov2-small", "text": "sentence-transformers/all-MiniLM-L6-v2"}
EXTRAS: dict[Modality, str] = {"image": "vision", "text": "text"}
SMALL_SIZE = 112
KEPT_ENCODERS = 2
ROWS_A_PASS = {"image": 32, "text": 512}
MANY_ITEMS = 2000
"""From this many on, ONNX Runtime repays the seconds that it takes to convert the network."""


_TOKENIZER = threading.Lock()
"""Threads share a loaded encoder, and its tokenizer changes its own settings on each call."""


_LOADED: dict[tuple[Modality, str, str | None], tuple[Any, str]] = {}
_LOADING = threading.Lock()


def load(
    modality: Modality, name: str, device: str = "cpu", revision: str | None = None, follows_config: bool = True
) -> tuple[Any, str]:
    """The network, and the fingerprint of its weights. It is read once, however it is asked for."""
    require_torch(f"Encoding {modality}s", EXTRAS[modality])
    from driftsieve.nn import pretrained

    with _LOADING:
        if (key := (modality, name, revision)) not in _LOADED:
            body = (pretrained.image_body if modality == "image" else pretrained.text_body)(name, revision)
            _LOADED[key] = _LOADED[modality, name, body.revision] = body.eval(), pretrained.fingerprint(body)
        body, fingerprint = _LOADED[key]
        while len({id(own) for own, _ in _LOADED.values()}) > KEPT_ENCODERS:
            del _LOADED[next(iter(_LOADED))]
        return _placed(body, device, follows_config), fingerprint


@lru_cache(maxsize=KEPT_ENCODERS)
def _placed(body: Any, device: str, follows_config: bool) -> Any:
    from driftsieve.nn.device import resolve_device

    place = resolve_device(device)
    twin = copy.copy(body) if place.type == "cpu" else copy.deepcopy(body).to(place)
    twin.follows_config = follows_config
    return twin


def resolve_name(modality: Modality, name: str | None) -> str:
    """The default if none is given, and a local folder by its full path."""
    return DEFAULTS[modality] if name is None else str(Path(name).resolve()) if Path(name).is_dir() else name


def text_digest(text: str) -> bytes:
    return hashlib.sha256(text.encode(errors="replace")).digest()


def readable(read: Callable[[Any], Any], item: Any) -> Any:
    """`read(item)`, or the error if the image is broken."""
    try:
        return item if isinstance(item, images.BrokenImageError) else read(item)
    except images.BrokenImageError as error:
        return error


@dataclass
class Backbone:
    """An encoder's identity. The network is only loaded for items that the cache lacks."""

    modality: Modality
    name: str
    fingerprint: str
    size: int
    """The side that images are stretched to; 0 for texts."""
    dimension: int
    revision: str | None = None
    """The hub's commit."""

    # The defaults are what a model of format 1 did with every encoder.
    follows_config: bool = False
    prompt: str | None = None
    resample: int = images.BICUBIC
    crop: float = 0.0
    whites: Sequence[int] = images.FORMAT_1_WHITES

    @classmethod
    def named(cls, modality: Modality, name: str | None, size: int | None = None, typical: int = 1024) -> "Backbone":
        """Images whose `typical` side is small are encoded at 112 px, for a quarter of the usual cost.

        Those, and images of a given `size`, are stretched whole. Others are cropped as the encoder's authors did.
        """
        name = resolve_name(modality, name)
        body, fingerprint = load(modality, name)
        backbone = cls(modality, name, fingerprint, 0, 0, body.revision, follows_config=True)
        if modality == "text":
            backbone.prompt = body.prompt
        else:
            is_small = typical <= 128
            backbone.size = size or (SMALL_SIZE if is_small and not body.fixed_size else body.native_size)
            backbone.crop = 0.0 if size or is_small else body.crop
            backbone.resample, backbone.whites = body.resample, list(images.WHITES)
        example = ["a"] if modality == "text" else [np.zeros((3, backbone.size, backbone.size), np.uint8)]
        try:
            backbone.dimension = backbone._forward(example, "cpu").shape[1]
        except (RuntimeError, ValueError, AssertionError) as error:
            raise InputError(f"The encoder {quote(name, 200)} cannot take these inputs: {error}") from None
        return backbone

    def _forward(self, inputs: list[Any], device: str, many: bool = False, half: bool = False) -> Array:
        body, fingerprint = load(self.modality, self.name, device, self.revision, self.follows_config)
        if fingerprint != self.fingerprint:
            raise InputError(
                f"The weights of {quote(self.name, 200)} are not those that this model learnt with. "
                "Give a copy of those with --encoder, or start a new model."
            )
        from driftsieve.nn.inference import in_onnx_runtime, in_pytorch, texts_in_onnx_runtime, texts_in_pytorch

        if self.modality == "text":
            with _TOKENIZER:
                converted = texts_in_onnx_runtime(body, self.prompt) if many else None
                return converted(inputs) if converted else texts_in_pytorch(body, self.prompt, inputs)
        if many and not half and (converted := in_onnx_runtime(body, self.size)):
            return converted(np.stack(inputs))
        return in_pytorch(body, np.stack(inputs), half)

    def embed(self, items: Sequence[Any], digests: Sequence[bytes], device: str) -> list[Any]:
        """Each item's features, or the error of a broken image."""
        workers = cluster.current.get()
        half = os.environ.get("DRIFTSIEVE_BFLOAT16") == "1" and self.modality == "image" and not workers
        recipe = f"{[self.prompt, self.resample, self.crop, *self.whites]}:" * self.follows_config
        prefix = f"{self.fingerprint}:{self.size}:{recipe}{'bfloat16:' * half}".encode()
        keys = [hashlib.sha256(prefix + digest).digest() for digest in digests]
        known: dict[bytes, Any] = cache.fetch(keys)
        missing = {key: item for key, item in zip(keys, items, strict=True) if key not in known}
        order, pending, done = list(missing), list(missing.values()), 0
        passes = self._remotely(workers, pending, device) if workers else self._passes(pending, device, half)
        with progress(f"Encoding {self.modality}s") as advance:
            for part, values in passes:
                fresh = dict(zip(order[part], values, strict=True))
                cache.store({key: value for key, value in fresh.items() if not isinstance(value, Exception)})
                known |= fresh
                advance((done := done + len(fresh)) / len(missing))
        return [known[key] for key in keys]

    def _passes(self, items: list[Any], device: str, half: bool = False) -> Iterator[tuple[slice, list[Any]]]:
        for part, inputs in self._decoded(items):
            whole = [item for item in inputs if not isinstance(item, Exception)]
            features = iter(self._forward(whole, device, len(items) >= MANY_ITEMS, half) if whole else ())
            yield part, [item if isinstance(item, Exception) else next(features) for item in inputs]

    def _remotely(self, workers: cluster.Cluster, items: list[Any], device: str) -> Iterator[tuple[slice, list[Any]]]:
        """Files travel as bytes, so that workers need not see this disk."""
        parts = list(chunks(len(items), ROWS_A_PASS[self.modality]))

        def sent(item: Any) -> Any:
            return readable(images.content, item) if self.modality == "image" and isinstance(item, str | Path) else item

        calls = ((self, [sent(item) for item in items[part]], device) for part in parts)
        for position, outcome in workers.spread(_encode, calls, device=device):
            if isinstance(outcome, BaseException):
                raise InputError(f"A Ray worker could not encode {self.modality}s: {outcome}")
            yield parts[position], outcome

    def _decoded(self, items: list[Any]) -> Iterator[tuple[slice, list[Any]]]:
        """The network's inputs a pass at a time. The next images are decoded while the network runs."""

        read = partial(images.pixels, size=self.size, resample=self.resample, whites=self.whites, crop=self.crop)

        def decode(part: slice) -> list[Any]:
            if self.modality == "text":
                return items[part]
            return [readable(read, item) for item in items[part]]

        parts = list(chunks(len(items), ROWS_A_PASS[self.modality]))
        with ThreadPoolExecutor(1) as decoder:
            ahead = [decoder.submit(decode, part) for part in parts[:1]]
            for position, part in enumerate(parts, 1):
                ahead += [decoder.submit(decode, following) for following in parts[position : position + 1]]
                yield part, ahead.pop(0).result()


def _encode(backbone: Backbone, items: list[Any], device: str) -> list[Any]:
    return [value for _, values in backbone._passes(items, device) for value in values]
