"""Pretrained networks from timm, Hugging Face or a local folder, as modules from pixels or tokens to features."""

import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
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

IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_RESAMPLING = {"nearest": 0, "lanczos": 1, "bilinear": 2, "bicubic": BICUBIC}
_CLASS_TOKENS = ("cls_token", "class_embedding", "class_token")
_CARD_PROMPTS = {r"(?:^|[/-])e5-(?:small|base|large)(?!.*instruct)": "query: ", r"nomic-embed-text": "classification: "}
"""By a model's name, the prompts that its authors ask for but its files do not hold."""


class ImageBody(nn.Module):
    """Takes RGB in [0, 1]. `native_size` is the side it was trained at, and the only one it takes if `fixed_size`."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, network: nn.Module, statistics: Sequence[Any], native_size: int, fixed_size: bool) -> None:
        super().__init__()
        self.network, self.native_size, self.fixed_size = network, native_size, fixed_size
        self.channels_last = False
        self.revision: str | None = None
        self.resample, self.crop = BICUBIC, 0.0  # as `images.pixels` takes them
        self.pools, self.normalises = False, True
        self.follows_config = True  # False in a model of format 1, which took the first token and always normalised
        for name, values in zip(("mean", "deviation"), statistics, strict=True):
            self.register_buffer(name, torch.tensor(values).reshape(-1, 1, 1), persistent=False)

    @property
    def layout(self) -> torch.memory_format:
        return torch.channels_last if self.channels_last else torch.contiguous_format

    def forward(self, pixels: Tensor) -> Tensor:
        if self.normalises or not self.follows_config:
            pixels = (pixels - self.mean) / self.deviation
        output = self.network(pixels.contiguous(memory_format=self.layout))
        if isinstance(output, Tensor):
            return output
        states, pooled = output.last_hidden_state, getattr(output, "pooler_output", None)
        if states.ndim == 3 and not (self.pools and self.follows_config):
            return states[:, 0]  # a class token sums up the image, and the pooling layer may never have been trained
        return pooled.flatten(1) if pooled is not None else states.mean(1 if states.ndim == 3 else (2, 3))

    def _save_to_state_dict(self, destination: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)
        if self.follows_config and (self.pools or not self.normalises):
            destination[prefix + "follows_config"] = torch.ones(1)

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *others: Any) -> None:
        """Weights that were trained on the first token go on being used that way."""
        if self.pools or not self.normalises:
            self.follows_config = state_dict.pop(prefix + "follows_config", None) is not None
        super()._load_from_state_dict(state_dict, prefix, *others)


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


def _from_timm(source: str, **options: Any) -> ImageBody:
    network = require("timm", "vision", "An image encoder").create_model(source, True, num_classes=0, **options)
    data = network.pretrained_cfg
    body = ImageBody(network, (data["mean"], data["std"]), data["input_size"][-1], data.get("fixed_input_size"))
    body.resample = _RESAMPLING.get(data.get("interpolation"), BICUBIC)
    body.crop = min(data.get("crop_pct") or 0.875, 1.0) if data.get("crop_mode", "center") == "center" else 0.0
    return body


def _side(size: Any, *keys: str) -> int | None:
    """A processor's sizes are numbers or hold some of several keys."""
    return size if isinstance(size, int | None) else next(filter(None, map(size.get, keys)), None)


def _from_transformers(name: str, revision: str | None = None) -> ImageBody:
    transformers = _transformers("vision")
    network = transformers.AutoModel.from_pretrained(name, revision=revision, dtype=torch.float32)
    network = getattr(network, "vision_model", network)
    if network.main_input_name != "pixel_values":
        raise InputError(f"The encoder {quote(name, 200)} does not take images. Choose an image model.")
    processor, config = transformers.AutoImageProcessor.from_pretrained(name, revision=revision), network.config
    resized = _side(getattr(processor, "size", None), "shortest_edge", "height")
    cropped = _side(processor.crop_size, "height") if getattr(processor, "do_center_crop", False) else None
    fixed = config.model_type not in ("dinov2", "dinov2_with_registers", "resnet", "convnext")
    size = getattr(config, "image_size", None) if fixed else None
    statistics = getattr(processor, "image_mean", None), getattr(processor, "image_std", None)
    body = ImageBody(
        network, statistics if all(statistics) else ((0.0,), (1.0,)), size or cropped or resized or 224, fixed
    )
    body.resample = int(BICUBIC if getattr(processor, "resample", None) is None else processor.resample)
    share = (
        getattr(processor, "crop_pct", None) if resized and resized < 384 else None
    )  # as ConvNeXt's processor has it
    body.crop = min(cropped / resized if cropped and resized else share or 0.0, 1.0)
    body.normalises = getattr(processor, "do_normalize", True) is not False
    has_token = any(part.endswith(_CLASS_TOKENS) for part, _ in network.named_parameters())
    body.pools = not has_token or getattr(config, "use_mean_pooling", False)
    if hasattr(config, "mask_ratio"):  # a masked autoencoder would hide most patches, at random
        config.mask_ratio = 0.0
    return body


def _from_folder(folder: Path) -> ImageBody:
    is_timm = "architecture" in json.loads((folder / "config.json").read_bytes())
    return _from_timm(f"local-dir:{folder}") if is_timm else _from_transformers(str(folder))


def _from_hub(name: str, revision: str | None) -> ImageBody:
    """A name without a slash is one of timm's own."""
    timm, is_own = require("timm", "vision", "An image encoder"), "/" not in name
    repository = getattr(timm.get_pretrained_cfg(name), "hf_hub_id", None) if is_own else name

    def load(folder: Path | None, revision: str | None) -> ImageBody:
        pinned = f"{repository}@{revision}" if revision else repository
        if is_own:
            place = {"file": str(folder / "model.safetensors")} if folder else {"hf_hub_id": pinned}
            return _from_timm(name, pretrained_cfg_overlay=place)
        if folder:
            return _from_folder(folder)
        return _from_timm(f"hf-hub:{pinned}") if name.startswith("timm/") else _from_transformers(name, revision)

    if not repository:
        return _from_timm(name)
    body, revision = hub.fetched(repository, revision, load)
    body.revision = revision
    return body


def image_body(name: str, revision: str | None = None) -> ImageBody:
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


def text_body(name: str, revision: str | None = None) -> TextBody:
    library = require("sentence_transformers", "text", "A text encoder")
    _transformers("text")

    def load(folder: Path | None, revision: str | None) -> TextBody:
        body = TextBody(library.SentenceTransformer(str(folder or name), device="cpu", revision=revision))
        body.tokens(["a"], 4)
        return body

    with _loading(name):
        if Path(name).is_dir():
            body = load(Path(name), None)
        else:  # the library completes a name without an owner
            repository = name if "/" in name or hub.snapshot(name) else f"sentence-transformers/{name}"
            body, body.revision = hub.fetched(repository, revision, load, ["modules.json"])
    body.prompt = _prompt(body.network, Path(name).name)
    return body


def fingerprint(module: nn.Module) -> str:
    """A hash of the weights: what an encoder is, wherever it came from."""
    total = hashlib.sha256()
    for tensor in module.parameters():
        total.update(tensor.detach().cpu().float().contiguous().numpy().tobytes())
    return total.hexdigest()
