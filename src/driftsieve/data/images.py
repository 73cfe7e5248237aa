"""Images from files, bytes, arrays or Pillow, as RGB pixels of one size."""

import hashlib
import io
import os
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from driftsieve.core.arrays import Array
from driftsieve.core.errors import DriftsieveError
from driftsieve.core.extras import require
from driftsieve.data import folders

SUFFIXES: tuple[str, ...] = (
    ".jpg",
    ".jpeg",
    ".jfif",
    ".png",
    ".gif",
    ".bmp",
    ".tif",
    ".tiff",
    ".webp",
    ".avif",
    ".ppm",
    ".pgm",
)
SUFFIXES += (".heic", ".heif", ".hif")
SUFFIX_PATTERN = "(?:" + "|".join(map(re.escape, SUFFIXES)) + ")"
MAX_PIXELS = 150_000_000
_FORMATS = ("JPEG", "PNG", "GIF", "BMP", "TIFF", "WEBP", "AVIF", "PPM", "HEIF")
_SIGNATURE = re.compile(rb"\xff\xd8\xff|\x89PNG|GIF8|BM|II[*+]\0|MM\0[*+]|RIFF....WEBP|....ftyp|P[1-6]\s", re.DOTALL)
BICUBIC = 3
WHITES = (255, 4095, 65535)
"""The values that may stand for white in an image of more than 8 bits. The least that no pixel exceeds is taken."""
_DIGEST_WHITES = (255, 65535)
"""Ledgers hold digests, so these can never follow `WHITES`."""
MAX_ASPECT = 100
"""A processor may enlarge the shorter side, which would give a thinner strip than this billions of pixels."""


class BrokenImageError(Exception):
    """An image cannot be read. The message is the reason."""


def is_image(value: Any) -> bool:
    """Whether a Python object holds pixels, or is a path. Strings are judged by their suffix elsewhere."""
    is_pixels = isinstance(value, np.ndarray) and value.ndim in (2, 3)
    return is_pixels or hasattr(value, "getbands") or isinstance(value, os.PathLike)


def has_suffix(name: str) -> bool:
    return name.lower().endswith(SUFFIXES)


def has_signature(content: bytes) -> bool:
    """Whether bytes start as an image file does."""
    return bool(_SIGNATURE.match(content))


def content(item: Any) -> Any:
    """A path's bytes; any other item as it is."""
    if not isinstance(item, str | os.PathLike):
        return item
    try:
        if not Path(item).is_file():
            raise BrokenImageError("there is no such file")
        return Path(item).read_bytes()
    except (OSError, ValueError) as error:
        raise BrokenImageError(str(error)) from None


def digest(item: Any) -> bytes:
    item = content(item)
    if isinstance(item, bytes):
        return hashlib.sha256(item).digest()
    pixels = item if isinstance(item, np.ndarray) else np.asarray(opened(item, _DIGEST_WHITES))
    return hashlib.sha256(f"{pixels.dtype}{pixels.shape}".encode() + pixels.tobytes()).digest()


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise BrokenImageError(f"it has more than {MAX_PIXELS:,} pixels")


def _eight_bits(pixels: Array, whites: Sequence[int]) -> Array:
    """Height × width × channels. Floats up to 1 are shares."""
    if pixels.ndim == 3 and pixels.shape[0] in (1, 3, 4) and pixels.shape[2] > 4:
        pixels = pixels.transpose(1, 2, 0)
    if pixels.dtype.kind not in "biuf" or pixels.ndim not in (2, 3) or (pixels.ndim == 3 and pixels.shape[2] > 4):
        raise BrokenImageError(f"an array of {pixels.dtype} shaped {pixels.shape} is no image")
    _check_size(*pixels.shape[:2])
    if pixels.dtype != np.uint8:
        top = np.nanmax(pixels)
        choices = [1] * (pixels.dtype.kind in "bf") + list(whites)
        scale = 255 / next((white for white in choices if top <= white), whites[-1])
        pixels = np.nan_to_num(pixels * scale).round().clip(0, 255).astype(np.uint8)
    return pixels[..., 0] if pixels.ndim == 3 and pixels.shape[2] == 1 else pixels


def _pillow(name: str = "Image") -> Any:
    return require(f"PIL.{name}", "vision", "Reading images")


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except DriftsieveError:
        raise
    except _pillow().UnidentifiedImageError:
        raise BrokenImageError("it is not in a known image format") from None
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError, _pillow().DecompressionBombError) as error:
        raise BrokenImageError(str(error)) from None


def _as_stored(item: Any) -> Any:
    """An array, or a Pillow image whose pixels may not have been decoded yet."""
    image, module = content(item), _pillow()
    if isinstance(image, bytes):
        module.init()
        if image[4:8] == b"ftyp" and image[8:11] != b"avi":
            try:
                require("pillow_heif", "vision", "HEIC").register_heif_opener()
            except DriftsieveError as error:
                raise BrokenImageError(str(error)) from None
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", module.DecompressionBombWarning)
            image = module.open(io.BytesIO(image), formats=[name for name in _FORMATS if name in module.OPEN])
    if hasattr(image, "getbands"):
        _check_size(*image.size)
    elif not isinstance(image, np.ndarray):
        raise BrokenImageError(f"a {type(image).__name__} is no image")
    return image


def opened(item: Any, whites: Sequence[int] = WHITES) -> Any:
    """An upright Pillow image in RGB. Transparent parts are white."""
    module = _pillow()
    with _explained():
        image = _as_stored(item)
        if isinstance(image, np.ndarray):
            image = module.fromarray(_eight_bits(image, whites))
        image = _pillow("ImageOps").exif_transpose(image)
        if image.mode.startswith(("I", "F")):  # Pillow would clip these rather than scale them
            image = module.fromarray(_eight_bits(np.asarray(image), whites))
        if image.has_transparency_data:
            image = module.alpha_composite(module.new("RGBA", image.size, "white"), image.convert("RGBA"))
        return image.convert("RGB")


def whites_of(items: Iterable[Any]) -> list[int]:
    """Those of `WHITES` that fit all these images, so that a dark one is not scaled as if it had fewer bits."""
    top = 0.0
    for item in items:
        with suppress(BrokenImageError), _explained():
            image = _as_stored(item)
            if image.dtype.kind in "iuf" if isinstance(image, np.ndarray) else image.mode.startswith(("I", "F")):
                top = max(top, np.nanmax(np.asarray(image)))
    return [white for white in WHITES if white >= min(top, WHITES[-1])]


def pixels(item: Any, size: int, resample: int = BICUBIC, whites: Sequence[int] = WHITES, crop: float = 0.0) -> Array:
    """Bytes shaped (3, size, size): the whole image, or a central square whose side is `crop` of the shorter one."""
    image, box = opened(item, whites), None
    if crop:
        (width, height), side = image.size, crop * min(image.size)
        box = (width - side) / 2, (height - side) / 2, (width + side) / 2, (height + side) / 2
    return np.asarray(image.resize((size, size), resample, box)).transpose(2, 0, 1)


def bounded(image: Any) -> Any:
    """The middle of a Pillow image, within `MAX_ASPECT`."""
    longest = MAX_ASPECT * min(image.size)
    left, top = (max(side - longest, 0) // 2 for side in image.size)
    return image.crop((left, top, image.width - left, image.height - top)) if left or top else image


def files_under(folder: Path) -> list[Path]:
    """The image files in a folder and below it, in a fixed order. Hidden ones are passed over."""
    return sorted(path for path in folders.files_under(folder) if has_suffix(path.name))
