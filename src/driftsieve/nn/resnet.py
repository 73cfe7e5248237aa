"""ResNets to train from scratch."""

import torch
from torch import Tensor, nn

from driftsieve.core.extras import require
from driftsieve.nn.image_encoder import RGB, Colours, Normalise

BLOCKS = {"resnet18": (2, 2, 2, 2), "resnet34": (3, 4, 6, 3)}
SMALL_IMAGE = 96
IMAGENET = Colours(RGB, mean=(0.485, 0.456, 0.406), deviation=(0.229, 0.224, 0.225))


class Standardised(nn.Module):
    """Takes RGB in [0, 1]."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network
        self.normalise = Normalise(IMAGENET)

    def forward(self, pixels: Tensor) -> Tensor:
        layout = torch.channels_last if pixels.is_cuda else torch.contiguous_format  # what tensor cores take
        return self.network(self.normalise(pixels).contiguous(memory_format=layout))


def resnet(name: str, size: int, width: int) -> nn.Module:
    """Images under 96 px get a 3×3 stem and no max-pool, as is usual on CIFAR."""
    resnets = require("timm.models.resnet", "vision", "A ResNet")
    channels = tuple(width * 2**stage for stage in range(4))
    network = resnets.ResNet(
        resnets.BasicBlock,
        BLOCKS[name],
        num_classes=0,
        zero_init_last=False,
        channels=channels,
        stem_type="deep",
        stem_width=width // 2,
    )
    if size < SMALL_IMAGE:
        network.conv1, network.maxpool = nn.Conv2d(3, width, 3, padding=1, bias=False), nn.Identity()
    else:
        network.conv1 = nn.Conv2d(3, width, 7, stride=2, padding=3, bias=False)
    return Standardised(network)
