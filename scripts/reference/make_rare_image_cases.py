"""Noisy images in the less common pixel formats, with the hash of the pixels that the model must see.

    python make_rare_image_cases.py OUT_DIR
"""

import struct
import sys
import zlib
from pathlib import Path

import numpy as np
from PIL import Image

from make_image_cases import write_expected

WIDTH, HEIGHT = 75, 64
FITS = [(32, 10_000_000), (28, 4_000_000), (8, 1_000), (1, 10_000)]
ADAM7 = [(0, 0, 8, 8), (4, 0, 8, 8), (0, 4, 4, 8), (2, 0, 4, 4), (0, 2, 2, 4), (1, 0, 2, 2), (0, 1, 1, 2)]


def write_png(path: Path, pixels: np.ndarray, colour_type: int, interlaced: bool = False) -> None:
    """For the kinds that Pillow reads but does not write."""

    def chunk(name: bytes, body: bytes) -> bytes:
        return struct.pack(">I", len(body)) + name + body + struct.pack(">I", zlib.crc32(name + body))

    passes = [pixels[y::dy, x::dx] for x, y, dx, dy in ADAM7] if interlaced else [pixels]
    rows = b"".join(b"\0" + row.astype(pixels.dtype.newbyteorder(">")).tobytes() for part in passes for row in part)
    header = struct.pack(">IIBBBBB", WIDTH, HEIGHT, 8 * pixels.itemsize, colour_type, 0, 0, interlaced)
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(rows))
                     + chunk(b"IEND", b""))


def write_cases(out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(3)
    wide = rng.integers(0, 65536, (HEIGHT // 2, WIDTH // 3, 4), dtype=np.uint16).repeat(2, 0).repeat(3, 1)
    narrow = (wide >> 8).astype(np.uint8)
    rgba = Image.fromarray(narrow)
    rgb = rgba.convert("RGB")
    rgb.convert("1").save(out / "one-bit.png")
    rgba.convert("LA").save(out / "grey-alpha.png")
    rgb.convert("L").save(out / "grey-transparent-colour.png", transparency=rgb.convert("L").getpixel((0, 0)))
    rgb.save(out / "rgb-transparent-colour.png", transparency=rgb.getpixel((0, 0)))
    rgba.quantize(32).save(out / "palette-alpha.png")
    rgb.quantize(4).save(out / "palette-two-bit.png", bits=2)
    rgb.quantize(32).save(out / "palette.gif")
    rgb.convert("L").save(out / "grey.jpg")
    rgb.save(out / "progressive.jpg", progressive=True)
    Image.frombytes("CMYK", rgba.size, rgba.tobytes()).save(out / "cmyk.jpg")
    rgb.save(out / "lossy.webp")
    rgba.save(out / "translucent.webp", lossless=True, exact=True)
    rgb.save(out / "plain.tiff", compression="tiff_lzw")
    write_png(out / "interlaced.png", narrow[..., :3], 2, interlaced=True)
    write_png(out / "grey-16.png", wide[..., :1] >> 7, 0)
    write_png(out / "grey-alpha-16.png", wide[..., :2], 4)
    write_png(out / "rgb-16.png", wide[..., :3], 2)
    write_png(out / "rgba-16.png", wide, 6)
    write_expected(out, FITS)


if __name__ == "__main__":
    write_cases(Path(sys.argv[1]))
