import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms, ImageFilter

from edgeattn.errors import InputError
from edgeattn.images import Photo, read_mask, read_photo, write_photo
from edgeattn.runtime.inpaint import inpaint

PIXELS = np.random.default_rng(0).integers(0, 256, (12, 16, 3), np.uint8)


@pytest.mark.parametrize(
    ("orientation", "stored"),
    [
        (2, PIXELS[:, ::-1]),
        (3, PIXELS[::-1, ::-1]),
        (4, PIXELS[::-1]),
        (5, PIXELS.swapaxes(0, 1)),
        (6, np.rot90(PIXELS)),
        (7, np.rot90(PIXELS[:, ::-1], -1)),
        (8, np.rot90(PIXELS, -1)),
    ],
)
def test_photos_are_read_upright(orientation, stored, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(stored).save(tmp_path / "photo.png", exif=exif)
    assert np.array_equal(read_photo(tmp_path / "photo.png").rgb, PIXELS)


def test_sixteen_bit_grey_is_scaled_not_clipped(tmp_path):
    Image.fromarray(PIXELS[:, :, 0].astype(np.uint16) * 257).save(tmp_path / "photo.png")
    assert np.array_equal(read_photo(tmp_path / "photo.png").rgb, PIXELS[:, :, [0, 0, 0]])


def test_alpha_and_the_colour_profile_are_kept(tmp_path):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    alpha = Image.fromarray(PIXELS[:, :, 1])
    write_photo(Photo(Image.fromarray(PIXELS), alpha, profile), tmp_path / "photo.png")
    photo = read_photo(tmp_path / "photo.png")
    assert np.array_equal(photo.rgb, PIXELS)
    assert np.array_equal(photo.alpha, alpha)
    assert photo.icc_profile == profile


def test_a_cut_off_photo_is_named(tmp_path):
    Image.fromarray(PIXELS).resize((200, 200)).save(path := tmp_path / "photo.jpg")
    path.write_bytes(path.read_bytes()[:1500])
    with pytest.raises(InputError, match=r"photo\.jpg: cannot read.*truncated"):
        read_photo(path)


HOLE = np.zeros((12, 16), np.uint8)
HOLE[3:8, 4:] = 1


def coloured(ink, ground):
    return Image.fromarray(np.where(HOLE[:, :, None], ink, ground).astype(np.uint8))


@pytest.mark.parametrize(
    "mask",
    [
        Image.fromarray(HOLE),
        Image.fromarray(HOLE * 255),
        Image.fromarray(HOLE > 0),
        Image.fromarray(HOLE.astype(np.uint16) * 65535),
        Image.fromarray(HOLE * 255).filter(ImageFilter.GaussianBlur(0.4)),
        coloured((255, 0, 0), (0, 0, 0)).convert("P"),
        coloured((0, 0, 0, 255), (0, 0, 0, 0)),
        coloured((255, 255, 255, 128), (255, 255, 255, 0)),
    ],
)
def test_masks_mean_the_same_however_they_are_saved(mask, tmp_path):
    mask.save(tmp_path / "mask.png")
    assert np.array_equal(read_mask(tmp_path / "mask.png", Image.fromarray(PIXELS)), HOLE)


@given(
    size=st.tuples(st.integers(1, 400), st.integers(1, 400)),
    corners=st.lists(st.tuples(*[st.floats(0, 1)] * 4), min_size=1, max_size=4),
    sizes=st.sampled_from([[(32, 32)], [(48, 64)], [(32, 32), (96, 96)]]),
)
def test_every_hole_is_filled_and_nothing_of_it_leaks(size, corners, sizes):
    hole = np.zeros(size, bool)
    for top, left, height, width in (np.array(corners) * (size * 2)).astype(int):
        hole[top : top + 1 + height // 3, left : left + 1 + width // 3] = True
    photo = np.where(hole[:, :, None], 255, np.full((*size, 3), 10)).astype(np.uint8)

    def fill(pixels, unknown):
        assert unknown.shape in sizes
        assert pixels[~unknown].max(initial=0) <= 10
        return np.where(unknown[:, :, None], 10, pixels).astype(np.uint8)

    assert (np.asarray(inpaint(Image.fromarray(photo), hole, sizes, fill)) == 10).all()
