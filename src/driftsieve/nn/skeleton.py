"""A small spatio-temporal graph network for Kinect skeletons, after ST-GCN (Yan, Xiong and Lin, AAAI 2018)."""

import torch
from torch import Tensor, nn

# The joint that each of Kinect v2's 25 joints hangs from, counted from 0. The spine at the shoulders is the root.
PARENTS = (1, 20, 20, 2, 20, 4, 5, 6, 20, 8, 9, 10, 0, 12, 13, 14, 0, 16, 17, 18, 20, 22, 7, 24, 11)


def adjacency() -> Tensor:
    """Three ways to gather, shaped (3, joints, joints): from the joint itself, its parent, and its children."""
    own = torch.eye(len(PARENTS))
    parent = own[list(PARENTS)] * (1 - own)
    links = torch.stack([own, parent, parent.T])
    return links / links.sum(2, keepdim=True).clamp(min=1)


class GraphBlock(nn.Module):
    links: Tensor

    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.register_buffer("links", adjacency(), persistent=False)
        self.spatial = nn.Conv2d(3 * inputs, outputs, 1)
        self.temporal = nn.Sequential(
            nn.BatchNorm2d(outputs),
            nn.ReLU(),
            nn.Conv2d(outputs, outputs, (9, 1), (stride, 1), (4, 0)),
            nn.BatchNorm2d(outputs),
        )
        self.shortcut = nn.Conv2d(inputs, outputs, 1, (stride, 1))

    def forward(self, x: Tensor) -> Tensor:
        gathered = torch.einsum("kvw,nctw->nkctv", self.links, x).flatten(1, 2)
        return torch.relu(self.temporal(self.spatial(gathered)) + self.shortcut(x))


class SkeletonBody(nn.Module):
    """Takes (rows, 3 coordinates, frames, joints, bodies). Each body passes alone, and their features are averaged."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.blocks = nn.Sequential(
            nn.BatchNorm2d(3),
            GraphBlock(3, width, 1),
            GraphBlock(width, width, 1),
            GraphBlock(width, 2 * width, 2),
            GraphBlock(2 * width, 4 * width, 2),
        )

    def forward(self, x: Tensor) -> Tensor:
        bodies = x.permute(0, 4, 1, 2, 3).flatten(0, 1)
        return self.blocks(bodies).mean((2, 3)).unflatten(0, (len(x), -1)).mean(1)
