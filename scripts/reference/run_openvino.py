"""Answer a benchmark with OpenVINO GenAI, all samples at once, as a peer for speed.

    python run_openvino.py MODEL ANNOTATIONS IMAGES --out answers.jsonl

It takes run_reference.py's flags, and times as run_vllm.py does. The first run exports the model to MODEL-openvino.
OpenVINO gives text, and no log-probabilities. It has no GPU of NVIDIA's.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import openvino
import openvino_genai as genai
from PIL import Image
from transformers import AutoProcessor, GenerationConfig

from protocol import chat, model_image
from run_reference import benchmarks, parse_flags

LARGEST_IMAGE = 1 << 26


def exported(model: Path) -> Path:
    folder = model.with_name(f"{model.name}-openvino")
    finished = folder / "finished"
    if finished.exists():
        return folder
    flags = ["--model", model, "--task", "image-text-to-text", "--weight-format", "fp16", folder]
    subprocess.run([Path(sys.executable).with_name("optimum-cli"), "export", "openvino", *flags], check=True)
    # The screenshots come resized, and must not be resized again.
    for path in folder.glob("*processor_config.json"):
        settings = json.loads(path.read_text())
        sizes = dict(size=dict(shortest_edge=1, longest_edge=LARGEST_IMAGE), min_pixels=1, max_pixels=LARGEST_IMAGE)
        settings.get("image_processor", settings).update(sizes)
        path.write_text(json.dumps(settings))
    finished.touch()
    return folder


def main() -> None:
    args = parse_flags(__doc__)
    processor = AutoProcessor.from_pretrained(args.model)
    factor = processor.image_processor.patch_size * processor.image_processor.merge_size
    properties = {"INFERENCE_PRECISION_HINT": {"float32": "f32", "bfloat16": "bf16"}[args.dtype],
                  "INFERENCE_NUM_THREADS": int(os.environ.get("OMP_NUM_THREADS", "0"))}
    scheduler = genai.SchedulerConfig()
    scheduler.enable_prefix_caching = True
    scheduler.max_num_batched_tokens = 2048
    pipeline = genai.ContinuousBatchingPipeline(exported(Path(args.model).resolve()), scheduler, "CPU", properties)
    generation = GenerationConfig.from_pretrained(args.model)
    config = genai.GenerationConfig(
        max_new_tokens=args.max_new_tokens, apply_chat_template=False, stop_token_ids=set(generation.eos_token_id),
        repetition_penalty=generation.repetition_penalty or 1.0)

    def answer(questions: list[tuple[str, Image.Image]]) -> list[dict[str, Any]]:
        prompts = [processor.apply_chat_template(chat(args.prompt_mode, instruction, image.size), tokenize=False,
                                                 add_generation_prompt=True, enable_thinking=args.thinking)
                   for instruction, image in questions]
        images = [[openvino.Tensor(np.array(image)[None])] for _, image in questions]
        results = pipeline.generate(prompts, images, [config] * len(prompts))
        for result, prompt, (_, image) in zip(results, prompts, questions, strict=True):
            expected = len(processor.tokenizer.encode(prompt)) - 1 + image.width * image.height // factor**2
            if (read := result.perf_metrics.get_num_input_tokens()) != expected:
                sys.exit(f"OpenVINO read {read} tokens of a prompt that has {expected}, which is other work than ours.")
        mean_length = results[0].perf_metrics.get_num_generated_tokens() / len(results)  # it counts the whole batch
        return [{"response": result.texts[0], "token_count": mean_length} for result in results]

    answer([("warm-up", Image.new("RGB", (4 * factor, 4 * factor)))])
    lines = []
    for rows, tokens in benchmarks(args):
        config.max_new_tokens = tokens
        started = time.perf_counter()
        names = {row["image_path"] for row in rows}
        images = {name: model_image(Image.open(args.images / name), factor, args.max_pixels) for name in names}
        replies = answer([(row["instruction"], images[row["image_path"]]) for row in rows])
        seconds = (time.perf_counter() - started) / len(rows)
        lines += [{"id": row["id"], "seconds": seconds, **reply} for row, reply in zip(rows, replies, strict=True)]
    args.out.write_text("".join(json.dumps(line) + "\n" for line in lines))


if __name__ == "__main__":
    main()
