"""Screenshots as different tools save them, with the hash of the pixels that the model must see.

    python make_image_cases.py OUT_DIR [--seed 5]
"""

import argparse
import hashlib
import json
import random
import struct
from pathlib import Path

from PIL import Image, ImageCms

from protocol import model_image
from screens import draw_screen

FITS = [(32, 10_000_000), (28, 4_000_000), (32, 40_000), (28, 9_000)]


def swapped_profile() -> bytes:
    """sRGB with its red and green primaries exchanged, so that applying it shows."""
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    table = slice(132, 132 + 12 * struct.unpack(">I", profile[128:132])[0])
    profile[table] = profile[table].replace(b"rXYZ", b"?XYZ").replace(b"gXYZ", b"rXYZ").replace(b"?XYZ", b"gXYZ")
    return bytes(profile)


def write_cases(out: Path, seed: int) -> None:
    rng = random.Random(seed)
    out.mkdir(parents=True, exist_ok=True)
    screen, _ = draw_screen(rng, (400, 240))
    translucent = screen.copy()
    translucent.putalpha(Image.linear_gradient("L").resize(screen.size))
    rotated = Image.Exif()
    rotated[0x0112] = 6
    screen.save(out / "rgb-half-way-sizes.png")
    screen.crop((0, 0, 384, 224)).save(out / "already-fitting.png")
    screen.crop((0, 0, 41, 19)).save(out / "tiny.png")
    screen.save(out / "colour-profile.png", icc_profile=swapped_profile())
    screen.convert("RGBA").save(out / "rgba-opaque.png")
    translucent.save(out / "rgba-translucent.png")
    screen.convert("L").save(out / "grey.png")
    screen.quantize(64).save(out / "palette.png")
    screen.save(out / "photo.jpg", quality=85)
    screen.save(out / "exif-rotated.jpg", exif=rotated)
    screen.save(out / "jpeg-named.png", format="JPEG")
    screen.save(out / "lossless.webp", lossless=True)
    write_expected(out, FITS)


def write_expected(out: Path, fits: list[tuple[int, int]]) -> None:
    rows = []
    for path in sorted(path for path in out.iterdir() if path.suffix != ".json"):
        for factor, max_pixels in fits:
            image = model_image(Image.open(path), factor, max_pixels)
            rows.append({"file": path.name, "factor": factor, "max_pixels": max_pixels, "resized": image.size,
                         "rgb_sha256": hashlib.sha256(image.tobytes()).hexdigest()})
    (out / "expected.json").write_text("[\n" + ",\n".join(map(json.dumps, rows)) + "\n]\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--seed", type=int, default=5)
    args = parser.parse_args()
    write_cases(args.out, args.seed)
