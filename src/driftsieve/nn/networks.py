"""Classifiers as a body, from inputs to features, and a linear head."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from driftsieve.core.errors import InputError
from driftsieve.core.space import Space
from driftsieve.nn import pretrained, resnet
from driftsieve.nn.skeleton import SkeletonBody

COSINE_SCALE = 10.0
_USUAL = {"table": "mlp", "embedding": "linear", "pixels": "resnet18", "tokens": "encoder", "skeleton": "skeleton"}


class Classifier(nn.Module):
    """A `cosine` head has no bias, and its logits are 10·cos(features, row)."""

    def __init__(self, body: nn.Module, n_features: int, n_classes: int, cosine: bool = False) -> None:
        super().__init__()
        self.body = body
        self.head = nn.Linear(n_features, n_classes, bias=not cosine)
        self.cosine = cosine

    def classify(self, features: Tensor) -> Tensor:
        if self.cosine:
            return COSINE_SCALE * functional.normalize(features) @ functional.normalize(self.head.weight).T
        return self.head(features)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.classify(self.body(inputs))


def convnet(size: int, width: int) -> nn.Module:
    """Two convolutions of stride 2 and one hidden layer, for images as small as digits."""
    layers: list[nn.Module] = []
    for inputs, outputs in ((3, width), (width, 2 * width)):
        layers += [nn.Conv2d(inputs, outputs, 3, stride=2, padding=1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()]
    side = -(-size // 4)
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(2 * width * side**2, 4 * width), nn.ReLU())


def build_body(name: str, space: Space, width: int | None, encoder: str | None) -> nn.Module:
    """The body that the option `network` names."""
    if name == "auto":
        name = _USUAL[space.kind]
    if name == "linear" and space.is_vector:
        return nn.Identity()
    if name == "mlp" and space.is_vector:
        return nn.Sequential(nn.Linear(space.width, width or 256), nn.ReLU())
    if name == "convnet" and space.kind == "pixels":
        return convnet(space.shape[-1], width or 16)
    if name in resnet.BLOCKS and space.kind == "pixels":
        return resnet.resnet(name, space.shape[-1], width or 64)
    if name == "encoder" and encoder and space.kind in ("pixels", "tokens"):
        return pretrained.image_body(encoder) if space.kind == "pixels" else pretrained.text_body(encoder)
    if name == "skeleton" == space.kind:
        return SkeletonBody(width or 32)
    raise InputError(f"The network {name} does not take these inputs ({space.kind}). Use {_USUAL[space.kind]}.")


class Leading(nn.Module):
    """Passes on the features that a user's network was built for, should a table have gained others since."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width

    def forward(self, x: Tensor) -> Tensor:
        return x[:, : self.width]


def count_features(body: nn.Module, example: Tensor) -> int:
    """Run the body once, which also gives lazy layers their shapes."""
    try:
        with torch.no_grad():
            features = body.eval()(example)
    except RuntimeError as error:
        raise InputError(f"The network cannot take inputs of shape {tuple(example.shape[1:])}: {error}") from None
    if not isinstance(features, Tensor) or features.ndim != 2:
        raise InputError("The network must return one tensor of features, shaped (rows, features).")
    return features.shape[1]
