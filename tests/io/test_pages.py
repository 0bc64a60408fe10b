"""Files of several pictures, deep pixels and odd metadata."""

import struct
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from PIL import Image, ImageFile, TiffImagePlugin

from jaxface.io.decoding import pages
from jaxface.io.errors import MediaError
from jaxface.io.photos import read_first_page, read_pages, read_photo, to_rgb


@pytest.fixture
def rgb(photo):
    return photo[40:168, 170:266]


@pytest.fixture
def three(rgb):
    return [rgb, rgb[::-1], rgb[:, ::-1]]


def save_all(path, arrays, **settings):
    first, *others = map(Image.fromarray, arrays)
    first.save(path, save_all=True, append_images=others, **settings)
    return path


def alike(found, expected, within=5):
    pairs = zip(found, expected, strict=True)
    return all(a.shape == b.shape and np.abs(a.astype(int) - b).mean() <= within for a, b in pairs)


@pytest.mark.parametrize("suffix", ["tif", "gif", "png", "webp", "avif"])
def test_every_page_is_read(tmp_path, three, suffix):
    path = save_all(tmp_path / f"a.{suffix}", three)
    assert alike(read_pages(path), three)
    with pytest.warns(UserWarning, match="several pages"):
        assert alike([to_rgb(path)], three[:1])


def test_previews_are_not_pages(tmp_path, three, rgb):
    assert not read_first_page(save_all(tmp_path / "a.mpo", three))[1]
    assert alike(read_pages(save_all(tmp_path / "a.png", three, default_image=True)), three[1:])
    with TiffImagePlugin.AppendingTiffWriter(tmp_path / "a.tif", new=True) as file:
        for pixels, kind in [(rgb[::4, ::4], 1), (rgb, 0), (rgb[::2, ::2], 1), (rgb[..., 0] > 99, 4), (rgb[:50], 2)]:
            Image.fromarray(pixels).save(file, "TIFF", tiffinfo={254: kind})
            file.newFrame()
    assert alike(read_pages(tmp_path / "a.tif"), [rgb, rgb[:50]], 0)
    assert alike([read_photo(tmp_path / "a.tif")], [rgb], 0)


@pytest.mark.parametrize("share", [0.5, 0.67, 0.9])
@pytest.mark.parametrize("suffix", ["tif", "gif", "png"])
def test_pages_that_are_cut_off_are_an_error(tmp_path, three, suffix, share):
    path = save_all(tmp_path / f"a.{suffix}", three)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    found = list(read_pages(path))
    assert alike(found[:1], three[:1])
    assert isinstance(found[-1], MediaError)
    assert len(found) <= 3


def test_a_damaged_page_does_not_cost_the_next(tmp_path, three):
    path = save_all(tmp_path / "a.tif", three, compression="tiff_adobe_deflate")
    content, third = path.read_bytes(), path.stat().st_size // 3
    path.write_bytes(content[: third + 500] + b"\xff" * 5000 + content[third + 5500 :])
    first, second, last = read_pages(path)
    assert isinstance(second, MediaError)
    assert alike([first, last], three[::2], 0)


def test_a_later_page_is_held_to_the_pixel_limit(tmp_path, rgb, monkeypatch):
    monkeypatch.setattr(pages, "MAX_PIXELS", 5000)
    first, second = read_pages(save_all(tmp_path / "a.tif", [rgb[:50], rgb]))
    assert alike([first], [rgb[:50]], 0)
    assert "limit" in second.reason


@pytest.mark.parametrize(("kind", "white"), [("u1", 255), ("<u2", 65535), (">u2", 65535), ("f4", 1)])
def test_white_is_zero(tmp_path, rgb, kind, white):
    Image.fromarray((white - rgb[..., 1] / 255 * white).round(4).astype(kind)).save(path := tmp_path / "a.tif")
    order = ">" if kind == ">u2" else "<"
    black_is_zero, white_is_zero = (struct.pack(f"{order}HHIH", 262, 3, 1, value) for value in (1, 0))
    path.write_bytes(path.read_bytes().replace(black_is_zero, white_is_zero, 1))
    assert alike([read_photo(path)], [rgb[..., [1, 1, 1]]], 0)


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("channels", [[1, 1, 1], [0, 1, 2]], ids=["grey", "colour"])
@pytest.mark.parametrize("bits", [8, 10, 11, 14, 16])
def test_one_rule_for_every_depth_whatever_pixels_are_stuck(tmp_path, rgb, bits, channels, suffix):
    expected = rgb[..., channels].copy()
    deep = expected.astype(np.uint16) << bits - 8
    deep[0, 0], deep[:, 40], expected[0, 0], expected[:, 40] = 65535, 65535, 255, 255
    cv2.imwrite(str(tmp_path / f"a.{suffix}"), deep[..., ::-1] if channels[0] == 0 else deep[..., 0])
    assert alike([read_photo(tmp_path / f"a.{suffix}"), to_rgb(deep)], [expected] * 2, 0)


def test_a_small_face_in_the_dark_is_not_burnt_out(rgb):
    stage = np.full((2000, 2000, 3), 3, np.uint8)
    stage[:43, :32] = rgb[::3, ::3]
    assert alike([to_rgb(stage.astype(np.uint16) * 257)], [stage], 0)


def chunk(kind, body, error=0):
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body) ^ error)


def segment(marker, body):
    return bytes([0xFF, marker]) + struct.pack(">H", len(body) + 2) + body


@pytest.mark.parametrize(
    ("suffix", "at", "odd"),
    [
        ("png", 33, chunk(b"tEXt", b"Author\0me", error=1)),
        ("png", 33, chunk(b"pHYs", b"\0")),
        ("png", 33, chunk(b"iCCP", b"name\0\7")),
        ("png", -12, chunk(b"zTXt", b"Comment\0\0" + zlib.compress(bytes(3_000_000)))),
        ("jpg", 2, segment(0xE0, b"JFIF")),
        ("jpg", 2, segment(0xE2, b"ICC_PROFILE\0")),
        ("jpg", 2, segment(0xE2, b"MPF\0nonsense")),
        ("jpg", 2, segment(0xED, b"Photoshop 3.0\08BIM\4\4")),
        ("jpg", 2, segment(0xEE, b"Adobe")),
    ],
    ids=range(9),
)
def test_odd_metadata_costs_neither_the_photo_nor_its_orientation(tmp_path, rgb, suffix, at, odd):
    exif, path = Image.Exif(), tmp_path / f"a.{suffix}"
    exif[0x0112] = 6
    Image.fromarray(np.rot90(rgb)).save(path, exif=exif, quality=95)
    content = path.read_bytes()[:at] + odd + path.read_bytes()[at:]
    path.write_bytes(content)
    assert alike([read_photo(path)], [rgb])
    path.write_bytes(content[: len(content) // 2])
    with pytest.raises(MediaError):
        read_photo(path)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "avif"])
@pytest.mark.parametrize("torn", [b"MM\0*\xff\xff\xff\xff", b"MM\0*\0\0\0\x08\xff\xff", b"nonsense"])
def test_torn_exif(tmp_path, rgb, suffix, torn):
    exif, path = Image.Exif(), tmp_path / f"a.{suffix}"
    exif[0x010F] = "camera"
    Image.fromarray(rgb).save(path, exif=exif, quality=95)
    whole, content = exif.tobytes()[6:], path.read_bytes()
    assert whole in content
    path.write_bytes(content.replace(whole, torn + whole[len(torn) :]))
    assert alike([read_photo(path)], [rgb])


def test_a_webp_that_ends_within_its_exif(tmp_path, rgb):
    Image.fromarray(rgb).save(path := tmp_path / "a.webp", exif=b"Exif\0\0II*\0")
    assert alike([read_photo(path)], [rgb])
    path.write_bytes(path.read_bytes()[:-3])
    assert alike([read_photo(path)], [rgb])


@pytest.mark.parametrize("tag", [34665, 34853, 40965, 700, 282, 34675])
@pytest.mark.parametrize("kind", [2, 4, 5, 9])
def test_odd_tiff_tags(tmp_path, rgb, tag, kind):
    Image.fromarray(np.rot90(rgb)).save(path := tmp_path / "a.tif", tiffinfo={274: 6, 296: 3, 65000: 1})
    content = path.read_bytes()
    at = content.index(struct.pack("<H", 65000))
    path.write_bytes(content[:at] + struct.pack("<HHIi", tag, kind, 1, -200) + content[at + 12 :])
    assert alike([read_photo(path)], [rgb], 0)


def test_photos_decode_side_by_side_and_the_callers_limits_return(tmp_path, rgb, monkeypatch):
    Image.fromarray(rgb).save(path := tmp_path / "a.png")
    meeting, from_pillow = threading.Barrier(3, timeout=30), pages.from_pillow
    monkeypatch.setattr(pages, "from_pillow", lambda image: (meeting.wait(), from_pillow(image))[1])
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 7)
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    with ThreadPoolExecutor(3) as pool:
        assert alike(pool.map(read_photo, [path] * 3), [rgb] * 3, 0)
    assert (Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES) == (7, True)
