"""Answer a benchmark with plain transformers, one sample at a time, as the Python script does.

It is both the oracle (token ids and logits) and the speed baseline (seconds per sample).

    python run_reference.py MODEL ANNOTATIONS IMAGES --prompt-mode gelato --out expected.jsonl
"""

import argparse
import hashlib
import json
import re
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor

from protocol import chat, model_image


def answer(model: Any, processor: Any, row: dict[str, Any], args: argparse.Namespace,
           shown: Image.Image | None = None) -> dict[str, Any]:
    """About the row's screenshot, or about `shown` in its place."""
    started = time.perf_counter()
    factor = processor.image_processor.patch_size * processor.image_processor.merge_size
    image = model_image(shown or Image.open(args.images / row["image_path"]), factor, args.max_pixels)
    text = processor.apply_chat_template(
        chat(args.prompt_mode, row["instruction"], image.size), tokenize=False, add_generation_prompt=True,
        enable_thinking=args.thinking)
    inputs = processor(text=[text], images=[image], do_resize=False, return_tensors="pt").to(model.device)
    output = model.generate(**inputs, max_new_tokens=args.max_new_tokens, do_sample=False,
                            output_scores=True, output_logits=True, return_dict_in_generate=True)
    prompt_tokens = inputs.input_ids.shape[1]
    tokens = output.sequences[0, prompt_tokens:].tolist()
    seconds = time.perf_counter() - started
    best_two = torch.cat(output.scores).topk(2).values
    chosen = torch.cat(output.logits).log_softmax(-1)[range(len(tokens)), tokens]
    result = {
        "id": row["id"],
        "response": processor.decode(tokens, skip_special_tokens=True, clean_up_tokenization_spaces=False),
        "tokens": tokens,
        "logprobs": [round(value, 5) for value in chosen.tolist()],
        "smallest_margin": round((best_two[:, 0] - best_two[:, 1]).min().item(), 5),
        "prompt_tokens": prompt_tokens,
        "resized": image.size,
        "rgb_sha256": hashlib.sha256(image.tobytes()).hexdigest(),
    }
    return result | {"seconds": round(seconds, 4)} if args.timed else result


def benchmarks(args: argparse.Namespace) -> Iterator[tuple[list[dict[str, Any]], int]]:
    """Each file's rows, and the most tokens in their answers."""
    for given in args.annotations:
        path, tokens = re.fullmatch(r"(.*?)(?::(\d+))?", given).groups()
        yield json.loads(Path(path).read_text())[: args.max_samples], int(tokens or args.max_new_tokens)


def parse_flags(description: str) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("model")
    parser.add_argument("annotations", nargs="+",
                        help="their answers follow each other in --out; FILE:N has its own --max-new-tokens")
    parser.add_argument("images", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--prompt-mode", default="gelato")
    parser.add_argument("--max-pixels", type=int, default=4_000_000)
    parser.add_argument("--max-new-tokens", type=int, default=32)
    parser.add_argument("--max-samples", type=int)
    parser.add_argument("--dtype", default="float32", choices=["float32", "bfloat16"])
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--thinking", action="store_true")
    parser.add_argument("--timed", action="store_true", help="record seconds per sample")
    return parser.parse_args()


def main() -> None:
    args = parse_flags(__doc__)
    model = AutoModelForImageTextToText.from_pretrained(args.model, dtype=getattr(torch, args.dtype))
    model = model.to(args.device).eval()
    processor = AutoProcessor.from_pretrained(args.model)
    with args.out.open("w") as out, torch.inference_mode():
        for rows, tokens in benchmarks(args):
            own = argparse.Namespace(**vars(args) | {"max_new_tokens": tokens})
            for row in rows:
                print(json.dumps(answer(model, processor, row, own)), file=out, flush=True)


if __name__ == "__main__":
    main()
