"""The methods of docs/reference/methods.md, one question at a time, on Pillow's images.

`ask` answers about an image with a point in shares of its sides, as exact fractions, or with None.
"""

import math
from collections.abc import Callable
from fractions import Fraction

from PIL import Image

Point = tuple[Fraction | float, Fraction | float]
Box = tuple[int, int, int, int]
Ask = Callable[[Image.Image, Box | None], Point | None]


def scaled(point: Point, size: tuple[int, int]) -> Point:
    return point[0] * size[0], point[1] * size[1]


def whole(point: Point) -> tuple[int, int]:
    return round(point[0]), round(point[1])


def clipped_window(click: Point, size: tuple[int, int], share: float) -> Box:
    (x, y), (across, down) = whole(click), (int(side * share) // 2 for side in size)
    return max(0, x - across), max(0, y - down), min(size[0], x + across), min(size[1], y + down)


def shifted_window(click: Point, size: tuple[int, int], share: float) -> Box:
    width, height = (math.floor(side * share + 0.5) for side in size)
    left, top = (min(max(0, math.floor(centre - Fraction(length - 1, 2))), side - length)
                 for centre, length, side in zip(click, (width, height), size, strict=True))
    return left, top, left + width, top + height


def click_in(image: Image.Image, box: Box | None, ask: Ask, *, enlarge: bool, rounds: bool) -> Point | None:
    """In the pixels of `image`."""
    part = image.crop(box) if box else image
    shown = part.resize(image.size, Image.Resampling.BICUBIC) if enlarge else part
    answer = ask(shown, box)
    if answer is None:
        return None
    if rounds:
        x, y = whole(scaled(answer, shown.size))
        answer = x / shown.width, y / shown.height
    x, y = scaled(answer, part.size)
    click = (box[0] + x, box[1] + y) if box else (x, y)
    return whole(click) if rounds else click


def zoom(image: Image.Image, ask: Ask, *, share: float, edge: str = "shift", enlarge: bool = False, steps: int = 1,
         rounds: bool = False) -> Point | None:
    window = clipped_window if edge == "clip" else shifted_window
    click = click_in(image, None, ask, enlarge=False, rounds=rounds)
    for step in range(1, steps + 1):
        finer = click and click_in(image, window(click, image.size, share**step), ask, enlarge=enlarge, rounds=rounds)
        if not finer:
            break
        click = finer
    return click


def zoom_in(image: Image.Image, ask: Ask) -> Point | None:
    first = click_in(image, None, ask, enlarge=False, rounds=True)
    on_image = first and 0 <= first[0] < image.width and 0 <= first[1] < image.height
    return click_in(image, clipped_window(first, image.size, 0.5) if on_image else None, ask, enlarge=True, rounds=True)


def agreed_click(image: Image.Image, ask: Ask) -> Point:
    """ZoomClick's first round, in pixels."""
    direct = ask(image, None)
    clicks = []
    for row, column in ((0, 0), (0, 1), (1, 0), (1, 1)):
        box = (column * image.width // 2, row * image.height // 2,
               (column + 1) * image.width // 2, (row + 1) * image.height // 2)
        x, y = ask(image.crop(box), box) or (Fraction(1, 2), Fraction(1, 2))
        clicks.append(scaled(((column + x) / 2, (row + y) / 2), image.size))
    if direct is None:
        return clicks[0]
    direct = scaled(direct, image.size)
    nearest = min(clicks, key=lambda click: math.dist(click, direct))
    return nearest if math.dist(nearest, direct) < 50 else direct


def zoomclick(image: Image.Image, ask: Ask) -> Point:
    left, top, view = 0, 0, image
    x, y = agreed_click(image, ask)
    for _ in range(2):
        width, height = (min(side, max(768, round(side / 2))) for side in view.size)
        if (width, height) == view.size:
            break
        centre = whole((x - left, y - top))
        start = whole((centre[0] - width / 2, centre[1] - height / 2))
        box = (max(0, start[0]), max(0, start[1]),
               min(view.width, start[0] + width), min(view.height, start[1] + height))
        left, top, view = left + box[0], top + box[1], view.crop(box)
        answer = ask(view, (left, top, left + view.width, top + view.height))
        if answer is None:
            break
        x, y = left + answer[0] * view.width, top + answer[1] * view.height
    return whole((min(max(x, 0), image.width), min(max(y, 0), image.height)))
