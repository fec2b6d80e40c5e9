"""Photos as phones store them."""

from PIL import Image, ImageCms

from tests.support import ROOT

ORIENTATION = 0x0112
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def sideways_photo(path, size):
    """Stored on its side, as a phone's camera does it."""
    exif = Image.Exif()
    exif[ORIENTATION] = 6
    photo = Image.open(ROOT / "edgeattn/samples/flower.jpg").resize(size)
    photo.transpose(Image.Transpose.ROTATE_90).save(path, exif=exif, icc_profile=PROFILE)
    return path
