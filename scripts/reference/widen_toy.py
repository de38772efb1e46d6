"""A checkpoint with a real model's widths, a toy's depth and tokenizer, and random weights.

    python widen_toy.py TOY SHAPE OUT --device cuda

TOY is a toy checkpoint, and SHAPE a folder with a config.json of the same architecture. It never ends an answer.
"""

import argparse
import json
import shutil
from pathlib import Path

import torch
import transformers as hf

KEPT_FROM_TOY = {"num_hidden_layers", "vocab_size", "depth", "deepstack_visual_indexes", "fullatt_block_indexes"}
# With their first weights, queries attend evenly to all keys, and a fault in attention would hardly show.
SHARPENED = ("attn.qkv.weight", "q_norm.weight")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("toy", "shape", "out"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--device", default="cpu")
    args = parser.parse_args()
    config, shape = (json.loads((folder / "config.json").read_text()) for folder in (args.toy, args.shape))
    for part in ("text_config", "vision_config"):
        config[part] |= {key: value for key, value in shape[part].items() if key not in KEPT_FROM_TOY}
        config[part]["initializer_range"] = 0.02
    shutil.copytree(args.toy, args.out, ignore=shutil.ignore_patterns("model*"))
    (args.out / "config.json").write_text(json.dumps(config))

    torch.manual_seed(0)
    loaded = hf.AutoConfig.from_pretrained(args.out)
    with torch.device(args.device):
        model = hf.AutoModelForImageTextToText.from_config(loaded, dtype=torch.bfloat16)
    model.requires_grad_(False)
    for name, weight in model.named_parameters():
        if name.endswith(SHARPENED):
            weight *= 2
        if name.endswith("A_log"):  # likewise, the first decays forget all within a few tokens
            weight.copy_(torch.linspace(-8, 0, len(weight)))
    # Special tokens come last, and a zero logit never wins among the random ones.
    model.generation_config = hf.GenerationConfig.from_pretrained(args.toy)
    model.lm_head.weight[model.generation_config.pad_token_id :] = 0
    model.save_pretrained(args.out)


if __name__ == "__main__":
    main()
