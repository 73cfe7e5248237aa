"""Operations on whole batches, against torchvision's on one image at a time."""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torchvision.transforms import InterpolationMode
from torchvision.transforms.v2 import functional as reference

from driftsieve.nn import augment, policies
from driftsieve.nn.views import PixelViews

SIZE = 24


def smooth_images(count):
    coarse = torch.rand((count, 3, 4, 4), generator=torch.Generator().manual_seed(0))
    return (255 * torch.nn.functional.interpolate(coarse, SIZE, mode="bilinear")).round() / 255


def moved(image, **how):
    how = {"angle": 0.0, "translate": [0, 0], "scale": 1.0, "shear": [0.0, 0.0]} | how
    return reference.affine(image, **how, interpolation=InterpolationMode.BILINEAR)


CASES = [
    ("Identity", 0, lambda image: image),
    ("Brightness", 0.3, lambda image: reference.adjust_brightness(image, 1.3)),
    ("Color", -0.4, lambda image: reference.adjust_saturation(image, 0.6)),
    ("Contrast", 0.5, lambda image: reference.adjust_contrast(image, 1.5)),
    ("Sharpness", 0.9, lambda image: reference.adjust_sharpness(image, 1.9)),
    ("Hue", 1 / 3, lambda image: reference.adjust_hue(image, 1 / 3)),
    ("Posterize", 3, lambda image: reference.posterize((255 * image).round().byte(), 3) / 255),
    ("Solarize", 0.6, lambda image: reference.solarize(image, 0.6)),
    ("AutoContrast", 0, reference.autocontrast),
    ("Equalize", 0, lambda image: reference.equalize((255 * image).round().byte()) / 255),
    ("Invert", 0, reference.invert),
    ("ShearX", 1, lambda image: moved(image, shear=[45.0, 0.0])),
    ("ShearY", 1, lambda image: moved(image, shear=[0.0, 45.0])),
    ("TranslateX", 0.25, lambda image: moved(image, translate=[SIZE // 4, 0])),
    ("TranslateY", -0.25, lambda image: moved(image, translate=[0, -SIZE // 4])),
    ("Rotate", 30, lambda image: reference.rotate(image, 30, InterpolationMode.BILINEAR)),
]


def test_each_row_of_a_mixed_batch_gets_its_own_operation_as_torchvision_does_it():
    assert [name for name, _, _ in CASES] == list(augment.NAMES)
    operations = torch.randperm(len(CASES), generator=torch.Generator().manual_seed(0))
    images, amounts = smooth_images(len(CASES)), torch.tensor([amount for _, amount, _ in CASES])[operations]
    for image, result, index in zip(images, augment.apply(images, operations, amounts), operations, strict=True):
        name, _, expected = CASES[index]
        assert torch.allclose(result, expected(image), atol=1e-4), name


def test_a_shift_is_a_crop_of_the_padded_image():
    images = smooth_images(2)
    first, second = augment.shifted(images, 3, torch.tensor([[0, 5], [3, 3]]), torch.tensor([False, True]))
    assert torch.equal(first, reference.crop(reference.pad(images[0], [3]), 0, 5, SIZE, SIZE))
    assert torch.equal(second, images[1].flip(-1))


class Calls(TorchDispatchMode):
    count = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        self.count += 1
        return function(*args, **kwargs or {})


@pytest.mark.parametrize("policy", [policies.augmix, policies.auto_augment, policies.simclr])
def test_a_policy_makes_few_calls_and_reads_nothing_back_from_the_device(policy):
    """The meta device holds no values, so reading one would raise. A call costs a GPU's host about 10 µs."""
    policy(smooth_images(2))  # fills the tables of strengths
    with Calls() as calls:
        assert policy(torch.empty((500, 3, 224, 224), device="meta")).shape == (500, 3, 224, 224)
    assert calls.count < 1000


def test_large_images_keep_their_order_when_a_cpu_augments_a_few_at_a_time(monkeypatch):
    sizes, shades = [], torch.arange(12, dtype=torch.uint8)
    monkeypatch.setattr(policies, "augmix", lambda images: sizes.append(len(images)) or images)
    x = shades.view(-1, 1, 1, 1).repeat(1, 3, 224, 224).numpy()
    viewed = PixelViews(torch.device("cpu"), mirror=True).augmix(x)
    assert sizes == [5, 5, 2] and torch.equal((255 * viewed[:, 0, 112, 112]).round().byte(), shades)
