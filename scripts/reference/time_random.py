"""Seconds a sample under plain transformers, for a config.json with random weights, as JSON.

    python time_random.py MODEL IMAGE --device cuda --dtype bfloat16

It needs no tokenizer, and does the work of `gelato-eval bench --random-weights`.
"""

import argparse
import inspect
import json
import time

import torch
import transformers as hf
from PIL import Image

from protocol import model_image

HEAD, TAIL, ANSWER = 59, 15, 11


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("image")
    parser.add_argument("--max-pixels", type=int, default=10_000_000)
    parser.add_argument("--samples", type=int, default=3)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--dtype", default="bfloat16")
    args = parser.parse_args()
    config = hf.AutoConfig.from_pretrained(args.model)
    with torch.device(args.device):
        model = hf.AutoModelForImageTextToText.from_config(config, dtype=getattr(torch, args.dtype)).eval()
    patch, merge = config.vision_config.patch_size, config.vision_config.spatial_merge_size
    images = hf.Qwen2VLImageProcessorFast(patch_size=patch, image_mean=[0.5] * 3, image_std=[0.5] * 3)

    seconds = []
    for _ in range(1 + args.samples):
        started = time.perf_counter()
        image = model_image(Image.open(args.image), patch * merge, args.max_pixels)
        inputs = dict(images(images=[image], do_resize=False, return_tensors="pt").to(args.device))
        placeholders = [config.image_token_id] * (image.width * image.height // (patch * merge) ** 2)
        ids = [*range(HEAD), config.vision_start_token_id, *placeholders, config.vision_end_token_id, *range(TAIL)]
        inputs["input_ids"] = torch.tensor([ids], device=args.device)
        if "mm_token_type_ids" in inspect.signature(model.forward).parameters:
            inputs["mm_token_type_ids"] = (inputs["input_ids"] == config.image_token_id).int()
        with torch.inference_mode():
            model.generate(**inputs, min_new_tokens=ANSWER, max_new_tokens=ANSWER, do_sample=False).tolist()
        seconds.append(time.perf_counter() - started)
    print(json.dumps({"version": hf.__version__, "seconds": sum(seconds[1:]) / args.samples}))


if __name__ == "__main__":
    main()
