"""Quantises two toy checkpoints to FP8, and answers with the weights that their own libraries dequantise in float32.

    python scripts/reference/make_fp8.py test/fixtures/fp8

`blocks` is the MoE toy by transformers' quantiser. `compressed-tensors` is the dense toy, with a scale for each tensor
in some layers, for each row in others, and for each block in the rest. Neither has the toy's tokenizer.
Run make_adapters.py first.
"""

import json
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import torch
from compressed_tensors import ModelCompressor
from compressed_tensors.quantization import QuantizationArgs, QuantizationConfig, apply_quantization_config
from compressed_tensors.quantization.lifecycle.forward import dequantize
from compressed_tensors.quantization.utils import calculate_qparams
from peft import PeftModel
from safetensors.torch import load_file, save_file
from stored_formats import TOYS, load_float32, write_answers
from transformers import AutoModelForImageTextToText, FineGrainedFP8Config
from transformers.integrations.finegrained_fp8 import Fp8Quantize

FP8 = {"num_bits": 8, "type": "float"}


def write_blocks(out: Path) -> None:
    toy = TOYS / "qwen3-moe"
    settings = FineGrainedFP8Config(weight_block_size=(8, 8), modules_to_not_convert=["model.visual", "lm_head"])
    quantise = Fp8Quantize(SimpleNamespace(quantization_config=settings))
    tensors = {name: tensor for path in toy.glob("*.safetensors") for name, tensor in load_file(path).items()}
    tensors |= quantise.convert({name: tensor for name, tensor in tensors.items()
                                 if "language_model" in name and "_proj" in name})
    out.mkdir(parents=True, exist_ok=True)
    save_file(tensors, out / "model.safetensors", {"format": "pt"})
    config = json.loads((toy / "config.json").read_text()) | {"quantization_config": settings.to_dict()}
    (out / "config.json").write_text(json.dumps(config, indent=2) + "\n")
    shutil.copy(toy / "generation_config.json", out)

    # As in the published checkpoint, the experts are [experts, in, out], so they are dequantised before transformers
    # transposes them.
    model = load_float32(toy)
    for name, parameter in model.named_parameters():
        if f"{name}_scale_inv" in tensors:
            weight = quantise.reverse_op._dequantize_one(tensors[name], tensors[f"{name}_scale_inv"], torch.float32)
            parameter.data = weight.mT.contiguous() if ".experts." in name else weight
    assert write_answers(model, "qwen3-moe", out / "expected.jsonl")

    adapted = out.with_name("blocks-with-adapter")
    adapted.mkdir(exist_ok=True)
    merged = PeftModel.from_pretrained(model, out.parents[1] / "adapters/experts").merge_and_unload()
    assert write_answers(merged, "qwen3-moe", adapted / "expected.jsonl")


def largest_of_each_scale(weight: torch.Tensor, settings: QuantizationArgs) -> torch.Tensor:
    sides = settings.block_structure or [1 if settings.strategy == "channel" else weight.shape[0], weight.shape[1]]
    return torch.nn.functional.max_pool2d(weight.abs()[None], sides, ceil_mode=True)[0]


def write_compressed_tensors(out: Path) -> None:
    model = AutoModelForImageTextToText.from_pretrained(TOYS / "qwen3", dtype=torch.bfloat16)
    groups = {
        "tensor": {"targets": ["re:.*[qk]_proj"], "weights": FP8 | {"strategy": "tensor"},
                   "input_activations": FP8 | {"strategy": "tensor"}},
        "row": {"targets": ["re:.*[vo]_proj", "re:.*attn.qkv"], "weights": FP8 | {"strategy": "channel"}},
        "block": {"targets": ["re:.*(gate|up|down)_proj", "re:.*linear_fc[12]"],
                  "weights": FP8 | {"strategy": "block", "block_structure": [40, 32]}},
    }
    apply_quantization_config(model, QuantizationConfig(config_groups=groups))
    for module in model.modules():
        if scheme := getattr(module, "quantization_scheme", None):
            largest = largest_of_each_scale(module.weight.data, scheme.weights)
            module.weight_scale.data.copy_(calculate_qparams(-largest, largest, scheme.weights)[0].view_as(
                module.weight_scale))
            if scheme.input_activations:
                module.input_scale.data.fill_(0.05)
    compressor = ModelCompressor.from_pretrained_model(model)
    compressor.compress_model(model)
    model.save_pretrained(out)
    compressor.update_config(str(out))

    restored = load_float32(TOYS / "qwen3")
    for name, module in model.named_modules():
        if scheme := getattr(module, "quantization_scheme", None):
            weight = dequantize(module.weight, module.weight_scale.float(), args=scheme.weights)
            restored.get_submodule(name).weight.data = weight
    assert write_answers(restored, "qwen3", out / "expected.jsonl")


if __name__ == "__main__":
    write_blocks(Path(sys.argv[1]) / "blocks")
    write_compressed_tensors(Path(sys.argv[1]) / "compressed-tensors")
