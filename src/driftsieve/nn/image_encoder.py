"""A pretrained network for images, with the settings by which its inputs are prepared and its outputs read."""

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, Self, get_args

import torch
from torch import Tensor, nn

Pooling = Literal["encoder", "first_token"]
"""`encoder` takes the class token if there is one, and else the pooled output."""

Normalisation = Literal["processor", "declared", "always"]
"""`processor` treats colours as the encoder's processor does. The others only apply its mean and deviation: `declared`
if its configuration asks for that, and `always` in any case."""

# A trained network stores its settings as places in these.
POOLINGS: tuple[Pooling, ...] = get_args(Pooling)
NORMALISATIONS: tuple[Normalisation, ...] = get_args(Normalisation)

RGB = (0, 1, 2)


class Colours(NamedTuple):
    """The network's channel k is (pixels[order[k]] − mean[k]) / deviation[k], for RGB pixels in [0, 1]."""

    order: Sequence[int]
    mean: Sequence[float]
    deviation: Sequence[float]

    @classmethod
    def of(cls, processor: Callable[[Any], Tensor]) -> Self:
        """What a processor does to colours, from what it makes of a black, a red, a green and a blue image.

        A processor takes whole images on the host. This form also serves augmented batches on a GPU, and ONNX.
        """
        from PIL import Image

        def middle(colour: str) -> Tensor:
            values = processor(Image.new("RGB", (224, 224), colour))
            return values[:, values.shape[1] // 2, values.shape[2] // 2].double()

        black = middle("#000")
        gains = torch.stack([middle(colour) - black for colour in ("#f00", "#0f0", "#00f")])
        gain, order = gains.max(0)
        return cls(tuple(order.tolist()), (-black / gain).tolist(), (1 / gain).tolist())


UNCHANGED = Colours(RGB, [0.0], [1.0])


class Normalise(nn.Module):
    mean: Tensor
    deviation: Tensor

    def __init__(self, colours: Colours) -> None:
        super().__init__()
        self.order = colours.order
        self.register_buffer("mean", torch.tensor(colours.mean).reshape(-1, 1, 1), persistent=False)
        self.register_buffer("deviation", torch.tensor(colours.deviation).reshape(-1, 1, 1), persistent=False)

    def forward(self, pixels: Tensor) -> Tensor:
        if self.order != RGB:
            pixels = torch.stack([pixels[:, channel] for channel in self.order], 1)
        return (pixels - self.mean) / self.deviation


class ImageEncoder(nn.Module):
    """Takes RGB in [0, 1]. `native_size` is the side it was trained at, and the only one it takes if `fixed_size`.

    `processor` is its library's own preparation of one Pillow image, and `resample` the filter that this uses.
    """

    def __init__(
        self,
        network: nn.Module,
        processor: Callable[[Any], Tensor],
        colours: Mapping[Normalisation, Colours],
        native_size: int,
        fixed_size: bool,
        resample: int,
        pools: bool = False,
    ) -> None:
        super().__init__()
        self.network = network
        self.processor = processor
        self.colours = colours
        self.native_size = native_size
        self.fixed_size = fixed_size
        self.resample = resample
        self.pools = pools
        self.channels_last = False
        self.revision: str | None = None
        self.pooling: Pooling = "encoder"
        self.normalisation: Normalisation = "processor"
        self.normalise = Normalise(colours["processor"])

    @property
    def layout(self) -> torch.memory_format:
        return torch.channels_last if self.channels_last else torch.contiguous_format

    def forward(self, pixels: Tensor) -> Tensor:
        output = self.network(self.normalise(pixels).contiguous(memory_format=self.layout))
        if isinstance(output, Tensor):
            return output
        states = output.last_hidden_state
        if states.ndim == 3 and (self.pooling == "first_token" or not self.pools):
            return states[:, 0]  # a class token sums up the image, and the pooling layer may never have been trained
        pooled = getattr(output, "pooler_output", None)
        return pooled.flatten(1) if pooled is not None else states.mean(1 if states.ndim == 3 else (2, 3))

    def has_one_shape(self) -> bool:
        """Whether the processor gives wide and tall images the same shape, so that they can share a batch."""
        from PIL import Image

        wide = self.processor(Image.new("RGB", (300, 200)))
        tall = self.processor(Image.new("RGB", (200, 300)))
        return wide.shape == tall.shape

    def with_settings(self, pooling: Pooling, normalisation: Normalisation | None) -> Self:
        """A twin that shares the network. Without a `normalisation`, it takes what the processor gives."""
        twin = copy.deepcopy(self, {id(self.network): self.network})
        twin.pooling = pooling
        twin.normalisation = normalisation or "processor"
        twin.normalise = Normalise(UNCHANGED if normalisation is None else self.colours[normalisation])
        return twin

    def get_extra_state(self) -> Tensor:
        """Weights that were trained under some settings only work under those, so the two are stored together."""
        return torch.tensor([POOLINGS.index(self.pooling), NORMALISATIONS.index(self.normalisation)])

    def set_extra_state(self, state: Tensor) -> None:
        pooling, normalisation = state.tolist()
        self.pooling = POOLINGS[pooling]
        self.normalisation = NORMALISATIONS[normalisation]
        self.normalise = Normalise(self.colours[self.normalisation]).to(self.normalise.mean.device)
