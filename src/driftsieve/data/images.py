"""Images from files, bytes, arrays or Pillow, as RGB pixels of one size."""

import hashlib
import io
import os
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from driftsieve.core.arrays import Array
from driftsieve.core.extras import require

SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".gif", ".bmp", ".tif", ".tiff", ".webp", ".avif", ".ppm", ".pgm")
MAX_PIXELS = 150_000_000
_FORMATS = ("JPEG", "PNG", "GIF", "BMP", "TIFF", "WEBP", "AVIF", "PPM")


class BrokenImageError(Exception):
    """An image cannot be read. The message is the reason."""


def is_image(value: Any) -> bool:
    """Whether a Python object holds pixels, or is a path. Strings are judged by their suffix elsewhere."""
    is_pixels = isinstance(value, np.ndarray) and value.ndim in (2, 3)
    return is_pixels or hasattr(value, "getbands") or isinstance(value, os.PathLike)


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
    pixels = item if isinstance(item, np.ndarray) else np.asarray(opened(item))
    return hashlib.sha256(f"{pixels.dtype}{pixels.shape}".encode() + pixels.tobytes()).digest()


def _eight_bits(pixels: Array) -> Array:
    """Height × width × channels. Floats up to 1 are shares, and anything above 255 is taken as 16 bits."""
    if pixels.ndim == 3 and pixels.shape[0] in (1, 3, 4) and pixels.shape[2] > 4:
        pixels = pixels.transpose(1, 2, 0)
    if pixels.dtype.kind not in "biuf" or pixels.ndim not in (2, 3) or (pixels.ndim == 3 and pixels.shape[2] > 4):
        raise BrokenImageError(f"an array of {pixels.dtype} shaped {pixels.shape} is no image")
    if pixels.dtype != np.uint8:
        top = np.nanmax(pixels)
        scale = 255 if pixels.dtype.kind in "bf" and top <= 1 else 1 / 257 if top > 255 else 1
        pixels = np.nan_to_num(pixels * float(scale)).round().clip(0, 255).astype(np.uint8)
    return pixels[..., 0] if pixels.ndim == 3 and pixels.shape[2] == 1 else pixels


def opened(item: Any) -> Any:
    """An upright Pillow image in RGB. Transparent parts are white."""
    image_module, operations = (require(name, "vision", "Reading images") for name in ("PIL.Image", "PIL.ImageOps"))
    image = content(item)
    try:
        if isinstance(image, bytes):
            image_module.init()
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", image_module.DecompressionBombWarning)
                image = image_module.open(io.BytesIO(image), formats=[f for f in _FORMATS if f in image_module.OPEN])
            if image.width * image.height > MAX_PIXELS:
                raise BrokenImageError(f"it has more than {MAX_PIXELS:,} pixels")
        elif isinstance(image, np.ndarray):
            image = image_module.fromarray(_eight_bits(image))
        image = operations.exif_transpose(image)
        if image.mode.startswith(("I", "F")):  # Pillow would clip these rather than scale them
            image = image_module.fromarray(_eight_bits(np.asarray(image)))
        if image.has_transparency_data:
            image = image_module.alpha_composite(image_module.new("RGBA", image.size, "white"), image.convert("RGBA"))
        return image.convert("RGB")
    except image_module.UnidentifiedImageError:
        raise BrokenImageError("it is not in a known image format") from None
    except (OSError, ValueError, SyntaxError, EOFError, image_module.DecompressionBombError) as error:
        raise BrokenImageError(str(error)) from None


def pixels(item: Any, size: int) -> Array:
    """The whole image, stretched to a square: bytes shaped (3, size, size)."""
    bicubic = 3
    return np.asarray(opened(item).resize((size, size), bicubic)).transpose(2, 0, 1)


def files_under(folder: Path) -> list[Path]:
    """The image files in a folder and below it, in a fixed order. Hidden ones are passed over."""
    found = []
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
        found += [Path(parent, name) for name in names if name.lower().endswith(SUFFIXES) and not name.startswith(".")]
    return sorted(found)
