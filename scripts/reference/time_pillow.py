"""Pillow's best time to decode and resize an image, and the hash of the result, as JSON.

    python time_pillow.py IMAGE FACTOR MAX_PIXELS REPEATS
"""

import hashlib
import json
import sys
import time

from PIL import Image

from protocol import model_image

if __name__ == "__main__":
    factor, max_pixels, repeats = map(int, sys.argv[2:])
    seconds = []
    for _ in range(repeats):
        started = time.perf_counter()
        image = model_image(Image.open(sys.argv[1]), factor, max_pixels)
        seconds.append(time.perf_counter() - started)
    print(json.dumps({"ms": 1000 * min(seconds), "sha256": hashlib.sha256(image.tobytes()).hexdigest()}))
