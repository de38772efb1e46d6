"""Two synthetic screens of over 2 megapixels, whose sides fill neither whole windows nor whole cells.

    python make_large_screens.py OUT_DIR
"""

import json
import random
import sys
from pathlib import Path

from screens import PHRASES, draw_screen

SIZES = [(2010, 1130), (1090, 1990)]


def write_screens(out: Path) -> None:
    rng = random.Random(7)
    rows = []
    for index, size in enumerate(SIZES):
        image, buttons = draw_screen(rng, size)
        image.save(out / f"large-{index}.png", optimize=True)
        for phrase, button in zip(PHRASES[:2], buttons, strict=False):
            rows.append({"id": f"large-{index}-{button.colour}", "image_path": f"large-{index}.png",
                         "instruction": phrase.format(button.colour), "bbox_xyxy": button.box})
    (out / "large-eval.json").write_text("[\n" + ",\n".join(map(json.dumps, rows)) + "\n]\n")


if __name__ == "__main__":
    write_screens(Path(sys.argv[1]))
