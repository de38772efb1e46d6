"""How far a bfloat16 run's log-probabilities are from float32, beside transformers' own in bfloat16.

    python bfloat16_error.py LOG

transformers is given the tokens of the log's answers, so that every one of them can be compared, even after a near tie.
"""

import json
import sys
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor

from protocol import chat, model_image


def logprobs_under(dtype: torch.dtype, log: dict[str, Any]) -> torch.Tensor:
    run = log["metadata"]
    model = AutoModelForImageTextToText.from_pretrained(run["model_path"], dtype=dtype).eval()
    processor = AutoProcessor.from_pretrained(run["model_path"])
    chosen = []
    for result in log["sample_results"]:
        file = Image.open(Path(run["images_dir"]) / result["img_filename"])
        image = model_image(file, run["image_factor"], run["max_pixels"])
        messages = chat(run["prompt_mode"], result["instruction"], image.size)
        text = processor.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)
        inputs = processor(text=[text], images=[image], do_resize=False, return_tensors="pt")
        answer = torch.tensor(result["tokens"])
        inputs["input_ids"] = torch.cat([inputs["input_ids"], answer[None, :-1]], 1)
        inputs["attention_mask"] = torch.ones_like(inputs["input_ids"])
        logits = model(**inputs, logits_to_keep=len(answer)).logits[0]
        chosen.append(logits.float().log_softmax(-1)[range(len(answer)), answer])
    return torch.cat(chosen)


@torch.inference_mode()
def main() -> None:
    log = json.loads(Path(sys.argv[1]).read_text())
    exact = logprobs_under(torch.float32, log)
    logged = torch.tensor([value for result in log["sample_results"] for value in result["logprobs"]])
    ours, theirs = ((values - exact).abs().mean().item() for values in (logged, logprobs_under(torch.bfloat16, log)))
    print(f"Mean error over {len(exact)} tokens: the log's {ours:.5f}, transformers' {theirs:.5f}, "
          f"a ratio of {ours / theirs:.2f}")


if __name__ == "__main__":
    main()
