"""Speed workloads that fit a small machine.

    python make_workload.py OUT_DIR [--screens 4]

Writes `slice-30b/`, Gelato-30B-A3B's real widths at about 1/24 of its depth with random weights,
and for each benchmark evenly spaced samples with stand-in screenshots of the true sizes. The slice
never ends an answer, so run it with --max-new-tokens 11, the length of a typical real one.
"""

import argparse
import json
import os
from pathlib import Path

import torch
from PIL import Image, ImageChops

from toy_models import build_model, build_processor

DATA = Path(os.environ.get("GELATO_DATA", Path(__file__).resolve().parents[3] / "shared/data"))


def write_slice(out: Path) -> None:
    real = json.loads((DATA / "configs/Qwen3-VL-30B-A3B-Instruct/config.json").read_text())
    text = real["text_config"] | dict(num_hidden_layers=2, vocab_size=512, bos_token_id=None, eos_token_id=None)
    vision = real["vision_config"] | dict(depth=1, deepstack_visual_indexes=[0])
    processor = build_processor("qwen3-moe")
    torch.manual_seed(0)
    model = build_model("qwen3-moe", processor.tokenizer, text, vision)
    with torch.no_grad():  # a zero logit never wins among the 470 random ones
        model.lm_head.weight[processor.tokenizer.convert_tokens_to_ids("<|endoftext|>"):] = 0
    model.to(torch.bfloat16).save_pretrained(out)
    processor.save_pretrained(out)


def write_samples(benchmark: str, out: Path, screens: int) -> None:
    rows = json.loads((DATA / "benchmarks" / f"{benchmark}.json").read_text())
    by_image = {row["image_path"]: row for row in rows}
    names = list(by_image)[:: len(by_image) // screens][:screens]
    sources = sorted(path for path in (DATA / "screenshots").iterdir() if path.suffix != ".json")
    for index, name in enumerate(names):
        row = by_image[name]
        size = row.get("image_size") or (row["image_width"], row["image_height"])
        image = Image.open(sources[index % len(sources)]).convert("RGB").resize(size)
        (out / "images" / name).parent.mkdir(parents=True, exist_ok=True)
        ImageChops.offset(image, 37 * index, 0).save(out / "images" / name)
    (out / f"{benchmark}.json").write_text(json.dumps([row for row in rows if row["image_path"] in names]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--screens", type=int, default=4)
    args = parser.parse_args()
    for name in ("osworld-g-eval", "screenspot-pro-eval"):
        write_samples(name, args.out, args.screens)
    write_slice(args.out / "slice-30b")
