"""Nudge a toy checkpoint's last norm by about one bfloat16 step, in place.

    python break_ties.py MODEL

Where two tokens tie to float32's last bits, the order of additions picks the answer, and no expected file can hold.
"""

import sys
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file

if __name__ == "__main__":
    torch.manual_seed(0)
    for shard in Path(sys.argv[1]).glob("*.safetensors"):
        tensors = load_file(shard)
        for name in tensors.keys() & {"model.norm.weight", "model.language_model.norm.weight"}:
            weight = tensors[name]
            tensors[name] = (weight.float() * (1 + torch.randn(weight.shape) / 128)).to(weight.dtype)
            save_file({key: value.clone() for key, value in tensors.items()}, shard, metadata={"format": "pt"})
