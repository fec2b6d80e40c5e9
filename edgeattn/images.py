"""Reading and writing pictures and masks, as a person sees them."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from edgeattn.atomic import replacing
from edgeattn.errors import InputError, first_line

# Above the 200-megapixel sensors in phones.
MAX_PIXELS = 250_000_000

_PHOTO_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF", "PPM")
_PHOTO_SUFFIXES = {
    ".jpg",
    ".tif",
    ".heic",
    ".heif",
    *(f".{name.lower()}" for name in _PHOTO_FORMATS),
}

Pixels = NDArray[np.uint8]
Size = tuple[int, int]
Source = str | Path | Image.Image


@dataclass(frozen=True)
class Photo:
    """Upright RGB, and what has to survive an edit."""

    rgb: Image.Image
    alpha: Image.Image | None = None
    icc_profile: bytes | None = None


def is_picture(path: Path) -> bool:
    """By suffix, so that a broken picture is reported rather than skipped; else by content."""
    if path.suffix.lower() in _PHOTO_SUFFIXES:
        return True
    try:
        with Image.open(path, formats=_PHOTO_FORMATS):
            return True
    except (OSError, Image.DecompressionBombError):
        return False


@contextmanager
def _opened(source: str | Path) -> Iterator[Image.Image]:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS or 0, MAX_PIXELS)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error", Image.DecompressionBombWarning)
            with Image.open(source) as image:
                yield image
    except (Image.DecompressionBombWarning, Image.DecompressionBombError) as error:
        raise InputError(f"{source}: over the limit of {MAX_PIXELS // 10**6} megapixels") from error
    except UnidentifiedImageError as error:
        raise InputError(f"{source}: not a picture in a format that can be read") from error
    except (OSError, ValueError, SyntaxError) as error:
        cause = getattr(error, "strerror", None) or first_line(error)
        raise InputError(f"{source}: cannot read the picture: {cause}") from error


def _decode(source: Source, min_side: int | None = None) -> Image.Image:
    if isinstance(source, Image.Image):
        return ImageOps.exif_transpose(source)
    with _opened(source) as image:
        if min_side:
            image.draft(None, (min_side, min_side))
        image.load()
        ImageOps.exif_transpose(image, in_place=True)
        return image


def upright_size(path: Path) -> Size:
    """Height and width. A JPEG is not decoded for it."""
    with _opened(path) as image:
        on_its_side = image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
        # Pillow turns a TIFF by itself.
        return image.size if on_its_side and image.format != "TIFF" else image.size[::-1]


def _deep(image: Image.Image) -> bool:
    return image.mode.startswith("I")


def read_photo(source: Source, min_side: int | None = None) -> Photo:
    """With `min_side`, a JPEG may come smaller, down to that side, which decodes much faster."""
    image = _decode(source, min_side)
    # A grey or CMYK profile does not describe the RGB that we hand on.
    profile = image.info.get("icc_profile") if image.mode in ("RGB", "RGBA", "P") else None
    if _deep(image):
        # Pillow's own conversion clips 16-bit values instead of scaling them.
        image = Image.fromarray((np.asarray(image).clip(0, 65535) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = image.convert("RGBA")
        return Photo(image.convert("RGB"), image.getchannel("A"), profile)
    return Photo(image if image.mode == "RGB" else image.convert("RGB"), None, profile)


def read_mask(source: Source, photo: Image.Image) -> NDArray[np.bool_]:
    """(H, W), true in the hole: wherever the mask is over half of its own brightest value.

    That reads 0/1, 0/255 and anti-aliased masks alike. A mask of one colour on a transparent
    ground marks the hole by its opacity.
    """
    image = _decode(source)
    name = "the mask" if isinstance(source, Image.Image) else source
    if image.size != photo.size:
        raise InputError(
            f"{name}: the mask is {image.width}x{image.height}, "
            f"but the photo is {photo.width}x{photo.height}"
        )
    if _deep(image) or image.mode == "F" or (image.mode == "L" and not image.has_transparency_data):
        levels = np.asarray(image)
    else:
        red, green, blue, alpha = map(np.asarray, image.convert("RGBA").split())
        levels = np.maximum(np.maximum(red, green), blue)
        if alpha.min() < 255:
            levels = levels.astype(np.uint16) * alpha if levels[alpha > 0].any() else alpha
    return np.asarray(levels > levels.max() / 2)


def read_indices(path: Path) -> Pixels:
    """(H, W): a mask's own numbers, whatever colours its palette gives them."""
    image = _decode(path)
    if image.format in ("JPEG", "MPO"):
        raise InputError(f"{path}: JPEG changes a mask's numbers; save it as PNG")
    values = np.atleast_3d(np.asarray(image))[:, :, : 3 if image.mode.startswith("RGB") else 1]
    if (values != values[:, :, :1]).any():
        raise InputError(f"{path}: holds colours; save class numbers as a grey or palette PNG")
    if not 0 <= values.min() <= values.max() <= 255:
        raise InputError(f"{path}: holds class numbers over 255")
    return values[:, :, 0].astype(np.uint8)


def write_photo(photo: Photo, path: Path) -> None:
    format_ = Image.registered_extensions().get(path.suffix.lower())
    if format_ not in Image.SAVE:
        raise InputError(f"{path}: cannot write this kind of picture; use .png, .jpg or .webp")
    image = photo.rgb
    if photo.alpha is not None:
        if format_ == "JPEG":
            raise InputError(f"{path}: JPEG cannot hold this photo's transparency; use .png")
        image = Image.merge("RGBA", [*image.split(), photo.alpha])
    with replacing(path) as draft:
        image.save(
            draft, format_, icc_profile=photo.icc_profile, compress_level=3, lossless=True,
            exact=True, **({"quality": 95} if format_ in ("JPEG", "AVIF") else {}),
        )  # fmt: skip


def centre_crop(image: Image.Image, size: Size, fraction: float = 1.0) -> Pixels:
    """(H, W, 3): the largest centred box of that shape, shrunk by `fraction`, then resized."""
    height, width = size
    scale = min(image.width / width, image.height / height) * fraction
    left, top = max(0, image.width - width * scale) / 2, max(0, image.height - height * scale) / 2
    box = (left, top, image.width - left, image.height - top)
    return np.array(image.resize((width, height), Image.Resampling.BILINEAR, box))


def stretch(image: Image.Image, size: Size) -> Pixels:
    """(H, W, 3): the whole picture, whatever its shape."""
    return np.array(image.resize(size[::-1], Image.Resampling.BILINEAR))
