"""What the makers of adapters and of FP8 checkpoints share: the toys, and the reference's answers."""

import argparse
import json
from pathlib import Path

import torch
from run_reference import answer
from transformers import AutoModelForImageTextToText, AutoProcessor, PreTrainedModel

TOYS = Path("toy/checkpoints")
BENCHMARK = Path("toy/benchmark")
SAMPLES = 4
NEW_TOKENS = 8


def load_float32(folder: Path) -> PreTrainedModel:
    return AutoModelForImageTextToText.from_pretrained(folder, dtype=torch.float32).eval()


def write_answers(model: torch.nn.Module, toy: str, out: Path) -> bool:
    """Says whether every token won clearly. A near tie could fall the other way in another implementation."""
    processor = AutoProcessor.from_pretrained(TOYS / toy)
    flags = argparse.Namespace(images=BENCHMARK / "images", prompt_mode="gelato", max_pixels=4_000_000,
                               max_new_tokens=NEW_TOKENS, thinking=False, timed=False)
    rows = json.loads((BENCHMARK / "toy-eval.json").read_text())[:SAMPLES]
    with torch.inference_mode():
        answers = [answer(model, processor, row, flags) for row in rows]
    out.write_text("".join(json.dumps(one) + "\n" for one in answers))
    return min(one["smallest_margin"] for one in answers) > 0.002
