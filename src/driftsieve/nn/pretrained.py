"""Pretrained networks from timm, Hugging Face or a local folder, as modules from pixels or tokens to features."""

import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from driftsieve.core.arrays import Array
from driftsieve.core.errors import InputError, quote
from driftsieve.core.extras import require
from driftsieve.data.images import BICUBIC
from driftsieve.nn import hub
from driftsieve.nn.device import seeded
from driftsieve.nn.image_encoder import NORMALISATIONS, RGB, UNCHANGED, Colours, ImageEncoder, Normalisation

_ANY_SIZE = ("dinov2", "dinov2_with_registers", "resnet", "convnext")
"""The families of transformers that are known to take images of other sizes than their own."""
_CLASS_TOKENS = ("cls_token", "class_embedding", "class_token")
_CARD_PROMPTS = {r"(?:^|[/-])e5-(?:small|base|large)(?!.*instruct)": "query: ", r"nomic-embed-text": "classification: "}
"""By a model's name, the prompts that its authors ask for but its files do not hold."""


class TextBody(nn.Module):
    """Takes padded token ids."""

    def __init__(self, network: Any) -> None:
        super().__init__()
        self.network = network
        self.revision: str | None = None
        self.prompt: str | None = None  # what goes before each text of a frozen encoder

    def tokens(self, texts: Sequence[str], length: int) -> Array:
        encoded = self.network.tokenizer(list(texts), padding="max_length", truncation=True, max_length=length)
        return np.array(encoded["input_ids"], np.int32)

    def forward(self, tokens: Tensor) -> Tensor:
        mask = (tokens != self.network.tokenizer.pad_token_id).long()
        return self.network({"input_ids": tokens, "attention_mask": mask})["sentence_embedding"]


@contextmanager
def _loading(name: str) -> Iterator[None]:
    try:
        with seeded(np.random.default_rng(0), torch.device("cpu")):  # for layers that the checkpoint lacks
            yield
    except InputError:
        raise
    except Exception as error:  # the hub clients have no common error
        reason = (str(error).strip().splitlines() or [type(error).__name__])[0]
        raise InputError(
            f"The encoder {quote(name, 200)} cannot be loaded: {reason} Check its name. Without a network, download it "
            "elsewhere (hf download NAME --local-dir FOLDER), and give that folder as the encoder."
        ) from None


def _transformers(extra: str) -> Any:
    transformers = require("transformers", extra, "A Hugging Face encoder")
    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()
    return transformers


def _from_timm(source: str, **options: Any) -> ImageEncoder:
    timm = require("timm", "vision", "An image encoder")
    network = timm.create_model(source, True, num_classes=0, **options)
    data = timm.data.resolve_model_data_config(network)
    colours = Colours(RGB, data["mean"], data["std"])
    return ImageEncoder(
        network,
        processor=timm.data.create_transform(**data),
        colours=dict.fromkeys(NORMALISATIONS, colours),
        native_size=data["input_size"][-1],
        fixed_size=bool(network.pretrained_cfg.get("fixed_input_size")),
        resample=int(timm.data.str_to_pil_interp(data["interpolation"])),
    )


def _side(size: Any, *keys: str) -> int | None:
    """A processor's sizes are numbers or hold some of several keys."""
    return size if isinstance(size, int | None) else next(filter(None, map(size.get, keys)), None)


def _pixel_values(processor: Any, image: Any) -> Tensor:
    return processor(image, return_tensors="pt")["pixel_values"][0]


def _normalisations(processor: Any) -> dict[Normalisation, Colours]:
    mean = getattr(processor, "image_mean", None)
    deviation = getattr(processor, "image_std", None)
    standardised = Colours(RGB, mean, deviation) if mean and deviation else UNCHANGED
    is_declared = getattr(processor, "do_normalize", True) is not False
    return {
        "processor": Colours.of(partial(_pixel_values, processor)),
        "declared": standardised if is_declared else UNCHANGED,
        "always": standardised,
    }


def _from_transformers(folder: Path) -> ImageEncoder:
    transformers = _transformers("vision")
    network = transformers.AutoModel.from_pretrained(folder, dtype=torch.float32)
    network = getattr(network, "vision_model", network)
    if network.main_input_name != "pixel_values":
        raise ValueError("it does not take images.")
    config = network.config
    if hasattr(config, "mask_ratio"):  # a masked autoencoder would hide most patches, at random
        config.mask_ratio = 0.0
    processor = transformers.AutoImageProcessor.from_pretrained(folder)
    resized = _side(getattr(processor, "size", None), "shortest_edge", "height")
    cropped = _side(processor.crop_size, "height") if getattr(processor, "do_center_crop", False) else None
    fixed_size = config.model_type not in _ANY_SIZE
    required = getattr(config, "image_size", None) if fixed_size else None
    resample = getattr(processor, "resample", None)
    has_token = any(part.endswith(_CLASS_TOKENS) for part, _ in network.named_parameters())
    return ImageEncoder(
        network,
        processor=partial(_pixel_values, processor),
        colours=_normalisations(processor),
        native_size=required or cropped or resized or 224,
        fixed_size=fixed_size,
        resample=BICUBIC if resample is None else int(resample),
        pools=not has_token or getattr(config, "use_mean_pooling", False),
    )


def _from_folder(folder: Path) -> ImageEncoder:
    is_timm = "architecture" in json.loads((folder / "config.json").read_bytes())
    return _from_timm(f"local-dir:{folder}") if is_timm else _from_transformers(folder)


def _from_hub(name: str, revision: str | None) -> ImageEncoder:
    """A name without a slash is one of timm's own."""
    timm = require("timm", "vision", "An image encoder")
    repository = name if "/" in name else getattr(timm.get_pretrained_cfg(name), "hf_hub_id", None)
    if not repository:
        return _from_timm(name)
    folder = hub.folder_of(repository, revision)
    if "/" in name:
        body = _from_folder(folder)
    else:
        body = _from_timm(name, pretrained_cfg_overlay={"file": str(folder / "model.safetensors")})
    body.revision = folder.name
    return body


def image_body(name: str, revision: str | None = None) -> ImageEncoder:
    require("timm", "vision", "An image encoder")
    with _loading(name):
        body = _from_folder(Path(name)) if Path(name).is_dir() else _from_hub(name, revision)
    # Channels-last is quicker on a CPU. It is kept from narrow networks, because PyTorch's backward pass of a strided
    # 1×1 convolution over a few channels corrupts memory in that layout.
    convolutions = [layer for layer in body.modules() if isinstance(layer, nn.Conv2d) and layer.kernel_size == (1, 1)]
    body.channels_last = all(layer.in_channels >= 32 for layer in convolutions)
    return body.to(memory_format=body.layout)


def _prompt(network: Any, name: str) -> str | None:
    """The encoder's default prompt, or else its prompt for classification or for queries."""
    prompts = {key.lower(): prompt for key, prompt in network.prompts.items()}
    own = [prompts.get(key.lower()) for key in (network.default_prompt_name or "", "classification", "query")]
    asked = [prompt for pattern, prompt in _CARD_PROMPTS.items() if re.search(pattern, name.lower())]
    return next(filter(None, own + asked), None)


def _text_folder(name: str, revision: str | None) -> Path:
    """A name without an owner is one of sentence-transformers' own, or else one of the hub's oldest, such as gpt2."""
    from huggingface_hub.errors import RepositoryNotFoundError

    if "/" not in name and not hub.cached(name):
        with suppress(RepositoryNotFoundError):
            return hub.with_modules(f"sentence-transformers/{name}", revision)
    return hub.with_modules(name, revision)


def text_body(name: str, revision: str | None = None) -> TextBody:
    library = require("sentence_transformers", "text", "A text encoder")
    _transformers("text")

    with _loading(name):
        is_local = Path(name).is_dir()
        folder = Path(name) if is_local else _text_folder(name, revision)
        body = TextBody(library.SentenceTransformer(str(folder), device="cpu"))
        body.tokens(["a"], 4)  # a model without a tokenizer fails here
    body.revision = None if is_local else folder.name
    body.prompt = _prompt(body.network, Path(name).name)
    return body


def fingerprint(module: nn.Module) -> str:
    """A hash of the weights: what an encoder is, wherever it came from."""
    total = hashlib.sha256()
    for tensor in module.parameters():
        total.update(tensor.detach().cpu().float().contiguous().numpy().tobytes())
    return total.hexdigest()
