"""Random crops for training, drawn from a given generator so that runs repeat exactly."""

from typing import NamedTuple

import numpy as np
from PIL import Image

from edgeattn.images import Pixels, Size


class Crop(NamedTuple):
    """Edges are shares of the picture, so one crop serves a photo, its mask and its boxes."""

    left: float = 0.0
    top: float = 0.0
    right: float = 1.0
    bottom: float = 1.0
    mirrored: bool = False

    def of(
        self, picture: Image.Image, size: Size, method: int = Image.Resampling.BILINEAR
    ) -> Pixels:
        left, top, right, bottom = np.multiply(self[:4], picture.size * 2)
        pixels = np.asarray(picture.resize(size[::-1], method, (left, top, right, bottom)))
        return (pixels[:, ::-1] if self.mirrored else pixels).copy()


WHOLE = Crop()


def random_crop(
    photo: Image.Image, shape: Size, random: np.random.Generator, min_area: float
) -> Crop:
    """`min_area` to all of the photo, within 4:3 of `shape`, and mirrored half the time."""
    area = random.uniform(min_area, 1) * photo.width * photo.height
    aspect = shape[1] / shape[0] * (4 / 3) ** random.uniform(-1, 1)
    extent = np.sqrt([area * aspect, area / aspect]) / photo.size
    extent /= max(1, *extent)
    left, top = random.random(2) * (1 - extent)
    return Crop(left, top, min(1, left + extent[0]), min(1, top + extent[1]), random.random() < 0.5)
