"""A frozen pretrained network that turns images or texts into features."""

import copy
import hashlib
import json
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from driftsieve import cluster
from driftsieve.core.arrays import Array, chunks
from driftsieve.core.errors import InputError, quote
from driftsieve.core.extras import require_torch
from driftsieve.core.progress import progress
from driftsieve.data import images
from driftsieve.encoders import cache

if TYPE_CHECKING:
    from driftsieve.nn.image_encoder import Normalisation, Pooling

Modality = Literal["image", "text"]

DEFAULTS: dict[Modality, str] = {"image": "facebook/dinov2-small", "text": "sentence-transformers/all-MiniLM-L6-v2"}
EXTRAS: dict[Modality, str] = {"image": "vision", "text": "text"}
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
SMALL_IMAGE = 128
SMALL_SIZE = 112
"""Images of up to `SMALL_IMAGE` px are encoded at this size, for a quarter of the usual cost."""
KEPT_ENCODERS = 2
ROWS_A_PASS = {"image": 32, "text": 512}
MANY_ITEMS = 2000
"""From this many on, ONNX Runtime repays the seconds that it takes to convert the network."""
CONVERTED = {*DEFAULTS.values(), MULTILINGUAL}
"""The encoders that are known to give the same features in ONNX Runtime, and sooner."""


_TOKENIZER = threading.Lock()
"""Threads share a loaded encoder, and its tokenizer changes its own settings on each call."""


_LOADED: dict[tuple[Modality, str, str | None], tuple[Any, str]] = {}
_LOADING = threading.Lock()


def load(modality: Modality, name: str, revision: str | None = None) -> tuple[Any, str]:
    """The network, and the fingerprint of its weights. It is read once, however it is asked for."""
    require_torch(f"Encoding {modality}s", EXTRAS[modality])
    from driftsieve.nn import pretrained

    key = (modality, name, revision)
    with _LOADING:
        if key not in _LOADED:
            body = (pretrained.image_body if modality == "image" else pretrained.text_body)(name, revision)
            _LOADED[key] = _LOADED[modality, name, body.revision] = body.eval(), pretrained.fingerprint(body)
        loaded = _LOADED[key]
        while len({id(own) for own, _ in _LOADED.values()}) > KEPT_ENCODERS:
            del _LOADED[next(iter(_LOADED))]
        return loaded


@lru_cache(maxsize=KEPT_ENCODERS)
def _placed(body: Any, device: str, image_settings: tuple[str, str | None] | None) -> Any:
    from driftsieve.nn.device import resolve_device

    place = resolve_device(device)
    if image_settings:
        body = body.with_settings(*image_settings).eval()
    return body if place.type == "cpu" else copy.deepcopy(body).to(place)


def resolve_name(modality: Modality, name: str | None) -> str:
    """The default if none is given, and a local folder by its full path."""
    return DEFAULTS[modality] if name is None else str(Path(name).resolve()) if Path(name).is_dir() else name


def _has_onnx() -> bool:
    """Whether the `onnx` extra is installed."""
    return bool(find_spec("onnxruntime") and find_spec("onnxscript"))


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
    """The side of the images that the network gets; 0 for texts."""
    dimension: int
    revision: str | None = None
    """The hub's commit."""
    prompt: str | None = None
    """What goes before each text."""
    pooling: "Pooling" = "encoder"
    normalisation: "Normalisation" = "processor"
    crop: float | None = 0.0
    """As `images.pixels` takes it. With None, the encoder's own processor resizes, crops and normalises."""
    resample: int = images.BICUBIC
    whites: Sequence[int] = images.WHITES

    @classmethod
    def named(cls, modality: Modality, name: str | None, size: int | None = None, typical: int = 1024) -> "Backbone":
        """Images of a given `size`, or whose `typical` side is small, are stretched. Others go to the processor."""
        name = resolve_name(modality, name)
        body, fingerprint = load(modality, name)
        backbone = cls(modality, name, fingerprint, 0, 0, body.revision)
        if modality == "text":
            backbone.prompt = body.prompt
        else:
            is_small = typical <= SMALL_IMAGE
            backbone.size = size or (SMALL_SIZE if is_small and not body.fixed_size else body.native_size)
            backbone.resample = body.resample
            if not (size or is_small) and body.has_one_shape():
                backbone.crop = None
        example = "a" if modality == "text" else np.zeros((8, 8, 3), np.uint8)
        try:
            backbone.dimension = backbone._forward([backbone._input(example)], "cpu").shape[1]
        except (RuntimeError, ValueError, AssertionError) as error:
            raise InputError(f"The encoder {quote(name, 200)} cannot take these inputs: {error}") from None
        return backbone

    def _body(self) -> Any:
        body, fingerprint = load(self.modality, self.name, self.revision)
        if fingerprint != self.fingerprint:
            raise InputError(
                f"The weights of {quote(self.name, 200)} are not those that this model learnt with. "
                "Give a copy of those with --encoder, or start a new model."
            )
        return body

    def _input(self, item: Any) -> Any:
        """What the network takes for an item."""
        if self.modality == "text":
            return item
        if self.crop is None:
            return self._body().processor(images.bounded(images.opened(item, self.whites))).numpy()
        return images.pixels(item, self.size, self.resample, self.whites, self.crop)

    def _forward(self, inputs: list[Any], device: str, many: bool = False, half: bool = False) -> Array:
        image_settings = (self.pooling, None if self.crop is None else self.normalisation)
        body = _placed(self._body(), device, image_settings if self.modality == "image" else None)
        from driftsieve.nn.inference import in_onnx_runtime, in_pytorch, texts_in_onnx_runtime, texts_in_pytorch

        converts = many and not half and self.name in CONVERTED and next(body.parameters()).is_cpu and _has_onnx()
        if self.modality == "image":
            pixels = np.stack(inputs)
            return in_onnx_runtime(body, self.size)(pixels) if converts else in_pytorch(body, pixels, half)
        with _TOKENIZER:
            if converts:
                return texts_in_onnx_runtime(body, self.prompt)(inputs)
            return texts_in_pytorch(body, self.prompt, inputs)

    def _recipe(self, half: bool) -> bytes:
        """A digest of all that decides an item's features, made without loading the network.

        An encoder's configuration holds its normalisation and pooling. On the hub the commit stands for it.
        """
        recipe = hashlib.sha256(json.dumps([asdict(self), half]).encode())
        if self.revision is None:
            folder = Path(self.name)
            for path in sorted([*folder.glob("*.json"), *folder.glob("*/config.json")]):
                recipe.update(path.read_bytes())
        return recipe.digest()

    def embed(self, items: Sequence[Any], digests: Sequence[bytes], device: str) -> list[Any]:
        """Each item's features, or the error of a broken image."""
        workers = cluster.current.get()
        half = os.environ.get("DRIFTSIEVE_BFLOAT16") == "1" and self.modality == "image" and not workers
        recipe = self._recipe(half)
        known: dict[bytes, Any] = cache.fetch(recipe, digests)
        missing = {digest: item for digest, item in zip(digests, items, strict=True) if digest not in known}
        order = list(missing)
        pending = list(missing.values())
        passes = self._remotely(workers, pending, device) if workers else self._passes(pending, device, half)
        done = 0
        with progress(f"Encoding {self.modality}s") as advance:
            for part, values in passes:
                fresh = dict(zip(order[part], values, strict=True))
                cache.store(recipe, {key: value for key, value in fresh.items() if not isinstance(value, Exception)})
                known |= fresh
                done += len(fresh)
                advance(done / len(missing))
        return [known[digest] for digest in digests]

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

        def decode(part: slice) -> list[Any]:
            return [readable(self._input, item) for item in items[part]]

        parts = list(chunks(len(items), ROWS_A_PASS[self.modality]))
        with ThreadPoolExecutor(1) as decoder:
            ahead = [decoder.submit(decode, part) for part in parts[:1]]
            for position, part in enumerate(parts, 1):
                ahead += [decoder.submit(decode, following) for following in parts[position : position + 1]]
                yield part, ahead.pop(0).result()


def _encode(backbone: Backbone, items: list[Any], device: str) -> list[Any]:
    return [value for _, values in backbone._passes(items, device) for value in values]
