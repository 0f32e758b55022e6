import hashlib
import io
import struct
import zlib
from pathlib import Path

import pytest
from PIL import Image

from mmverify_utils.errors import UserError
from mmverify_utils.problems import images


def encoded(image, kind="PNG", **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def opened(image, kind="PNG", **options):
    return images.from_bytes(encoded(image, kind, **options), "test").open()


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
def test_a_phone_photo_is_turned_once(kind):
    photo, exif = Image.new("RGB", (80, 40), "white"), Image.Exif()
    photo.paste("black", (0, 0, 40, 40))
    exif[0x0112] = 6
    image = opened(photo, kind, exif=exif)
    assert image.size == (40, 80)
    assert image.getpixel((20, 10))[0] < 10 < 245 < image.getpixel((20, 70))[0]
    assert not image.getexif()


@pytest.mark.parametrize(
    ("mode", "value", "kind", "options", "seen"),
    [
        ("RGBA", (0, 0, 0, 0), "PNG", {}, (255, 255, 255)),
        ("LA", (0, 128), "PNG", {}, (127, 127, 127)),
        ("P", 0, "PNG", {"transparency": 0}, (255, 255, 255)),
        ("CMYK", (0, 255, 255, 0), "JPEG", {}, (255, 0, 0)),
        ("I;16", 32896, "PNG", {}, (128, 128, 128)),
        ("I;16B", 32896, "TIFF", {}, (128, 128, 128)),
        ("F", 0.5, "TIFF", {}, (127, 127, 127)),
        ("1", 1, "PNG", {}, (255, 255, 255)),
    ],
)
def test_every_mode_looks_as_it_does_on_paper(mode, value, kind, options, seen):
    image = opened(Image.new(mode, (8, 8), value), kind, **options)
    assert image.mode == "RGB"
    assert image.getpixel((4, 4)) == pytest.approx(seen, abs=2)


@pytest.mark.parametrize(("size", "padded"), [((3000, 4), (3000, 30)), ((1, 50_000), (41, 4096))])
def test_a_thin_image_is_padded(size, padded):
    image = opened(Image.new("RGB", size))
    assert image.size == padded
    assert image.getpixel((0, 0)) == (255, 255, 255)
    assert image.getpixel((image.width // 2, image.height // 2)) == (0, 0, 0)


@pytest.mark.parametrize("side", [8001, 10_000, 50_000])
def test_a_huge_image_is_refused_from_its_header(side):
    data = encoded(Image.new("L", (1, 1)))
    header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    with pytest.raises(UserError, match="limit of 64 megapixels"):
        images.from_bytes(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:], "huge")


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "WEBP", "GIF", "BMP", "TIFF"])
def test_a_cut_file_is_found_before_it_is_used(kind):
    data = encoded(Image.radial_gradient("L"), kind)
    with pytest.raises(UserError, match="cut is damaged"):
        images.from_bytes(data[: len(data) // 2], "cut")


def test_an_embedded_image_is_written_once_and_mended():
    data = encoded(Image.new("RGB", (9, 9), "teal"))
    image = images.from_bytes(data, "test")
    path = Path(image.path)
    written = path.stat().st_ino
    assert image.key == hashlib.sha256(data).hexdigest()
    assert images.from_bytes(data, "again") == image
    assert path.stat().st_ino == written
    path.write_bytes(b"spoilt")
    assert images.from_bytes(data, "again").open().size == (9, 9)


def test_a_changed_or_missing_file_is_reported(tmp_path):
    path = tmp_path / "a.png"
    Image.new("RGB", (4, 4)).save(path)
    image = images.from_path(path)
    Image.new("RGB", (4, 4), "red").save(path)
    with pytest.raises(UserError, match="a.png has changed"):
        image.open()
    path.unlink()
    with pytest.raises(UserError, match="a.png is missing"):
        image.open()
