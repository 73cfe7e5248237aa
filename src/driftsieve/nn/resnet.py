"""ResNets to train from scratch."""

from torch import nn

from driftsieve.core.extras import require
from driftsieve.nn.pretrained import IMAGENET, ImageBody

BLOCKS = {"resnet18": (2, 2, 2, 2), "resnet34": (3, 4, 6, 3)}
SMALL_IMAGE = 96


def resnet(name: str, size: int, width: int) -> ImageBody:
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
    return ImageBody(network, IMAGENET, size, fixed_size=False)
