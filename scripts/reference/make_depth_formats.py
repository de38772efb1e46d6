"""Stores make_depth.py's `ninth-30b` in the other formats, for scripts/bench/loading.js and reuse.js.

    python scripts/reference/make_depth_formats.py OUT_DIR

`lora-linear/` adapts every linear layer at rank 32, `dora-linear/` does so with DoRA, and `lora-experts/` adapts the
experts too, at rank 16. `lora-steps/` has five adapters of the language model alone. `fp8/` has blocks of 128.
make_fsdp_shards.py makes the shards.
"""

import json
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import torch
from peft import LoraConfig, get_peft_model
from safetensors.torch import load_file, save_file
from transformers import AutoModelForImageTextToText, FineGrainedFP8Config
from transformers.integrations.finegrained_fp8 import Fp8Quantize

from fixtures.make_adapters import EXPERTS

LINEAR = ["q_proj", "k_proj", "v_proj", "o_proj", "qkv", "attn.proj", "linear_fc1", "linear_fc2"]
ADAPTERS = {
    "lora-linear": LoraConfig(r=32, target_modules=LINEAR, init_lora_weights=False),
    "dora-linear": LoraConfig(r=32, target_modules=LINEAR, init_lora_weights=False, use_dora=True),
    "lora-experts": LoraConfig(r=16, target_modules=LINEAR, target_parameters=EXPERTS, init_lora_weights=False),
} | {
    f"lora-steps/checkpoint-{step}": LoraConfig(r=32, target_modules=LINEAR[:4], init_lora_weights=False)
    for step in range(100, 600, 100)
}


def write_adapters(base: Path) -> None:
    model = AutoModelForImageTextToText.from_pretrained(base, dtype=torch.bfloat16)
    for name, settings in ADAPTERS.items():
        adapted = get_peft_model(model, settings)
        adapted.save_pretrained(base.parent / name)
        model = adapted.unload()


def write_fp8(base: Path, out: Path) -> None:
    settings = FineGrainedFP8Config()
    quantise = Fp8Quantize(SimpleNamespace(quantization_config=settings))
    tensors = {}
    for path in base.glob("*.safetensors"):
        for name, tensor in load_file(path).items():
            is_quantised = "language_model" in name and "_proj" in name
            tensors |= quantise.convert({name: tensor}) if is_quantised else {name: tensor}
    shutil.copytree(base, out, ignore=shutil.ignore_patterns("*.safetensors*"), dirs_exist_ok=True)
    save_file(tensors, out / "model.safetensors", {"format": "pt"})
    config = json.loads((base / "config.json").read_text()) | {"quantization_config": settings.to_dict()}
    (out / "config.json").write_text(json.dumps(config, indent=2))


if __name__ == "__main__":
    base = Path(sys.argv[1]).resolve() / "ninth-30b"
    write_adapters(base)
    write_fp8(base, base.with_name("fp8"))
