"""Random crops for training, drawn from a given generator so that runs repeat exactly."""

import numpy as np
from PIL import Image

from edgeattn.images import Pixels, Size


def random_crop(
    photo: Image.Image, size: Size, random: np.random.Generator, min_area: float
) -> Pixels:
    """(H, W, 3): `min_area` to all of the photo, stretched by up to 4:3, mirrored half the time."""
    height, width = size
    area = random.uniform(min_area, 1) * photo.width * photo.height
    aspect = width / height * (4 / 3) ** random.uniform(-1, 1)
    extent = np.sqrt([area * aspect, area / aspect])
    extent *= min(1, *(np.array(photo.size) / extent))
    left, top = np.maximum(0, random.random(2) * (photo.size - extent))
    box = (left, top, min(photo.width, left + extent[0]), min(photo.height, top + extent[1]))
    pixels = np.asarray(photo.resize((width, height), Image.Resampling.BILINEAR, box))
    return (pixels[:, ::-1] if random.random() < 0.5 else pixels).copy()
