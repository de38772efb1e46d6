"""Speed workloads in the real models' proportions, with random weights.

    python make_depth.py OUT_DIR [MODEL...]

`ninth-30b/` has Gelato-30B-A3B's widths, 3 of its 27 vision blocks and 5 of its 48 decoder layers (6 GiB).
`full-2b/` is Qwen3-VL-2B at full depth (3.4 GiB). Both have the toy vocabulary and never end an answer, so run them
with --max-new-tokens 11. `ninth-30b` repeats one token whatever it sees: compare log-probabilities, not tokens.
`full-0.8b/` is Qwen3.5-0.8B at full depth, with its own size of vocabulary (1.6 GiB). It takes transformers 5, and is
made only when it is named. So is `quarter-7b/`, with GTA1-7B's widths and a quarter of its depth (3.4 GiB).
Each benchmark gets four evenly spaced screenshots, as stand-ins of the true sizes, with all their instructions.
`small-1.json` has four of 560 x 352 and `small-2.json` twelve. `real-1.json` to `real-4.json` have a real one each, of
screenspot-pro-sample. No screenshot is in two of these, so that no peer finds one in its cache.
"""

import json
import os
import shutil
import sys
from pathlib import Path
from typing import Any

import torch
from PIL import Image, ImageChops

from toy_models import build_model, build_processor

DATA = Path(os.environ.get("GELATO_DATA", Path(__file__).resolve().parents[3] / "shared/data"))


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


def write_small_and_real(out: Path) -> None:
    rows = json.loads((DATA / "benchmarks/osworld-g-eval.json").read_text())[:16]
    sources = sorted(path for path in (DATA / "screenshots").iterdir() if path.suffix != ".json")
    small = []
    for index, row in enumerate(rows):
        image = Image.open(sources[index % len(sources)]).convert("RGB").resize((560, 352))
        ImageChops.offset(image, 37 * index, 0).save(out / f"images/small-{index}.png")
        small.append(dict(id=f"small-{index}", image_path=f"small-{index}.png", instruction=row["instruction"],
                          bbox_xyxy=[10, 10, 90, 90]))
    (out / "small-1.json").write_text(json.dumps(small[12:]))
    (out / "small-2.json").write_text(json.dumps(small[:12]))
    sample = DATA / "screenspot-pro-sample"
    shutil.copytree(sample / "images", out / "images", dirs_exist_ok=True)
    for number, row in enumerate(json.loads((sample / "autocad.json").read_text()), 1):
        (out / f"real-{number}.json").write_text(json.dumps([row]))


def write_model(out: Path, architecture: str, source: str, text: dict[str, Any], vision: dict[str, Any]) -> None:
    real = json.loads((DATA / "configs" / source / "config.json").read_text())
    flat = {key: value for key, value in real.items() if key not in ("vision_config", "model_type", "architectures")}
    text = real.get("text_config", flat) | dict(vocab_size=512, bos_token_id=None, eos_token_id=None) | text
    processor = build_processor(architecture)
    torch.manual_seed(0)
    model = build_model(architecture, processor.tokenizer, text, real["vision_config"] | vision)
    with torch.no_grad():  # a logit near zero never wins among the random ones
        unwanted = model.lm_head.weight[processor.tokenizer.convert_tokens_to_ids("<|endoftext|>"):]
        unwanted *= 0 if len(unwanted) < 512 else 0.01  # many rows of zeros would look like a half-written file
    model.save_pretrained(out)
    processor.save_pretrained(out)


if __name__ == "__main__":
    out = Path(sys.argv[1])
    torch.set_default_dtype(torch.bfloat16)
    for name in ("osworld-g-eval", "screenspot-pro-eval"):
        write_samples(name, out, 4)
    write_small_and_real(out)
    models = {
        "ninth-30b": ("qwen3-moe", "Qwen3-VL-30B-A3B-Instruct",
                      dict(num_hidden_layers=5), dict(depth=3, deepstack_visual_indexes=[1])),
        "full-2b": ("qwen3", "Qwen3-VL-2B-Instruct", {}, {}),
        "full-0.8b": ("qwen3.5", "Qwen3.5-0.8B", dict(vocab_size=248320, mtp_num_hidden_layers=0), {}),
        "quarter-7b": ("qwen2.5", "Qwen2.5-VL-7B-Instruct",
                       dict(num_hidden_layers=7), dict(depth=8, fullatt_block_indexes=[7])),
    }
    for name in sys.argv[2:] or ["ninth-30b", "full-2b"]:
        write_model(out / name, *models[name])
