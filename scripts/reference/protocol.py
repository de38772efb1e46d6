"""How a screenshot and an instruction become model input (see docs/reference/protocol.md)."""

import json
import math
import re
from pathlib import Path
from typing import Any

from PIL import Image

PROMPTS = json.loads(Path(__file__).with_name("prompts.json").read_text())


def fitted_size(width: int, height: int, factor: int, max_pixels: int) -> tuple[int, int]:
    """The size that the model sees: multiples of `factor` within the pixel budget."""
    sides = (width, height)
    w, h = (max(factor, round(side / factor) * factor) for side in sides)
    min_pixels = 4 * factor * factor
    if w * h > max_pixels:
        shrink = math.sqrt(width * height / max_pixels)
        w, h = (math.floor(side / shrink / factor) * factor for side in sides)
    elif w * h < min_pixels:
        grow = math.sqrt(min_pixels / (width * height))
        w, h = (math.ceil(side * grow / factor) * factor for side in sides)
    return w, h


def model_image(image: Image.Image, factor: int, max_pixels: int) -> Image.Image:
    """Resize in the file's own mode first, and only then flatten to RGB."""
    image = image.resize(fitted_size(*image.size, factor, max_pixels), Image.Resampling.LANCZOS)
    if image.mode != "RGBA":
        return image.convert("RGB")
    page = Image.new("RGB", image.size, "white")
    page.paste(image, mask=image.getchannel("A"))
    return page


def chat(mode: str, instruction: str, size: tuple[int, int]) -> list[dict[str, Any]]:
    """The chat messages of a prompt mode, with its placeholders filled."""
    values = {"instruction": instruction, "width": str(size[0]), "height": str(size[1])}

    def fill(node: Any) -> Any:
        if isinstance(node, list):
            return [fill(item) for item in node]
        if isinstance(node, dict):
            return {key: fill(item) for key, item in node.items()}
        return re.sub(r"\{(instruction|width|height)\}", lambda m: values[m[1]], node)

    return fill(PROMPTS[mode])
