"""Answer a benchmark with vLLM, all samples at once, as a peer for speed.

    python run_vllm.py MODEL ANNOTATIONS IMAGES --out answers.jsonl

It takes run_reference.py's flags. The time includes decoding and resizing, on a thread per core, and is shared out
evenly among the rows. With `--answers N`, it samples N answers a row at temperature 1, each of --max-new-tokens tokens.
"""

import argparse
import json
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from PIL import Image
from transformers import AutoProcessor, GenerationConfig

from protocol import chat, model_image
from run_reference import benchmarks, parse_flags


def main() -> None:
    os.environ.setdefault("VLLM_NO_USAGE_STATS", "1")
    from vllm import LLM, SamplingParams  # it reads its variables when imported

    own = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    own.add_argument("--answers", type=int)
    sampled, sys.argv[1:] = own.parse_known_args()
    args = parse_flags(__doc__)
    processor = AutoProcessor.from_pretrained(args.model)
    generation = GenerationConfig.from_pretrained(args.model)
    factor = processor.image_processor.patch_size * processor.image_processor.merge_size
    llm = LLM(args.model, dtype=args.dtype, max_model_len=args.max_pixels // factor**2 + 1024, skip_mm_profiling=True,
              limit_mm_per_prompt={"image": 1, "video": 0}, enable_prefix_caching=True,
              mm_processor_kwargs={"min_pixels": 4 * factor**2, "max_pixels": args.max_pixels})
    choice = {"temperature": 1.0, "n": sampled.answers, "ignore_eos": True} if sampled.answers else {"temperature": 0}
    params = SamplingParams(**choice, max_tokens=args.max_new_tokens, logprobs=0,
                            repetition_penalty=generation.repetition_penalty or 1.0)

    def request(instruction: str, image: Image.Image) -> dict[str, Any]:
        messages = chat(args.prompt_mode, instruction, image.size)
        text = processor.apply_chat_template(messages, tokenize=False, add_generation_prompt=True,
                                             enable_thinking=args.thinking)
        return {"prompt": text, "multi_modal_data": {"image": image}}

    llm.generate([request("warm-up", Image.new("RGB", (4 * factor, 4 * factor)))], params)
    lines = []
    for rows, tokens in benchmarks(args):
        params.max_tokens = tokens
        started = time.perf_counter()
        names = sorted({row["image_path"] for row in rows})
        with ThreadPoolExecutor() as pool:
            fitted = pool.map(lambda name: model_image(Image.open(args.images / name), factor, args.max_pixels), names)
            images = dict(zip(names, fitted, strict=True))
        outputs = llm.generate([request(row["instruction"], images[row["image_path"]]) for row in rows], params)
        seconds = (time.perf_counter() - started) / len(rows)
        for row, output in zip(rows, outputs, strict=True):
            answers = [{"tokens": list(answer.token_ids),
                        "logprobs": [step[token].logprob
                                     for token, step in zip(answer.token_ids, answer.logprobs, strict=True)]}
                       for answer in output.outputs]
            lines.append({"id": row["id"], "seconds": seconds, **answers[0], "answers": answers})
    args.out.write_text("".join(json.dumps(line) + "\n" for line in lines))


if __name__ == "__main__":
    main()
