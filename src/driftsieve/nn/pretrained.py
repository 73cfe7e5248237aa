"""Pretrained networks from timm, Hugging Face or a local folder, as modules from pixels or tokens to features."""

import hashlib
import json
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
from driftsieve.nn.device import seeded

IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class ImageBody(nn.Module):
    """Takes RGB in [0, 1]. `native_size` is the side it was trained at, and the only one it takes if `fixed_size`."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, network: nn.Module, statistics: Sequence[Any], native_size: int, fixed_size: bool) -> None:
        super().__init__()
        self.network, self.native_size, self.fixed_size = network, native_size, fixed_size
        self.channels_last = False
        for name, values in zip(("mean", "deviation"), statistics, strict=True):
            self.register_buffer(name, torch.tensor(values).reshape(-1, 1, 1), persistent=False)

    @property
    def layout(self) -> torch.memory_format:
        return torch.channels_last if self.channels_last else torch.contiguous_format

    def forward(self, pixels: Tensor) -> Tensor:
        output = self.network(((pixels - self.mean) / self.deviation).contiguous(memory_format=self.layout))
        if isinstance(output, Tensor):
            return output
        # A transformer's first token sums up the image; its pooling layer may never have been trained.
        return output.last_hidden_state[:, 0] if output.last_hidden_state.ndim == 3 else output.pooler_output.flatten(1)


class TextBody(nn.Module):
    """Takes padded token ids."""

    def __init__(self, network: Any) -> None:
        super().__init__()
        self.network = network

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


def image_body(name: str) -> ImageBody:
    timm = require("timm", "vision", "An image encoder")
    config = Path(name, "config.json")
    with _loading(name):
        if config.is_file():
            source = f"local-dir:{name}" if "architecture" in json.loads(config.read_text()) else None
        else:
            source = f"hf-hub:{name}" if name.startswith("timm/") else name if "/" not in name else None
        if source:
            network = timm.create_model(source, pretrained=True, num_classes=0)
            data = network.pretrained_cfg
            body = ImageBody(network, (data["mean"], data["std"]), data["input_size"][-1], data.get("fixed_input_size"))
        else:
            transformers = _transformers("vision")
            network = transformers.AutoModel.from_pretrained(name, dtype=torch.float32)
            network = getattr(network, "vision_model", network)
            if network.main_input_name != "pixel_values":
                raise InputError(f"The encoder {quote(name, 200)} does not take images. Choose an image model.")
            processor = transformers.AutoImageProcessor.from_pretrained(name)
            fixed = network.config.model_type not in ("dinov2", "dinov2_with_registers", "resnet", "convnext")
            size = getattr(network.config, "image_size", 224) if fixed else 224
            body = ImageBody(network, (processor.image_mean, processor.image_std), size, fixed)
    # Channels-last is quicker on a CPU. It is kept from narrow networks, because PyTorch's backward pass of a strided
    # 1×1 convolution over a few channels corrupts memory in that layout.
    convolutions = [layer for layer in body.modules() if isinstance(layer, nn.Conv2d) and layer.kernel_size == (1, 1)]
    body.channels_last = all(layer.in_channels >= 32 for layer in convolutions)
    return body.to(memory_format=body.layout)


def text_body(name: str) -> TextBody:
    library = require("sentence_transformers", "text", "A text encoder")
    _transformers("text")
    with _loading(name):
        body = TextBody(library.SentenceTransformer(name, device="cpu"))
        body.tokens(["a"], 4)
    return body


def fingerprint(module: nn.Module) -> str:
    """A hash of the weights: what an encoder is, wherever it came from."""
    total = hashlib.sha256()
    for tensor in module.parameters():
        total.update(tensor.detach().cpu().float().contiguous().numpy().tobytes())
    return total.hexdigest()
