import struct
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image, ImageFile

from jaxface.io.errors import MediaError
from jaxface.io.photos import read_photo, to_rgb


@pytest.fixture
def rgb(photo):
    return photo[40:168, 170:266]


def differs(a, b):
    assert a.dtype == np.uint8
    assert a.shape == b.shape
    return np.abs(a.astype(int) - b).mean()


# How a camera stores an upright picture under each EXIF orientation.
STORED = {
    1: lambda a: a,
    2: lambda a: a[:, ::-1],
    3: lambda a: a[::-1, ::-1],
    4: lambda a: a[::-1],
    5: lambda a: a.swapaxes(0, 1),
    6: np.rot90,
    7: lambda a: a[::-1, ::-1].swapaxes(0, 1),
    8: lambda a: np.rot90(a, -1),
}


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tiff"])
@pytest.mark.parametrize("orientation", STORED)
def test_exif_orientations(tmp_path, rgb, orientation, suffix):
    exif, path = Image.Exif(), tmp_path / f"a.{suffix}"
    exif[0x0112] = orientation
    Image.fromarray(STORED[orientation](rgb)).save(path, exif=exif, **({} if suffix == "tiff" else {"quality": 98}))
    assert differs(read_photo(path), rgb) < 3
    with Image.open(path) as image:
        assert differs(to_rgb(image), rgb) < 3


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [
        *[("RGB", suffix) for suffix in ("JPG", "PNG", "webp", "tif", "bmp", "gif", "avif", "ppm")],
        *[("L", "jpg"), ("LA", "png"), ("P", "png"), ("RGBA", "png"), ("CMYK", "jpg"), ("CMYK", "tif")],
    ],
)
def test_modes_and_formats(tmp_path, rgb, mode, suffix):
    image = Image.fromarray(rgb)
    (image.quantize() if mode == "P" else image.convert(mode)).save(tmp_path / f"a.{suffix}")
    expected = np.asarray(image.convert("L").convert("RGB")) if mode[0] == "L" else rgb
    assert differs(read_photo(tmp_path / f"a.{suffix}"), expected) < 5


def test_heic_is_turned_once(request, photo):
    """The file holds `photo[40:200, 160:288]` lying on its side, as a phone held upright stores it."""
    assert differs(read_photo(request.path.with_name("sideways.heic")), photo[40:200, 160:288]) < 5


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("colour", [False, True])
def test_sixteen_bits(tmp_path, rgb, suffix, colour):
    expected = rgb if colour else rgb[..., [1, 1, 1]]
    cv2.imwrite(str(tmp_path / f"a.{suffix}"), (rgb[..., ::-1] if colour else rgb[..., 1]).astype(np.uint16) * 257)
    assert differs(read_photo(tmp_path / f"a.{suffix}"), expected) == 0


def test_arrays(rgb):
    rgba = np.dstack([rgb, np.full(rgb.shape[:2], 255, np.uint8)])
    views = [np.asfortranarray(rgb), rgb[..., ::-1].copy()[..., ::-1], rgb.repeat(2, axis=1)[:, ::2]]
    for array in (rgba, rgb.astype(np.uint16) * 257, rgb / 255, np.float16(rgb / 255), Image.fromarray(rgba), *views):
        assert differs(to_rgb(array), rgb) == 0
        assert to_rgb(array).flags.c_contiguous
    for grey in (rgb[..., 1], rgb[..., 1:2], rgba[..., [1, 3]]):
        assert differs(to_rgb(grey), rgb[..., [1, 1, 1]]) == 0


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda a: a.transpose(2, 0, 1), "channels first"),
        (lambda a: a.astype(np.float32), "divide by 255"),
        (lambda a: a / 127.5 - 1, "from 0 to 1"),
        (lambda a: np.where(a > 200, np.nan, a / 255), "NaN"),
        (lambda a: a[None], r"one image.*\(1, 128, 96, 3\)"),
        (lambda a: a[:0], r"\(0, 96, 3\)"),
        (lambda a: a.astype(np.int64), "int64"),
    ],
)
def test_wrong_arrays_name_the_cause(rgb, spoil, cause):
    with pytest.raises(ValueError, match=cause):
        to_rgb(spoil(rgb))


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif", "bmp", "gif"])
def test_truncated_files_are_errors_even_if_pillow_was_told_to_accept_them(tmp_path, rgb, suffix, monkeypatch):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    Image.fromarray(rgb).save(path := tmp_path / f"a.{suffix}")
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(MediaError):
        read_photo(path)
    assert ImageFile.LOAD_TRUNCATED_IMAGES


def test_unreadable_paths_name_the_cause(tmp_path):
    (tmp_path / "empty.jpg").touch()
    (tmp_path / "text.jpg").write_text("hello")
    for name, cause in [("empty.jpg", "empty"), ("text.jpg", "not a photo"), ("gone.jpg", "no such"), (".", "folder")]:
        with pytest.raises(MediaError, match=cause):
            read_photo(tmp_path / name)


@pytest.mark.parametrize(("side", "cause"), [(15_000, "truncated"), (16_000, "limit of 250"), (90_000, "limit of 250")])
def test_the_pixel_limit_is_read_off_the_header(tmp_path, side, cause):
    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 1, 0, 0, 0, 0))
    (tmp_path / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", b""))
    with pytest.raises(MediaError, match=cause):
        read_photo(tmp_path / "a.png")


@pytest.mark.parametrize(
    ("suffix", "end"),
    [("jpg", b"\xff\xd9"), ("jpg", bytes(20_000)), ("png", bytes(90_000))],
    ids=["closed", "zeros", "png"],
)
def test_a_lost_end_is_not_filled_in(tmp_path, rgb, suffix, end):
    picture = np.vstack([rgb, np.full((32, 96, 3), 128, np.uint8)])  # ends in the grey that a decoder fills in
    Image.fromarray(picture).save(path := tmp_path / f"a.{suffix}")
    whole = path.read_bytes()
    for sound in (whole, whole + end):
        path.write_bytes(sound)
        assert differs(read_photo(path), picture) < 5
    path.write_bytes(whole[: len(whole) // 2] + end)
    with pytest.raises(MediaError):
        read_photo(path)


@pytest.mark.parametrize("bits", [8, 10, 12])
def test_fewer_bits_in_sixteen(rgb, bits):
    assert differs(to_rgb(rgb.astype(np.uint16) << bits - 8), rgb) == 0


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp"])
def test_unreadable_exif_does_not_cost_the_photo(tmp_path, rgb, suffix):
    Image.fromarray(rgb).save(tmp_path / f"a.{suffix}", exif=b"Exif\0\0nonsense")
    assert differs(read_photo(tmp_path / f"a.{suffix}"), rgb) < 5
