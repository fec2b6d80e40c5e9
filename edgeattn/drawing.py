"""Boxes and label maps, drawn on their photo."""

import colorsys
from collections.abc import Sequence

from PIL import Image, ImageDraw, ImageFont

from edgeattn.images import Pixels
from edgeattn.runtime.detect import Detection

_GOLDEN_RATIO = 0.618034


def colour(number: int) -> tuple[int, int, int]:
    """Neighbouring classes get distant hues."""
    red, green, blue = colorsys.hsv_to_rgb(number * _GOLDEN_RATIO % 1, 0.75, 1)
    return round(255 * red), round(255 * green), round(255 * blue)


def draw_boxes(
    photo: Image.Image, found: Sequence[Detection], labels: Sequence[str]
) -> Image.Image:
    picture, line = photo.copy(), max(1, round(max(photo.size) / 320))
    pen, font = ImageDraw.Draw(picture), ImageFont.load_default(max(10, 6 * line))
    for detection in reversed(found):
        ink, corner = colour(labels.index(detection.label)), detection.box[:2]
        text = f"{detection.label} {detection.score:.0%}"
        pen.rectangle(detection.box, outline=ink, width=line)
        pen.rectangle(pen.textbbox((corner[0], corner[1]), text, font), fill=ink)
        pen.text((corner[0], corner[1]), text, "black", font)
    return picture


def palette_picture(labels: Pixels) -> Image.Image:
    """Its values are the class numbers, so it can be trained on, and it shows in colour."""
    picture = Image.fromarray(labels)
    picture.putpalette([level for number in range(256) for level in colour(number)])
    return picture


def draw_labels(photo: Image.Image, labels: Image.Image) -> Image.Image:
    return Image.blend(photo, labels.convert("RGB"), 0.5)
