"""How far a bfloat16 run's log-probabilities are from float32, beside transformers' own in bfloat16.

    python bfloat16_error.py LOG [--device cuda] [--json]

transformers is given the tokens of the log's answers, so that every one of them can be compared, even after a near tie.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor

from protocol import chat, model_image


def logprobs_under(dtype: torch.dtype, log: dict[str, Any], device: str) -> torch.Tensor:
    run = log["metadata"]
    model = AutoModelForImageTextToText.from_pretrained(run["model_path"], dtype=dtype).to(device).eval()
    processor = AutoProcessor.from_pretrained(run["model_path"])
    chosen = []
    for result in log["sample_results"]:
        file = Image.open(Path(run["images_dir"]) / result["img_filename"])
        image = model_image(file, run["image_factor"], run["max_pixels"])
        messages = chat(run["prompt_mode"], result["instruction"], image.size)
        text = processor.apply_chat_template(messages, tokenize=False, add_generation_prompt=True,
                                             enable_thinking=run.get("thinking", False))
        inputs = processor(text=[text], images=[image], do_resize=False, return_tensors="pt")
        answer = torch.tensor(result["tokens"])
        inputs["input_ids"] = torch.cat([inputs["input_ids"], answer[None, :-1]], 1)
        inputs["attention_mask"] = torch.ones_like(inputs["input_ids"])
        if "mm_token_type_ids" in inputs:  # from transformers 5 on
            inputs["mm_token_type_ids"] = torch.nn.functional.pad(inputs["mm_token_type_ids"], (0, len(answer) - 1))
        logits = model(**inputs.to(device), logits_to_keep=len(answer)).logits[0]
        chosen.append(logits.float().log_softmax(-1).cpu()[range(len(answer)), answer])
    return torch.cat(chosen)


@torch.inference_mode()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log", type=Path)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    torch.backends.cudnn.allow_tf32 = False  # or the patch embedding would not be in float32 on a GPU
    log = json.loads(args.log.read_text())
    exact, rounded = (logprobs_under(dtype, log, args.device) for dtype in (torch.float32, torch.bfloat16))
    logged = torch.tensor([value for result in log["sample_results"] for value in result["logprobs"]])
    ours, theirs = ((values - exact).abs().mean().item() for values in (logged, rounded))
    if args.json:
        print(json.dumps({"tokens": len(exact), "ours": ours, "theirs": theirs}))
        return
    print(f"Mean error over {len(exact)} tokens: the log's {ours:.5f}, transformers' {theirs:.5f}, "
          f"a ratio of {ours / theirs:.2f}")


if __name__ == "__main__":
    main()
